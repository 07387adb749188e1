#include "client/runner.h"

#include <mutex>

#include "client/checkpoint.h"
#include "client/local_name.h"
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
    Model model = engine_ == ClearEngine::fixed ? load_with_plan(path_, reporter_) : load_model(path_);
    model_ = std::make_unique<ClearModel>(std::make_shared<const Model>(std::move(model)), engine_);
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
  RemoteRunner(std::shared_ptr<Parties> parties, const std::string& name, const Reporter& reporter)
      : parties_(std::move(parties)),
        cluster_(parties_->cluster(reporter)),
        model_(cluster_.open_model(name)) {}

  [[nodiscard]] const ModelCard& card() const override { return model_.card; }
  void prepare() override {}
  BatchResult run(Task task, const TokenBatch& batch) override { return cluster_.run(model_, task, batch); }

  SequenceCost generate(const Prompt& prompt, const TokenSink& sink) override {
    return cluster_.generate(model_, prompt, sink);
  }

  SequenceCost score(const Prompt& prompt, const LogitSink& sink) override {
    return cluster_.score(model_, prompt, sink);
  }

 private:
  std::shared_ptr<Parties> parties_;
  const Cluster& cluster_;
  RemoteModel model_;
};

class LocalRunner final : public Runner {
 public:
  LocalRunner(std::shared_ptr<Parties> parties, const fs::path& path, Reporter reporter)
      : parties_(std::move(parties)), path_(path), reporter_(std::move(reporter)), card_(read_card(path)) {}

  [[nodiscard]] const ModelCard& card() const override { return card_; }

  void prepare() override {
    const std::lock_guard lock(preparing_);
    if (model_) return;
    Cluster& cluster = parties_->cluster(reporter_);
    const LocalName name = local_name(path_);
    bool is_shared = false;
    for (const StoredModel& stored : cluster.list_models()) {
      if (stored.name == name.full()) {
        is_shared = true;
      } else if (stored.name.starts_with(name.place)) {
        cluster.remove_model(stored.name);
      }
    }
    if (is_shared) model_ = open_if_sound(cluster, name.full());
    if (model_) return;
    upload_model(cluster, name.full(), load_with_plan(path_, reporter_), reporter_);
    model_ = std::make_unique<RemoteModel>(cluster.open_model(name.full()));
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
  [[nodiscard]] std::unique_ptr<RemoteModel> open_if_sound(const Cluster& cluster,
                                                           const std::string& name) const try {
    auto model = std::make_unique<RemoteModel>(cluster.open_model(name));
    // Parties check their shares as they load them, which a request of one token makes them do.
    if (model->card.decoder) {
      cluster.generate(*model, {.shape = {.prompt_tokens = 1, .new_tokens = 1}, .ids = {0}, .draws = {0}},
                       [](std::int32_t) { return true; });
    } else {
      (void)cluster.run(*model, model->card.tasks.front(),
                        {.records = 1, .tokens = 1, .ids = {0}, .type_ids = {0}, .lengths = {1}});
    }
    return model;
  } catch (const Error& error) {
    reporter_.notice(concat("sharing the model again, because its shares cannot be used: ", error.what()));
    return nullptr;
  }

  std::shared_ptr<Parties> parties_;
  fs::path path_;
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
                                           const Reporter& reporter) {
  return std::make_unique<RemoteRunner>(std::move(parties), name, reporter);
}

std::unique_ptr<Runner> make_local_runner(std::shared_ptr<Parties> parties, const fs::path& path,
                                          const Reporter& reporter) {
  return std::make_unique<LocalRunner>(std::move(parties), path, reporter);
}

}  // namespace tercet
