#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/reporter.h"
#include "core/device.h"
#include "protocols/protocol.h"
#include "tools/bench/link/link_shape.h"
#include "tools/bench/measure.h"
#include "tools/bench/model/baseline.h"
#include "tools/bench/model/party_memory.h"
#include "tools/bench/privacy/cut_bench.h"

namespace tercet {

struct ModelBenchOptions {
  std::string model;                             ///< A checkpoint, or with `cluster` a shared model's name.
  std::optional<std::filesystem::path> plan;     ///< Instead of `model`: a card to draw weights for.
  std::optional<std::filesystem::path> cluster;  ///< By default, three processes in a temporary folder.
  DeviceChoice device = DeviceChoice::automatic;
  int tokens = 0;
  int records = 1;
  std::optional<int> new_tokens;  ///< For a decoder; by default 1.
  int repeat = 1;
  std::optional<int> cut_layer;  ///< Also time requests whose state is noised after this layer's attention.
  std::optional<std::filesystem::path> trace;  ///< Gets a trace of one request. Not with `cut_layer`.
  std::optional<LinkShape> link;  ///< Shapes all traffic but the model's upload. Not with `cluster`.
  bool prepared = false;          ///< Times requests whose preprocessing is ready. Not with `cut_layer`.
  bool threads = false;           ///< The parties are threads of one process. Not with `cluster`.
  Protocol protocol = Protocol::masked;     ///< Only masked goes with `cut_layer` or `prepared`.
  bool baseline = false;                    ///< Also time the float engine on `device`. It needs the weights.
  WeightKind weights = WeightKind::secret;  ///< Unless the model is shared already.
};

struct ModelBenchReport {
  Task task = Task::embed;
  bool public_weights = false;
  Measurement measurement;
  std::optional<CutReport> cut;
  std::optional<Baseline> baseline;
  std::vector<std::string> devices;
  std::optional<std::uint64_t> upload_bytes;  ///< Unless the model was shared already.
  PartyMemory memory;                         ///< If the parties were started here.

  /// What one request put on the busiest link: one of the shaper's, or else the loopback interface.
  std::optional<std::uint64_t> link_bytes;
};

ModelBenchReport bench_model(const ModelBenchOptions& options, const Reporter& reporter);

}  // namespace tercet
