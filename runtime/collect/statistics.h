#pragma once

#include <memory>

#include "runtime/encode/shared_model.h"

namespace tercet {

struct StoredRecords {
  ModelCard card;  ///< Of the model that made them.
  RecordLayout layout;
  std::size_t count = 0;
  RecordReader read;
};

/// The query of `attention`, and the model that embeds it. Other statistics need neither.
struct QueryText {
  std::shared_ptr<const SharedModel> model;
  BatchShare tokens;
};

/// A statistic of a collection, read a few records at a time. A model must be for the same `protocol`. Throws
/// bad_input as plan_release() does, or if there are no records.
privacy::Computation summarise(StoredRecords records, const privacy::Query& query, const Device& device,
                               QueryText text, Protocol protocol = Protocol::masked);

}  // namespace tercet
