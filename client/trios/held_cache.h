#pragma once

// The client's side of a conversation's cache. docs/conversations.md has the argument.

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/generate/sequence.h"

namespace tercet {

/// All that a turn's padded length may follow from. None of it comes from the template's run on real texts.
struct TurnSize {
  std::string outline{};          ///< ChatPrompt::outline.
  std::size_t counted = 0;        ///< ChatPrompt::counted,
  std::size_t but_for_reply = 0;  ///< and the same if the assistant's last message had one token.
};

/// What one trio was left with by a conversation's last request.
struct HeldTokens {
  std::size_t trio = 0;
  std::string session;
  int slots = 0;
  std::vector<std::int32_t> ids;  ///< The first of those that count.
  TurnSize size;
  int padded_reply = 0;  ///< The most tokens that the reply can have had, for all that the parties saw.
};

/// The request that gives the same reply as `whole` from what is `held`, unless the slots would not suffice
/// or the template does not only append. Throws bad_input if the new tokens exceed what was counted.
std::optional<Prompt> continuation(const ModelCard& card, const Prompt& whole, const TurnSize& size,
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
  CacheTurn(std::shared_ptr<HeldCache> cache, TurnSize size);

  /// The one that has the cache.
  [[nodiscard]] std::optional<std::size_t> trio() const;

  /// Sends the continuation if `trio` has the cache, and otherwise `whole`. Then notes what it holds.
  void send(std::size_t trio, const ModelCard& card, const Prompt& whole, const Send& send);

  /// For the first result of a request, by which the parties have used the cache up.
  void forget() { held_.reset(); }

 private:
  std::shared_ptr<HeldCache> cache_;
  TurnSize size_;
  int first_padded_ = 0;  ///< The whole prompt's length, before any of the reply was added to it.
  std::optional<HeldTokens> held_;
};

}  // namespace tercet
