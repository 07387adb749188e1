#include "tools/bench/privacy/utility.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "client/encode/batching.h"
#include "core/error.h"
#include "models/graph/forward.h"
#include "privacy/rehearsal.h"
#include "runtime/collect/noised.h"
#include "tools/bench/privacy/utility_scores.h"

namespace tercet {
namespace {

using privacy::KnownRecords;
using privacy::Query;
using privacy::Statistic;
using privacy::Structure;

constexpr std::size_t kTopTerms = 20;

/// A histogram has few values and costs little, so it gets this many times the repeats.
constexpr int kHistogramFactor = 20;

struct Measure {
  std::string name;
  std::function<double(Numbers)> of;
};

/// One kind of release, and what is asked of its answers.
struct Trial {
  std::string release;
  Task task = Task::classify;
  Query query;
  KnownRecords records;
  std::vector<Measure> measures;
};

class Study {
 public:
  Study(const FloatModel& model, const UtilityOptions& options, const Device& device,
        const Reporter& reporter)
      : model_(model), card_(model.card()), options_(options), device_(device), reporter_(reporter) {
    for (const auto& record : records()) tokens_ = std::max(tokens_, static_cast<int>(record.size()));
  }

  std::vector<UtilityRow> of_classifier() {
    const std::size_t width = card_.labels.size();
    const KnownRecords logits = {.count = records().size(), .vectors = options_.released.logits};
    const Measure of_labels = {"accuracy", [&](Numbers found) { return accuracy(found, options_.labels); }};
    const Measure of_logits = {"accuracy",
                               [&](Numbers found) { return of_labels.of(largest_in_rows(found, width)); }};
    const Trial vector = {"logits", Task::classify, {Statistic::vector}, logits, {of_logits}};
    add_fixed(vector, "none", "", logits.vectors);
    add_structures(vector, width);
    add({"label", Task::classify, {Statistic::label}, logits, {of_labels}}, "randomised response", "",
        options_.repeat);
    add_cut(of_logits);

    std::vector<double> counts(width);
    for (const double label : largest_in_rows(logits.vectors, width))
      ++counts[static_cast<std::size_t>(label)];
    const Measure error = {"error of a count", [&](Numbers found) {
                             return euclidean_distance(found, counts) / std::sqrt(width);
                           }};
    add({"labels", Task::classify, {Statistic::labels}, logits, {error}}, "gaussian", "",
        kHistogramFactor * options_.repeat);
    return std::move(rows_);
  }

  std::vector<UtilityRow> of_embedder() {
    const std::size_t width = card_.config.embedding_width();
    KnownRecords embeddings = {.count = records().size(), .vectors = options_.released.embeddings};
    const auto cosine_with = [width](Numbers exact) {
      return Measure{"cosine", [=](Numbers found) { return mean_cosine(found, exact, width); }};
    };
    add_structures(
        {"embedding", Task::embed, {Statistic::vector}, embeddings, {cosine_with(embeddings.vectors)}},
        width);

    for (const Statistic statistic : {Statistic::mean, Statistic::attention}) {
      Query query = {statistic};
      if (statistic == Statistic::attention) {
        for (const Token& token : options_.query.records.at(0)) query.query_ids.push_back(token.id);
        embeddings.query = options_.query.embeddings;
      }
      const std::vector<double> exact = exact_mean(embeddings.vectors, width, query, embeddings.query);
      const Measure error = {"error", [&](Numbers found) { return euclidean_distance(found, exact); }};
      add_structures({std::string(privacy::statistic_name(statistic)),
                      Task::embed,
                      query,
                      embeddings,
                      {error, cosine_with(exact)}},
                     width);
    }

    KnownRecords texts = {.count = records().size()};
    for (const auto& record : records()) {
      for (const Token& token : record) texts.ids.push_back(token.id);
      texts.lengths.push_back(std::ssize(record));
      texts.ids.resize(texts.lengths.size() * tokens_);
    }
    const Measure found = {concat("found of the top ", kTopTerms),
                           [&](Numbers counts) { return top_terms_found(counts, records(), kTopTerms); }};
    add({"terms", Task::embed, {Statistic::terms}, texts, {found}}, "gaussian", "", options_.repeat);
    return std::move(rows_);
  }

 private:
  [[nodiscard]] const std::vector<std::vector<Token>>& records() const { return options_.released.records; }

  [[nodiscard]] privacy::ReleasePlan plan(Task task, Query query, double epsilon) const {
    query.promise = {epsilon, options_.delta};
    if (privacy::is_for_each_record(query.statistic)) return plan_release(card_, task, tokens_, query);
    const RecordLayout layout = {
        .tokens = tokens_, .labels = task == Task::classify, .embedding = task == Task::embed, .terms = true};
    return plan_release(card_, layout, query);
  }

