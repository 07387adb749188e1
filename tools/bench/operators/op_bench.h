#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/device.h"
#include "protocols/protocol.h"
#include "tools/bench/link/link_shape.h"
#include "tools/bench/measure.h"

namespace tercet {

/// By default a layer of BERT-base.
struct OpShape {
  int records = 1;
  int tokens = 128;
  int width = 768;
  int hidden_width = 3072;
  int heads = 12;
  int vocabulary = 30522;
  int top_k = 40;
};

struct OpBenchOptions {
  OpShape shape;
  int repeat = 1;
  std::optional<LinkShape> link;
  Protocol protocol = Protocol::masked;
};

struct OpReport {
  std::string shape;  ///< The sizes that matter to it, in words.
  Timing timing;
  OperatorRow row;
};

std::vector<std::string> op_names();

/// Times each operation alone, in a one-layer model with random weights, among three parties that are threads
/// of this process and talk over TLS. Throws bad_input for an unknown name or a shape that no model can have,
/// before any work, and `internal` if a model's result is not the `float` engine's.
void bench_ops(const std::vector<std::string>& names, const OpBenchOptions& options, const Device& device,
               const std::function<void(const OpReport&)>& report);

}  // namespace tercet
