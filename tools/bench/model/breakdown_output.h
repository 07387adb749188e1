#pragma once

#include "tools/bench/model/breakdown.h"
#include "tools/command/json.h"

namespace tercet {

/// The fields `operators` and `parties`, or none if there are no rows.
Json breakdown_json(std::span<const OperatorRow> rows);

/// One row's figures, with each party's.
Json row_json(const OperatorRow& row);

/// A line for each row, with each party's figures after the whole's.
std::string operator_table(const std::string& heading, std::span<const OperatorRow> rows);

/// That table and one of the parties' sums, each after an empty line. Nothing if there are no rows.
std::string breakdown_tables(const std::string& heading, std::span<const OperatorRow> rows);

}  // namespace tercet
