#pragma once

#include <map>
#include <ranges>
#include <regex>

#include "api/wire.h"
#include "tests/client/faults/trio.h"
#include "tests/support/eventually.h"

namespace tercet::test {

/// By party and channel: the size of each message in order, or the log without its times.
using View = std::map<std::string, std::string>;

class WatchedTrio : public Trio {
 public:
  using Trio::Trio;

  /// What the parties see of one batch, which `use` starts. With `cut`, party 1 breaks the call in place of
  /// that reply.
  View watch(const std::function<void()>& use, int cut = -1) {
    for (int party = 0; party < kParties; ++party) {
      take_log(party);
      set_conduct(party, watcher(party, party == 1 ? cut : -1));
    }
    use();
    wait_until([&] { return has_batch_ended_.load(); });
    has_batch_ended_ = false;
    const std::lock_guard lock(mutex_);
    for (int party = 0; party < kParties; ++party)
      view_[concat(party, " log")] = std::regex_replace(take_log(party), std::regex("[0-9.]+ m?s"), "");
    return std::exchange(view_, {});
  }

  std::atomic<int> held_reply = -1;  ///< Each party waits before this reply, from 0.

 private:
  void note(const std::string& channel, std::size_t size) {
    const std::lock_guard lock(mutex_);
    view_[channel] += concat(size, ' ');
  }

  /// The last that is sent in a batch: the head of a plan that ends it, and three empty lists.
  void notice_end(const std::vector<std::byte>& message) {
    const std::vector<std::uint64_t> words = to_words(message);
    const bool is_head = words.size() == 5 && std::ranges::equal(words | std::views::take(4),
                                                                 std::array<std::uint64_t, 4>{0, 0, 0, 1});
    if (is_head) lists_left_ = 3;
    if (!is_head && lists_left_ > 0 && --lists_left_ == 0) has_batch_ended_ = true;
  }

  Conduct watcher(int party, int cut) {
    return {.message =
                [=, this](int session, int to, std::size_t, std::vector<std::byte>& message) {
                  note(concat(party, " to ", to, " in session ", session), message.size());
                  if (party == 0 && to == 2) notice_end(message);
                },
            .reply =
                [=, this, count = std::make_shared<int>()](std::string_view method, std::string& reply) {
                  if (method != kDecodeMethod) return;
                  wait_until([&] { return *count != held_reply; });
                  if ((*count)++ == cut) throw Trio::broken();
                  note(concat(party, " to the client"), reply.size());
                },
            .request =
                [=, this](std::string_view method, const std::string& request) {
                  if (method == kDecodeMethod) note(concat(party, " from the client"), request.size());
                }};
  }

  std::mutex mutex_;
  View view_;
  std::atomic<int> lists_left_ = 0;
  std::atomic<bool> has_batch_ended_ = false;
};

}  // namespace tercet::test
