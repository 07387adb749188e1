#pragma once

// A Curator under the masked protocol. privacy/curator.h describes the calls.

#include "privacy/curator.h"
#include "privacy/noise.h"
#include "protocols/cost.h"
#include "protocols/masked/session.h"

namespace tercet::privacy {

/// In the full ring. `vectors` and `query` have the fraction of the source's format.
using Records = Columns<masked::Terms>;

/// One party's side of one release.
class MaskedCurator {
 public:
  /// The session and its `keys` must serve no other release. The party adds the noise of its key with the
  /// next.
  MaskedCurator(masked::Session& session, const PairKeys& keys, const ReleasePlan& plan);

  masked::Terms sums(const Records& records, std::size_t groups);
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
