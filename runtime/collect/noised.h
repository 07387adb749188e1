#pragma once

// What the privacy layer needs to know of a model, and of the records that a collection keeps.

#include <array>
#include <functional>
#include <vector>

#include "models/card.h"
#include "privacy/release_plan.h"
#include "protocols/engine.h"

namespace tercet {

/// What a collection keeps of each record.
struct RecordLayout {
  int tokens = 0;               ///< Every record is padded to this length.
  bool labels = false;          ///< The logits, for `labels`.
  bool embedding = false;       ///< For `mean` and `attention`.
  bool terms = false;           ///< The token ids and the length, for `terms`.
  int records_per_subject = 0;  ///< 0 where the promise is for each record.
  bool searchable = false;      ///< Its owner may rank the embeddings by a secret query.

  bool operator==(const RecordLayout&) const = default;
};

/// Throws bad_input, with the cure, unless the model is an encoder that gives all that the layout keeps.
void check_layout(const ModelCard& card, const RecordLayout& layout);

/// The words of a stored record, in order. Logits and embedding are in the formats of the card's plan.
struct RecordParts {
  std::size_t logits = 0;
  std::size_t embedding = 0;
  std::size_t ids = 0;
  std::size_t length = 0;
  std::size_t direction = 0;  ///< Last, where a search needs it and the embedding cannot serve: see search.h.
};

RecordParts record_parts(const ModelCard& card, const RecordLayout& layout);
std::size_t record_words(const ModelCard& card, const RecordLayout& layout);

/// The logits and then the embedding, of those that the layout keeps.
std::vector<Value> record_results(Engine& engine, const ModelCard& card, const RecordLayout& layout,
                                  const Inputs& inputs);

/// A party's two replicated components, modulo 2^63, of whole records one after another.
using RecordShares = std::array<std::vector<std::uint64_t>, 2>;

/// Gives `count` records from the `first`, of those that a release reads.
using RecordReader = std::function<RecordShares(std::size_t first, std::size_t count)>;

/// The plan for each record of a request padded to `tokens`, and for a collection. They throw bad_input,
/// with the cure, for a query that the model, the task or the layout cannot serve.
privacy::ReleasePlan plan_release(const ModelCard& card, Task task, int tokens, const privacy::Query& query);
privacy::ReleasePlan plan_release(const ModelCard& card, const RecordLayout& layout,
                                  const privacy::Query& query);

}  // namespace tercet
