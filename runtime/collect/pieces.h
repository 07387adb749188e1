#pragma once

#include "runtime/collect/statistics.h"

namespace tercet {

/// Visits the records in order, up to `at_once` at a time. The next pieces are read meanwhile, so
/// `records.read` must be thread-safe.
void each_piece(const StoredRecords& records, std::size_t at_once,
                const std::function<void(const RecordShares& piece, std::size_t count)>& visit);

}  // namespace tercet
