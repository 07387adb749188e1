#pragma once

#include <filesystem>
#include <memory>

#include "client/parties.h"
#include "client/reporter.h"
#include "client/trios/padded_reply.h"
#include "client/trios/served_model.h"
#include "models/model.h"
#include "runtime/encode/clear_model.h"

namespace tercet {

/// Runs padded requests of one model, wherever that is. Calls are thread-safe.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Known from the start, so that requests can be checked before prepare(). Its plan may be empty.
  [[nodiscard]] virtual const ModelCard& card() const = 0;

  /// Two runners that have one of these in common have the same weights. It may read a whole checkpoint.
  [[nodiscard]] virtual std::vector<std::string> fingerprints() const = 0;

  /// Does whatever slow work must come before a request, unless it is done.
  virtual void prepare() = 0;

  [[nodiscard]] virtual bool has_parties() const = 0;

  /// Prepares the model for what only parties can do. Throws bad_input if there are none.
  virtual ServedModel& served() = 0;

  virtual BatchResult run(Task task, const TokenBatch& batch) = 0;

  /// Returns as soon as the sink wants no more, with the cost up to then. See generate_padded().
  virtual SequenceCost generate(const Prompt& prompt, const ReplyPlan& plan, const ReplyReader& reader) = 0;
  virtual SequenceCost score(const Prompt& prompt, const LogitSink& sink) = 0;
};

std::unique_ptr<Runner> make_clear_runner(const std::filesystem::path& path, ClearEngine engine,
                                          DeviceChoice device, WeightKind weights, const Reporter& reporter);

/// For the model that running clusters have under `name`.
std::unique_ptr<Runner> make_remote_runner(std::shared_ptr<Parties> parties, const std::string& name,
                                           Protocol protocol, const Reporter& reporter);

/// For a checkpoint, which it shares with local parties unless they hold a sound sharing of it.
std::unique_ptr<Runner> make_local_runner(std::shared_ptr<Parties> parties, const std::filesystem::path& path,
                                          Protocol protocol, WeightKind weights, const Reporter& reporter);

}  // namespace tercet
