#pragma once

// The part of a release that is computed on shares under the masked protocol: map, clip, check, sum, noise.

#include "privacy/noise.h"
#include "privacy/release_plan.h"
#include "protocols/cost.h"
#include "protocols/masked/session.h"

namespace tercet::privacy {

/// Shares of records, in the full ring. A statistic reads only those that it needs, and keeps its promise
/// whatever numbers they stand for.
struct Records {
  std::size_t count = 0;
  masked::Terms vectors;  ///< [count, width], with the fraction of the source's format.
  masked::Terms ids;      ///< [count, tokens]
  masked::Terms lengths;  ///< [count]
  masked::Terms query;    ///< [width], as `vectors`: the embedding of the query of `attention`.
};

/// One party's side of one release.
class MaskedCurator {
 public:
  /// The session and its `keys` must serve no other release. The party adds the noise of its key with the
  /// next.
  MaskedCurator(masked::Session& session, const PairKeys& keys, const ReleasePlan& plan);

  /// Cuts the records into `groups` equal runs, and gives the sum of each run's bounded contributions:
  /// [groups, outputs]. A request has a group for each record. Not for `state`.
  masked::Terms sums(const Records& records, std::size_t groups);

  /// This party's share, for the receiver, of `sums` with noise, or of the randomised labels. Results of
  /// sums() for different records may have been added.
  ResultShare noised(const masked::Terms& sums);

  /// For `state`, on rows that masked::rescale() gave in the source's format, as a norm's are. The result is
  /// such rows again, and so fits the number plan.
  masked::Operand cut(const masked::Operand& rows) { return normed_state(noised_state(checked_state(rows))); }

  /// The parts of cut().
  masked::Terms checked_state(const masked::Operand& rows);
  masked::Masked noised_state(const masked::Terms& checked);
  masked::Operand normed_state(masked::Masked noised);

 private:
  masked::Terms attention_sums(const Records& records, std::size_t groups);

  masked::Session& session_;
  const ReleasePlan& plan_;
  NoiseSource noise_;
};

/// Of cut() up to the noise, and of all of it, for one record.
Cost noised_state_cost(const ReleasePlan& plan);
Cost cut_cost(const ReleasePlan& plan);

}  // namespace tercet::privacy
