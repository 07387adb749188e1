#pragma once

// The client's side of a conversation's cache. docs/conversations.md has the argument.

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/generate/sequence.h"

namespace tercet {

/// What one trio was left with by a conversation's last request.
struct HeldTokens {
  std::size_t trio = 0;
  std::string session;
  int slots = 0;
  std::vector<std::int32_t> ids;  ///< The first of those that count.
  std::size_t slack = 0;          ///< What that request's prompt counted as, beyond its ids.
};

/// The request that gives the same reply as `whole` from what is `held`, unless the slots would not suffice.
/// Its padded length covers the new tokens, and what `slack` has grown by.
std::optional<Prompt> continuation(const ModelCard& card, const Prompt& whole, std::size_t slack,
                                   const HeldTokens& held);

/// Passes HeldTokens from one turn to the next. Thread-safe.
class HeldCache {
 public:
  std::optional<HeldTokens> take();
  void put(HeldTokens held);

 private:
  std::mutex mutex_;
  std::optional<HeldTokens> held_;
};

/// One reply's use of a HeldCache, if it has one.
class CacheTurn {
 public:
  struct Generated {
    std::size_t steps = 0;
    std::span<const std::int32_t> tokens;  ///< All but the last have slots that count.
  };

  /// Runs a request to its end, and gives its `session`.
  using Send = std::function<Generated(const Prompt& sent, std::string* session)>;

  CacheTurn() = default;
  CacheTurn(std::shared_ptr<HeldCache> cache, std::size_t slack);

  /// The one that has the cache.
  [[nodiscard]] std::optional<std::size_t> trio() const;

  /// Sends the continuation if `trio` has the cache, and otherwise `whole`. Then notes what it holds.
  void send(std::size_t trio, const ModelCard& card, const Prompt& whole, const Send& send);

  /// For the first result of a request, by which the parties have used the cache up.
  void forget() { held_.reset(); }

 private:
  std::shared_ptr<HeldCache> cache_;
  std::size_t slack_ = 0;
  std::optional<HeldTokens> held_;
};

}  // namespace tercet
