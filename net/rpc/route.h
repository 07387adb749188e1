#pragma once

#include <memory>

#include "net/rpc/link.h"

namespace tercet::rpc {

/// The Link from one peer over time. When either party has a new certificate, a second Link is dialled, and
/// takes over once it is up. The first is then read to its end, so no session notices.
class Route {
 public:
  explicit Route(Link::Options options);
  ~Route();

  // As Link's.
  [[nodiscard]] std::optional<LinkError> problem() const;
  void hurry();
  [[nodiscard]] std::uint64_t peer_instance() const;
  [[nodiscard]] std::shared_ptr<SharedReader> express() const;

  /// Why the second Link is not up, if there is one and it has failed.
  [[nodiscard]] std::optional<LinkError> renewal_problem() const;

  void renew();
  [[nodiscard]] bool is_renewing() const;

  /// Renews, if the peer presented another certificate than this one when it was dialled.
  void expect(const Identity& peer);

  /// Cuts the connections to a certificate that `accepts` refuses, and tidies up.
  void tend(const Link::Accepts& accepts);

 private:
  void start_renewal();
  void hand_over();

  Link::Options options_;

  mutable std::mutex mutex_;
  std::shared_ptr<Link> link_;
  std::shared_ptr<Link> next_;
  std::shared_ptr<Link> retiring_;
  bool wants_renewal_ = false;
};

}  // namespace tercet::rpc
