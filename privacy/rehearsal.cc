#include "privacy/rehearsal.h"

#include "core/error.h"
#include "core/fixed_point.h"
#include "net/three_parties.h"
#include "privacy/masked/curator.h"
#include "protocols/masked/conversions.h"

namespace tercet::privacy {
namespace {

using namespace masked;

/// Some numbers, split among the parties.
class Split {
 public:
  template <class Number>
  Split(const std::vector<Number>& numbers, int fraction) : size_(numbers.size()), fraction_(fraction) {
    std::vector<Word> words;
    words.reserve(numbers.size());
    for (const Number number : numbers) {
      if constexpr (std::is_integral_v<Number>) {
        words.push_back(number);
      } else {
        words.push_back(to_fixed(number, fraction));
      }
    }
    shares_ = share_replicated(std::move(words));
  }

  [[nodiscard]] Terms terms(const Session& session) const {
    if (size_ == 0) return {};
    return {session.device().upload_words(expand(shares_.at(session.party())[0], size_)), kFullRing,
            fraction_};
  }

 private:
  std::size_t size_;
  int fraction_;
  std::array<ReplicatedShare, kParties> shares_;
};

ResultShare plain_share(const Session& session, const Terms& x) {
  return {x.ring, x.fraction, session.device().download_words(session.local().join({&x, 1}).words)};
}

}  // namespace

Answer rehearse(const ReleasePlan& plan, const KnownRecords& records, const Device& device,
                const RehearsalOptions& options) {
  const Statistic statistic = plan.query().statistic;
  const Format& format = plan.source().format;
  const std::size_t groups = is_for_each_record(statistic) ? records.count : options.collections;
  const Split vectors(records.vectors, format.fraction);
  const Split query(records.query, format.fraction);
  const Split ids(records.ids, 0);
  const Split lengths(records.lengths, 0);

  std::array<ResultShare, kParties> shares;
  run_three_parties([&](Peers& peers) {
    const PairKeys keys = agree_on_keys(peers, {.request = plan.fingerprint()});
    const std::unique_ptr<Device> queue = device.fork();
    Session session(peers, Places(*queue), keys);
    MaskedCurator curator(session, keys, plan);
    ResultShare& share = shares.at(peers.self());
    if (statistic == Statistic::state) {
      const Operand rows = rescale(session, vectors.terms(session), format, kFullRing);
      share =
          plain_share(session, options.colluder ? as_terms(curator.noised_state(curator.checked_state(rows)))
                                                : as_terms(curator.cut(rows)));
    } else {
      share = curator.noised(curator.sums({records.count, vectors.terms(session), ids.terms(session),
                                           lengths.terms(session), query.terms(session)},
                                          groups));
    }

    if (options.colluder != peers.self() || statistic == Statistic::label) return;
    for (const Key* key : {&keys.previous, &keys.next}) {
      NoiseSource source(*queue, *key, plan.sigma());
      const std::vector<Word> known = queue->download_words(source.draw(share.words.size()));
      for (std::size_t i = 0; i < known.size(); ++i) share.words[i] -= known[i];
    }
  });
  return plan.read(shares, is_for_each_record(statistic) ? records.count : records.count / groups);
}

}  // namespace tercet::privacy
