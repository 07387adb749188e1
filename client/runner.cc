#include "client/runner.h"

#include <mutex>

#include "client/checkpoint.h"
#include "client/local_models.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

class ClearRunner final : public Runner {
 public:
  ClearRunner(const fs::path& path, ClearEngine engine, Reporter reporter)
      : path_(path), engine_(engine), reporter_(std::move(reporter)), card_(read_card(path)) {}

  [[nodiscard]] const ModelCard& card() const override { return card_; }

  void prepare() override {
    const std::lock_guard lock(preparing_);
    if (model_) return;
    Model model = engine_ == ClearEngine::floating ? load_model(path_) : load_with_plan(path_, reporter_);
    model_ = std::make_unique<ClearModel>(std::make_shared<const Model>(std::move(model)), engine_);
  }

  Served served() override {
    fail(ErrorKind::bad_input,
         "noise is added by parties, and a clear engine has none. Use --local or --cluster FILE.");
  }

  BatchResult run(Task task, const TokenBatch& batch) override {
    return {.outputs = model_->run(task, batch)};
  }

  SequenceCost generate(const Prompt& prompt, const TokenSink& sink) override {
    model_->generate(prompt, sink);
    return {};
  }

  SequenceCost score(const Prompt& prompt, const LogitSink& sink) override {
    model_->score(prompt, sink);
    return {};
  }

 private:
  fs::path path_;
  ClearEngine engine_;
  Reporter reporter_;
  ModelCard card_;

  std::mutex preparing_;
  std::unique_ptr<ClearModel> model_;
};

class RemoteRunner final : public Runner {
 public:
  RemoteRunner(std::shared_ptr<Parties> parties, const std::string& name, Protocol protocol,
               const Reporter& reporter)
      : parties_(std::move(parties)),
        cluster_(parties_->cluster(reporter)),
        model_(cluster_.open_model(name, protocol)) {}

  [[nodiscard]] const ModelCard& card() const override { return model_.card; }
  void prepare() override {}
  Served served() override { return {cluster_, model_}; }
  BatchResult run(Task task, const TokenBatch& batch) override { return cluster_.run(model_, task, batch); }

  SequenceCost generate(const Prompt& prompt, const TokenSink& sink) override {
    return cluster_.generate(model_, prompt, sink);
  }

  SequenceCost score(const Prompt& prompt, const LogitSink& sink) override {
    return cluster_.score(model_, prompt, sink);
  }

 private:
  std::shared_ptr<Parties> parties_;
  Cluster& cluster_;
  RemoteModel model_;
};

class LocalRunner final : public Runner {
 public:
  LocalRunner(std::shared_ptr<Parties> parties, const fs::path& path, Protocol protocol, Reporter reporter)
      : parties_(std::move(parties)),
        path_(path),
        protocol_(protocol),
        reporter_(std::move(reporter)),
        card_(read_card(path)) {}

  [[nodiscard]] const ModelCard& card() const override { return card_; }

  void prepare() override {
    const std::lock_guard lock(preparing_);
    if (!model_)
      model_ = std::make_unique<RemoteModel>(
          share_locally(parties_->cluster(reporter_), path_, protocol_, reporter_));
  }

  Served served() override {
    prepare();
    return {parties_->cluster(reporter_), *model_};
  }

  BatchResult run(Task task, const TokenBatch& batch) override {
    return parties_->cluster(reporter_).run(*model_, task, batch);
  }

  SequenceCost generate(const Prompt& prompt, const TokenSink& sink) override {
    return parties_->cluster(reporter_).generate(*model_, prompt, sink);
  }

  SequenceCost score(const Prompt& prompt, const LogitSink& sink) override {
    return parties_->cluster(reporter_).score(*model_, prompt, sink);
  }

 private:
  std::shared_ptr<Parties> parties_;
  fs::path path_;
  Protocol protocol_;
  Reporter reporter_;
  ModelCard card_;

  std::mutex preparing_;
  std::unique_ptr<RemoteModel> model_;
};

}  // namespace

std::unique_ptr<Runner> make_clear_runner(const fs::path& path, ClearEngine engine,
                                          const Reporter& reporter) {
  return std::make_unique<ClearRunner>(path, engine, reporter);
}

std::unique_ptr<Runner> make_remote_runner(std::shared_ptr<Parties> parties, const std::string& name,
                                           Protocol protocol, const Reporter& reporter) {
  return std::make_unique<RemoteRunner>(std::move(parties), name, protocol, reporter);
}

std::unique_ptr<Runner> make_local_runner(std::shared_ptr<Parties> parties, const fs::path& path,
                                          Protocol protocol, const Reporter& reporter) {
  return std::make_unique<LocalRunner>(std::move(parties), path, protocol, reporter);
}

}  // namespace tercet
