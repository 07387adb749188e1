#pragma once

// The part of a release that is computed on shares, under any backend: map, clip, check, sum, noise.

#include "privacy/release_keys.h"
#include "privacy/release_plan.h"
#include "protocols/backend.h"

namespace tercet::privacy {

/// Shares of records. A statistic reads only the columns that it needs, and keeps its promise whatever
/// numbers they stand for.
template <class Share>
struct Columns {
  std::size_t count = 0;
  Share vectors;  ///< [count, width], in the source's format.
  Share ids;      ///< [count, tokens]
  Share lengths;  ///< [count]
  Share query;    ///< [width], as `vectors`: the embedding of the query of `attention`.
};

using RecordColumns = Columns<SharedWords>;

/// One party's side of one release.
class Curator {
 public:
  virtual ~Curator() = default;

  /// Cuts the records into `groups` equal runs, and gives the sum of each run's bounded contributions:
  /// [groups, outputs]. A request has a group for each record. Not for `state`.
  virtual SharedWords sums(const RecordColumns& records, std::size_t groups) = 0;

  /// This party's share, for the receiver, of `sums` with noise, or of the randomised labels. Results of
  /// sums() for different records may have been added.
  virtual ResultShare noised(const SharedWords& sums) = 0;

  /// For `state`: a norm's rows, checked, noised and normed again.
  virtual Value cut(const Value& state) = 0;
};

/// The run and its `keys` must serve no other release. Throws `refused` if its backend has no curator.
std::unique_ptr<Curator> make_curator(BackendRun& run, const ReleaseKeys& keys, const ReleasePlan& plan);

}  // namespace tercet::privacy