  /// An empty row for each measure.
  std::span<UtilityRow> new_rows(const Trial& trial, std::string_view noise, const std::string& clipping) {
    for (const Measure& measure : trial.measures) {
      rows_.push_back({trial.release, std::string(noise), clipping, measure.name,
                       std::vector<std::vector<double>>(options_.epsilons.size())});
    }
    return std::span(rows_).last(trial.measures.size());
  }

  /// An answer that has no noise.
  void add_fixed(const Trial& trial, std::string_view noise, const std::string& clipping, Numbers answer) {
    const std::span<UtilityRow> rows = new_rows(trial, noise, clipping);
    for (std::size_t i = 0; i < rows.size(); ++i)
      std::ranges::fill(rows[i].samples, std::vector{trial.measures[i].of(answer)});
  }

  void add(const Trial& trial, std::string_view noise, const std::string& clipping, int repeat) {
    reporter_.notice(
        concat("releasing ", trial.release, ": ", noise, clipping.empty() ? "" : ", ", clipping));
    const std::span<UtilityRow> rows = new_rows(trial, noise, clipping);
    for (std::size_t column = 0; column < options_.epsilons.size(); ++column) {
      const privacy::ReleasePlan release = plan(trial.task, trial.query, options_.epsilons[column]);
      for (int turn = 0; turn < repeat; ++turn) {
        const privacy::Answer answer = privacy::rehearse(release, trial.records, device_);
        for (std::size_t i = 0; i < rows.size(); ++i)
          rows[i].samples[column].push_back(trial.measures[i].of(answer.values));
      }
    }
  }

  void add_structures(Trial trial, std::size_t width) {
    for (const Profile& profile : options_.profiles) {
      if (trial.task == Task::embed)
        add_fixed(trial, "centre alone", profile.model, profile.of(card_, trial.task).centre);
    }
    for (const Structure structure : {Structure::gaussian, Structure::low_rank, Structure::sparse,
                                      Structure::attention_aware, Structure::block}) {
      const std::size_t heads = card_.config.heads;
      trial.query.clipping = privacy::make_clipping(
          {.structure = structure, .clip = options_.clip, .heads = heads}, width, nullptr);
      add(trial, privacy::structure_name(structure), "uniform", options_.repeat);
      for (const Profile& profile : options_.profiles) {
        trial.query.clipping = privacy::make_clipping({structure}, width, &profile.of(card_, trial.task));
        add(trial, privacy::structure_name(structure), profile.model, options_.repeat);
      }
    }
  }

  /// The parties' cut of the last layer, between the float engine's layers. There the state is one token's,
  /// so all its noised copies go on through the model as so many records.
  void add_cut(const Measure& measure) {
    reporter_.notice("releasing state: last layer");
    const int layer = card_.config.layers - 1;
    const std::size_t repeat = options_.repeat;
    const std::size_t copies = options_.epsilons.size() * repeat;
    ReferenceEngine& engine = model_.engine();
    const auto noised_copies = [&](const Value& state) {
      const std::vector<float> numbers = engine.output(state);
      const KnownRecords known = {.count = state.shape().records,
                                  .vectors = {numbers.begin(), numbers.end()}};
      std::vector<float> noised;
      for (std::size_t copy = 0; copy < copies; ++copy) {
        const Query query = {.statistic = Statistic::state, .layer = layer};
        const privacy::Answer answer =
            privacy::rehearse(plan(Task::classify, query, options_.epsilons[copy / repeat]), known, device_);
        noised.insert(noised.end(), answer.values.begin(), answer.values.end());
      }
      return engine.input({copies * known.count, 1, state.shape().width}, noised);
    };

    const std::size_t width = card_.labels.size();
    std::vector<std::vector<double>> logits(copies, std::vector<double>(records().size() * width));
    for (const Request& request : plan_requests(records(), {card_.config.max_tokens, std::nullopt, 1024})) {
      const Inputs inputs = engine.input(pad_batch(records(), request));
      const Cut cut = {layer, noised_copies, inputs.present};
      const std::vector<float> found = engine.output(forward(engine, card_, Task::classify, inputs, &cut));
      const std::size_t count = request.records.size();
      for (std::size_t row = 0; row < copies * count; ++row)
        std::copy_n(&found[row * width], width, &logits[row / count][request.records[row % count] * width]);
    }
    UtilityRow& row = new_rows({.release = "state", .measures = {measure}}, "last layer", "").front();
    for (std::size_t copy = 0; copy < copies; ++copy)
      row.samples[copy / repeat].push_back(measure.of(logits[copy]));
  }

  const FloatModel& model_;
  const ModelCard& card_;
  const UtilityOptions& options_;
  const Device& device_;
  const Reporter& reporter_;
  int tokens_ = 2;
  std::vector<UtilityRow> rows_;
};

}  // namespace

std::vector<UtilityRow> measure_utility(const FloatModel& model, const UtilityOptions& options,
                                        const Device& device, const Reporter& reporter) {
  Study study(model, options, device, reporter);
  return model.card().offers(Task::classify) ? study.of_classifier() : study.of_embedder();
}

}  // namespace tercet
