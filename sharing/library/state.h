#pragma once

// What lies behind a Share and a Backend.

#include <mutex>

#include "core/device.h"
#include "sharing/library/layout.h"

namespace tercet::sharing {

inline constexpr std::size_t kMostValues = std::size_t{1} << 30;

struct BackendState {
  std::unique_ptr<Device> device;
  std::mutex mutex;
};

/// These numbers are stored.
enum class Stage { ordinary = 0, product = 1, piece = 2 };

/// Which call of reshare() made a piece.
struct Sender {
  int holder = 0;
  int count = 0;     ///< Of all the senders.
  Word request = 0;  ///< A digest of the old sharing's origin and layout, and of the senders.
};

struct ShareState {
  static const ShareState& of(const Share& share) { return *share.state_; }

  /// Hands this state to the caller.
  Share publish() && { return Share(std::make_shared<const ShareState>(std::move(*this))); }

  /// The same share in the memory of `other`. No Calculator of either backend may exist in this thread.
  [[nodiscard]] ShareState on(const std::shared_ptr<BackendState>& other) const;

  [[nodiscard]] std::size_t size() const { return vectors.front().size(); }

  std::shared_ptr<BackendState> backend;
  Layout layout;
  int holder = 0;
  Stage stage = Stage::ordinary;
  /// The sum of a random, public number for each split that went into the share. It tells sharings apart.
  Word origin = 0;
  Sender sender;
  std::vector<Buffer> vectors;  ///< A Shamir share, or the summands in the order of Summands::held_by().
};

/// Computes vectors of one domain and size, and has the backend's device to itself while it exists.
class Calculator {
 public:
  Calculator(BackendState& backend, Domain domain, std::size_t size);
  explicit Calculator(const ShareState& share)
      : Calculator(*share.backend, share.layout.domain, share.size()) {}

  [[nodiscard]] Residues residues() const { return residues_; }

  Buffer upload(const Values& values);
  Values download(const Buffer& vector) { return device_.download_words(vector); }

  /// Uniform elements under a fresh key.
  Buffer random();

  /// Has run when it returns, so that the terms' vectors may then go.
  Buffer sum(const std::vector<Term>& terms);

 private:
  std::scoped_lock<std::mutex> lock_;
  Device& device_;
  Residues residues_;
  std::size_t size_;
};

/// Throws bad_input, which names `what` and a position, if a value is outside the domain.
void check_values(const Values& values, Domain domain, const char* what);

/// The state of a share that `call` can compute on, which a piece is not.
const ShareState& whole_share(const Share& share, const char* call);

/// Throws bad_input unless the two have one layout and size.
void check_alike(const ShareState& a, const ShareState& b, const char* call);

/// A fresh sharing of `secret`, which is in the memory of `backend`.
std::vector<ShareState> deal(const std::shared_ptr<BackendState>& backend, const Buffer& secret,
                             const Layout& layout);

}  // namespace tercet::sharing
