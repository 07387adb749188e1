#pragma once

// What a client may ask the parties to release. All of it is public, but for the tokens of a query.

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/digest.h"
#include "privacy/accounting/budget.h"

namespace tercet::privacy {

enum class Statistic {
  // For each record of a request:
  vector,  ///< Its logits or embedding, clipped and noised.
  label,   ///< Its label, by randomised response. Delta is not used.
  state,   ///< Its ordinary result, computed from a state that was noised after `layer`'s attention.

  // Over the records of a collection:
  labels,     ///< How many have each label.
  mean,       ///< Their mean embedding.
  terms,      ///< How often each token of the vocabulary occurs.
  attention,  ///< The mean embedding of those that are like `query_ids`.
};

/// The names above. These are stored and sent.
std::string_view statistic_name(Statistic statistic);
Statistic parse_statistic(std::string_view name);

inline bool is_for_each_record(Statistic statistic) {
  return statistic <= Statistic::state;
}

/// How a vector x is made ready for noise: x − centre, divided by the weights, projected on the basis, and
/// clipped. The receiver undoes the first three. Any values keep the promise; they decide only the accuracy.
struct Clipping {
  /// The longest that the mapped vector may be. With several, it is cut into that many equal blocks, each
  /// with its own clip and a variance in proportion to it.
  std::vector<double> clips;
  std::vector<double> centre;   ///< Empty for zeros.
  std::vector<double> weights;  ///< Empty for ones. A value whose weight is 0 is dropped, and comes out as
                                ///< the centre's.
  std::vector<double> basis;    ///< Orthonormal rows as wide as x, or empty. Not with a weight of 0.

  bool operator==(const Clipping&) const = default;
};

struct Query {
  Statistic statistic = Statistic::vector;
  Promise promise;    ///< For each record, or each subject.
  Clipping clipping;  ///< For `vector`, `mean` and `attention`.

  int layer = 0;  ///< For `state`, from 0.

  /// For `terms`: a record counts its first `term_cap` tokens, skipping a token that it has counted
  /// `term_repeats` times. Special tokens count like any other.
  int term_cap = 32;
  int term_repeats = 1;

  /// For `attention`: a record's weight is exp((cosine − saturation) / temperature), or 1 if that is less.
  /// The cosine is between its embedding and that of these tokens. The parties embed shares of them. Here
  /// they get a keyed hash instead, which ties a request id to its query, unless the query `is_public`.
  std::vector<std::int32_t> query_ids;
  double saturation = 0.5;
  double temperature = 0.1;
  bool is_public = false;

  /// Of every field that the statistic uses. It is stored, so it never changes.
  [[nodiscard]] Digest digest() const;
};

}  // namespace tercet::privacy
