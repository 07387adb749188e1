#include "client/runner.h"

#include <mutex>

#include "client/checkpoint.h"
#include "client/local/local_models.h"
#include "client/local/local_name.h"
#include "client/trios/resume.h"
#include "core/error.h"
#include "models/publishing.h"
#include "runtime/encode/clear_model.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

class ClearRunner final : public Runner {
 public:
  ClearRunner(const fs::path& path, ClearEngine engine, DeviceChoice device, WeightKind weights,
              Reporter reporter)
      : path_(path),
        engine_(engine),
        device_(device),
        weights_(weights),
        reporter_(std::move(reporter)),
        card_(read_card(path)) {}

  [[nodiscard]] const ModelCard& card() const override { return card_; }
  [[nodiscard]] std::vector<std::string> fingerprints() const override { return {checkpoint_digest(path_)}; }

  void prepare() override {
    const std::lock_guard lock(preparing_);
    if (model_) return;
    Model model =
        engine_ == ClearEngine::floating ? load_model(path_) : load_with_plan(path_, reporter_, weights_);
    model_ = std::make_unique<ClearModel>(std::make_shared<const Model>(std::move(model)), engine_, device_);
    if (!model_->notice().empty()) reporter_.notice(model_->notice());
  }

  [[nodiscard]] bool has_parties() const override { return false; }

  ServedModel& served() override {
    fail(ErrorKind::bad_input,
         "noise is added by parties, and a clear engine has none. Use --local or --cluster FILE.");
  }

  BatchResult run(Task task, const TokenBatch& batch) override {
    return {.outputs = model_->run(task, batch)};
  }

  SequenceCost generate(const Prompt& prompt, const ReplyPlan& /*plan*/, const ReplyReader& reader) override {
    SequenceCost cost;
    model_->generate(prompt, [&](std::int32_t id) {
      ++cost.steps;
      return reader.sink(id);
    });
    return cost;
  }

  SequenceCost score(const Prompt& prompt, const LogitSink& sink) override {
    model_->score(prompt, sink);
    return {};
  }

 private:
  fs::path path_;
  ClearEngine engine_;
  DeviceChoice device_;
  WeightKind weights_;
  Reporter reporter_;
  ModelCard card_;

  std::mutex preparing_;
  std::unique_ptr<ClearModel> model_;
};

/// Runs a model at parties.
class PartyRunner : public Runner {
 public:
  PartyRunner(std::shared_ptr<Parties> parties, Reporter reporter)
      : parties_(std::move(parties)), reporter_(std::move(reporter)) {}

  [[nodiscard]] bool has_parties() const final { return true; }
  ServedModel& served() final { return *model(); }
  void prepare() final { served(); }
  BatchResult run(Task task, const TokenBatch& batch) final { return served().run(task, batch); }

  SequenceCost generate(const Prompt& prompt, const ReplyPlan& plan, const ReplyReader& reader) final {
    return generate_padded(parties_->trios(reporter_), model(), prompt, plan, reader);
  }

  SequenceCost score(const Prompt& prompt, const LogitSink& sink) final {
    SequenceCost cost = score_through_faults(served(), prompt, sink);
    parties_->trios(reporter_).note_if_unknown(cost);
    return cost;
  }

 protected:
  /// A reply's padding may outlive the runner.
  virtual std::shared_ptr<ServedModel> model() = 0;

  const std::shared_ptr<Parties> parties_;
  const Reporter reporter_;
};

class RemoteRunner final : public PartyRunner {
 public:
  RemoteRunner(std::shared_ptr<Parties> parties, const std::string& name, Protocol protocol,
               const Reporter& reporter)
      : PartyRunner(std::move(parties), reporter),
        model_(std::make_shared<ServedModel>(parties_->trios(reporter), name, protocol)) {}

  [[nodiscard]] const ModelCard& card() const override { return model_->card(); }
  [[nodiscard]] std::vector<std::string> fingerprints() const override { return model_->origins(); }

 private:
  std::shared_ptr<ServedModel> model() override { return model_; }

  std::shared_ptr<ServedModel> model_;
};

class LocalRunner final : public PartyRunner {
 public:
  LocalRunner(std::shared_ptr<Parties> parties, const fs::path& path, Protocol protocol, WeightKind weights,
              Reporter reporter)
      : PartyRunner(std::move(parties), std::move(reporter)),
        path_(path),
        protocol_(protocol),
        weights_(weights),
        card_(read_card(path)) {}

  [[nodiscard]] const ModelCard& card() const override { return card_; }
  [[nodiscard]] std::vector<std::string> fingerprints() const override { return {checkpoint_digest(path_)}; }

 private:
  std::shared_ptr<ServedModel> model() override {
    const std::lock_guard lock(preparing_);
    if (!model_) {
      const std::string name = share_locally(parties_->cluster(reporter_), path_, card_, protocol_, weights_,
                                             parties_->folder(), reporter_);
      model_ = std::make_shared<ServedModel>(parties_->trios(reporter_), name, protocol_);
    }
    return model_;
  }

  fs::path path_;
  Protocol protocol_;
  WeightKind weights_;
  ModelCard card_;

  std::mutex preparing_;
  std::shared_ptr<ServedModel> model_;
};

}  // namespace

std::unique_ptr<Runner> make_clear_runner(const fs::path& path, ClearEngine engine, DeviceChoice device,
                                          WeightKind weights, const Reporter& reporter) {
  return std::make_unique<ClearRunner>(path, engine, device, weights, reporter);
}

std::unique_ptr<Runner> make_remote_runner(std::shared_ptr<Parties> parties, const std::string& name,
                                           Protocol protocol, const Reporter& reporter) {
  const std::size_t at = name.find('@');
  auto runner = std::make_unique<RemoteRunner>(std::move(parties), name.substr(0, at), protocol, reporter);
  if (at == std::string::npos) return runner;
  const ModelCard& card = runner->card();
  if (!card.plan.has_public_weights() || public_digest(card) != name.substr(at + 1)) {
    fail(ErrorKind::refused, "model \"", name.substr(0, at), "\" does not have the digest after the '@': ",
         card.plan.has_public_weights() ? "its own is " + public_digest(card) : "its weights are secret");
  }
  return runner;
}

std::unique_ptr<Runner> make_local_runner(std::shared_ptr<Parties> parties, const fs::path& path,
                                          Protocol protocol, WeightKind weights, const Reporter& reporter) {
  return std::make_unique<LocalRunner>(std::move(parties), path, protocol, weights, reporter);
}

}  // namespace tercet
