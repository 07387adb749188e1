#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace tercet {

/// A cleartext weight, row-major. A linear layer has one row an output; a vector is one row.
struct Weight {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<float> values;
};

/// How a weight is read: multiplied as a matrix, indexed by secret ids, or word by word.
enum class WeightUse { matrix, table, plain };

using Weights = std::map<std::string, Weight>;

}  // namespace tercet
