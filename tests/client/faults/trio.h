#pragma once

#include <atomic>
#include <limits>

#include "core/error.h"
#include "tercet/privacy.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/support/errors.h"

namespace tercet::test {

inline std::string tiny(const std::string& name) {
  return source_folder() / "tests/data/tiny" / name;
}

/// Patience that a loaded machine does not use up.
inline constexpr sdk::FaultOptions kPatient = {.patience = 120};
inline constexpr sdk::FaultOptions kImpatient = {.patience = 0};

/// How often a fault has had the chance to strike, or a call has been made.
using Count = std::shared_ptr<std::atomic<int>>;

/// Three parties in the test's process, with the faults that a client must ride out.
class Trio : public InterposedCluster {
 public:
  using InterposedCluster::InterposedCluster;

  [[nodiscard]] std::filesystem::path file() const { return path("admin.toml"); }

  [[nodiscard]] sdk::Client connect(const sdk::FaultOptions& faults = kPatient,
                                    std::optional<sdk::Protocol> protocol = {}) const {
    return sdk::Client::connect(file(), {.protocol = protocol, .faults = faults});
  }

  void mend() {
    for (int party = 0; party < kParties; ++party) set_conduct(party, {});
  }

  /// The party fails every call, until it is mended.
  void take_down(int party) {
    set_conduct(party, {.call = [](auto, const auto&) { fail(ErrorKind::unavailable, "it is down"); }});
  }

  /// The party fails the first `times` calls of `method`, before it has done anything. Counts them all.
  Count fail_calls(int party, std::string_view method, const Error& error,
                   int times = std::numeric_limits<int>::max()) {
    Count count = std::make_shared<std::atomic<int>>();
    set_conduct(party, {.call = [=](std::string_view called, const std::function<void()>& serve) {
                  if (called == method && (*count)++ < times) throw error;
                  serve();
                }});
    return count;
  }

  Count count_calls(std::string_view method) { return fail_calls(0, method, broken(), 0); }

  /// The party's call breaks in place of these of its replies to `method`, from 0. Counts the replies.
  Count cut_replies(int party, std::string_view method, const std::vector<int>& cuts) {
    Count count = std::make_shared<std::atomic<int>>();
    set_conduct(party, {.reply = [=](std::string_view called, std::string& /*reply*/) {
                  if (called == method && std::ranges::count(cuts, (*count)++) > 0) throw broken();
                }});
    return count;
  }

  /// The party's session breaks in place of this one of its messages to the others. Counts the messages.
  Count cut_message(int party, int cut) {
    Count count = std::make_shared<std::atomic<int>>();
    set_conduct(party, {.message = [=](int, int, std::size_t, auto&) {
                  if ((*count)++ == cut) throw broken();
                }});
    return count;
  }

  /// Calls `request` with a party's link cut at one point after another, and then with each party's reply
  /// lost. The short run has the last points, where the parties write to their disks, at one party each.
  void at_every_cut(const Method& method, const std::function<void()>& request) {
    constexpr int kLastPoints = 8;
    for (int party = 0; party < kParties; ++party) {
      const Count uncut = cut_message(party, -1);
      request();
      const int points = *uncut;
      for (int point = full_run() ? 0 : std::max(0, points - kLastPoints); point < points; ++point) {
        if (!full_run() && point % kParties != party) continue;
        SCOPED_TRACE(concat("party ", party, ", message ", point, " of ", points));
        const Count sent = cut_message(party, point);
        request();
        EXPECT_GT(*sent, point);
      }
      SCOPED_TRACE(concat("party ", party, ", its reply"));
      const Count replies = cut_replies(party, method, {0});
      request();
      EXPECT_GT(*replies, 0);
      mend();
    }
  }

  static Error broken() { return {ErrorKind::unavailable, "the link broke"}; }
  static Error busy() { return {ErrorKind::unavailable, "it is busy", Reason::overloaded}; }
};

inline sdk::Client connect_both(const Trio& first, const Trio& second,
                                const sdk::FaultOptions& faults = kPatient,
                                std::optional<sdk::Protocol> protocol = {}) {
  return sdk::Client::connect_all({first.file(), second.file()}, {.protocol = protocol, .faults = faults});
}

/// The logits of one text, from the `float` engine or from parties.
inline std::vector<float> logits_of(const sdk::Model& model) {
  return model.classify({"A fine film."}).records.at(0).logits;
}

inline void expect_right_logits(const sdk::Model& model) {
  static const std::vector<float> expected = logits_of(sdk::Client::clear().open(tiny("bert-classifier")));
  EXPECT_THAT(logits_of(model), testing::Pointwise(testing::FloatNear(0.05F), expected));
}

inline void classify_noised(const sdk::Model& model) {
  int results = 0;
  sdk::classify_noised(model, {"A film."}, {.promise = {1, 1e-5}, .clipping = {.clip = 4}},
                       [&](std::size_t, const sdk::Noised&) { ++results; }, {.pad_to = 8});
  EXPECT_EQ(results, 1);
}

inline constexpr sdk::Policy kBudgeted = {.floor = {1, 1e-5}, .budget = sdk::Promise{1e4, 1e-5}};

}  // namespace tercet::test
