#include "tools/bench/operators/op_bench.h"

#include <algorithm>
#include <barrier>
#include <cmath>
#include <random>

#include "client/cost.h"
#include "client/together.h"
#include "core/fixed_point.h"
#include "core/portable.h"
#include "models/graph/forward.h"
#include "models/graph/usual_graph.h"
#include "models/tensors.h"
#include "net/rpc/mesh_channel.h"
#include "protocols/meter/wrapped_engine.h"
#include "runtime/encode/clear_model.h"
#include "runtime/encode/requests.h"
#include "runtime/encode/share_weights.h"
#include "runtime/encode/shared_model.h"
#include "tools/bench/link/transport.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr int kSmall = 16;  // For the sizes that an operation does not depend on.
constexpr double kNearTie = 0.1;
constexpr std::size_t kMostWeights = std::size_t{1} << 28;

/// An operation, as one call in a model.
struct Subject {
  std::string name;
  std::string shape;
  std::string tensor;  ///< The call's entry in the plan. A choice is made from that call's result.
  ModelCard card;
  int tokens = 0;
  std::optional<Sampling> sampling;
};

std::vector<Subject> list_subjects(const OpShape& shape) {
  const auto [records, tokens, width, hidden_width, heads, vocabulary, top_k] = shape;
  const std::string layer = layer_name(0);
  const std::string rows = concat(std::int64_t{records} * tokens, "x");
  ModelCard small = {.architecture = "bert", .tasks = {Task::embed}};
  small.config = {.vocabulary = kSmall,
                  .max_tokens = tokens,
                  .width = width,
                  .layers = 1,
                  .heads = 1,
                  .hidden_width = kSmall,
                  .norm_epsilon = 1e-5};

  std::vector<Subject> subjects;
  const auto add = [&](const char* name, const std::string& sizes,
                       const std::string& tensor) -> ModelConfig& {
    return subjects.emplace_back(Subject{name, sizes, tensor, small, shape.tokens}).card.config;
  };
  add("embed", concat(rows, vocabulary, "x", width), "embeddings.words").vocabulary = vocabulary;
  add("linear", concat(rows, width, "x", hidden_width), layer + ".mlp.up").hidden_width = hidden_width;
  add("linear-down", concat(rows, hidden_width, "x", width), layer + ".mlp.output").hidden_width =
      hidden_width;
  add("norm", concat(rows, width), layer + ".attention.norm");
  add("attention", concat(records, "x", heads, "x", tokens, "x", width / heads), layer + ".attention.context")
      .heads = heads;
  for (const auto& [name, activation] :
       {std::pair{"gelu", Activation::gelu}, std::pair{"gelu-tanh", Activation::gelu_tanh},
        std::pair{"silu", Activation::silu}, std::pair{"relu", Activation::relu},
        std::pair{"tanh", Activation::tanh}}) {
    ModelConfig& config = add(name, concat(rows, hidden_width), layer + ".mlp.hidden");
    config.hidden_width = hidden_width;
    config.activation = activation;
  }

  // A tagger with a label for each token gives logits as a decoder does, and needs no cache.
  small.config.width = kSmall;
  small.tasks = {Task::tag};
  small.labels.resize(vocabulary);
  for (const auto& [name, sampling] : {std::pair{"greedy", Sampling{}}, std::pair{"sample", Sampling{1, 0}},
                                       std::pair{"top-k", Sampling{1, top_k}}}) {
    const std::string sizes = concat(records, "x", vocabulary, sampling.top_k > 0 ? concat("x", top_k) : "");
    subjects.push_back({name, sizes, "tag.output", small, 1, sampling});
  }
  return subjects;
}

void complete(Subject& subject, int records) {
  check_config(subject.card.config);
  subject.card.graph = usual_graph(subject.card);
  check_request(subject.card, subject.card.tasks.front(), records, subject.tokens);
  for (const TensorInfo& tensor : list_tensors(subject.card)) {
    if (std::max<std::size_t>(tensor.columns, records * subject.tokens) * tensor.rows <= kMostWeights)
      continue;
    fail(ErrorKind::bad_input, subject.name, " at ", subject.shape, " needs a matrix of more than ",
         kMostWeights, " words. Choose smaller sizes.");
  }
  if (subject.sampling && subject.sampling->top_k >= std::min<int>(kMostTopK + 1, subject.card.labels.size()))
    fail(ErrorKind::bad_input, "--top-k must be below --vocabulary, and at most ", kMostTopK);
}

/// Weights that keep every layer's values near 1. They guard no secret.
std::shared_ptr<const Model> random_model(const ModelCard& card) {
  auto model = std::make_shared<Model>(Model{card, {}});
  std::minstd_rand generator;
  for (const auto& [name, rows, columns, use, digest] : list_tensors(card)) {
    float limit = 1;
    if (use == WeightUse::matrix) limit /= std::sqrt(static_cast<float>(columns));
    if (name.ends_with(".centre")) limit /= static_cast<float>(columns);
    std::uniform_real_distribution<float> uniform(-limit, limit);
    Weight& weight = model->weights[name] = {rows, columns, std::vector<float>(rows * columns)};
    for (float& value : weight.values) value = name.ends_with(".gain") ? 1 : uniform(generator);
  }
  prove_plan(*model);
  return model;
}

void check_choices(const Workload& workload, const Sampling& sampling, const std::vector<std::int64_t>& ids,
                   int bits) {
  const std::size_t vocabulary = workload.expected.size() / ids.size();
  std::size_t candidates = sampling.top_k > 0 ? sampling.top_k : vocabulary;
  if (sampling.temperature == 0) candidates = 1;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    const std::span logits = std::span(workload.expected).subspan(row * vocabulary, vocabulary);
    const std::size_t id = low_bits(ids[row], bits);
    const auto is_better = [&](float logit) { return logit > logits[id] + kNearTie; };
    ensure(id < vocabulary && std::cmp_less(std::ranges::count_if(logits, is_better), candidates),
           "the parties chose a token that the float engine would not, so the time is not reported");
  }
}

/// A token for each row. The draws are public here, which changes no cost.
ResultShare choose(BackendRun& run, const Value& logits, const Sampling& sampling) {
  const std::vector<std::uint32_t> draws = make_draws(0, static_cast<int>(logits.shape().rows()));
  const SharedWords words = run.known(std::vector<std::int64_t>(draws.begin(), draws.end()));
  return run.deliver(run.sample(logits, sampling, words), index_bits(logits.shape().width));
}

/// The three parties' run of one model, in which they start its subject together several times.
class Trial {
 public:
  Trial(const Subject& subject, const OpBenchOptions& options)
      : subject_(subject), options_(options), model_(random_model(subject.card)), runs_(options.repeat + 1) {
    workload_ = draw_workload(model_->card, options.shape.records, subject.tokens);
    workload_.expected = ClearModel(model_, ClearEngine::floating).run(workload_.task, workload_.batch);
    inputs_ = share_batch(workload_.batch);
    check_protocol_fits(model_->card, options.protocol);
    shares_ = whole_shares(*model_, weight_modulus(options.protocol));
  }

  void take_part(int party, SessionChannel& channel, const Device& device) {
    try {
      Peers peers(party, channel);
      Meter meter(peers, Metering::off);
      run_model(meter, Meter::watch(&meter, device.fork()));
      channel.finish();
    } catch (const std::exception& error) {
      const Error first = channel.abort(error);
      barrier_.arrive_and_drop();
      throw Error(first);
    }
  }

  OpReport report() {
    check_outputs(workload_, reconstruct(compare_copies(results_, options_.protocol)));
    if (subject_.sampling)
      check_choices(workload_, *subject_.sampling,
                    reconstruct_integers(compare_copies(choices_, options_.protocol)), choices_[0].bits);
    std::vector<double> seconds(runs_.size() - 1);
    std::transform(runs_.begin() + 1, runs_.end(), seconds.begin(), std::mem_fn(&Run::seconds));
    std::ranges::sort(seconds);
    Timing timing = {seconds};

    const auto middle =
        std::ranges::find(runs_.begin() + 1, runs_.end(), seconds[(seconds.size() - 1) / 2], &Run::seconds);
    OperatorRow row = {.name = subject_.name, .seconds = timing.median_seconds(), .parties = middle->parties};
    row.traffic.rounds = std::ranges::max(middle->chains) - std::ranges::max(std::prev(middle)->chains);
    for (const Usage& party : row.parties) {
      row.traffic.bytes += party.traffic.bytes;
      row.traffic.online_bytes += party.traffic.online_bytes;
    }
    return {subject_.shape, std::move(timing), std::move(row)};
  }

 private:
  struct Run {
    double seconds = 0;
    std::array<Usage, kParties> parties;
    std::array<std::uint32_t, kParties> chains{};  ///< Each party's rounds so far, at its end.
  };

  void run_model(Meter& meter, const std::shared_ptr<Device>& queue) {
    const int self = meter.peers().self();
    const ModelCard& card = model_->card;
    const std::unique_ptr<LoadedModel> loaded = backend_of(options_.protocol).load(card.plan);
    auto share = shares_.at(self).begin();
    for (const TensorInfo& tensor : list_tensors(card))
      loaded->add(self, *queue, std::exchange(*share++, {}), tensor.use);
    const std::unique_ptr<BackendRun> run =
        loaded->open({&meter.peers(), queue, agree_on_keys(meter.peers(), {}),
                      options_.link ? options_.link->kind() : LinkKind::lan});
    WrappedEngine engine(run->engine(),
                         [&](const char* /*operation*/, const std::string& name, const auto& call) {
                           if (name != subject_.tensor) return call();
                           Value result = call();
                           time_runs(meter, *queue, [&] {
                             run->in_bulk([&] {
                               if (subject_.sampling)
                                 choices_.at(self) = choose(*run, result, *subject_.sampling);
                               if (!subject_.sampling) result = call();
                             });
                             run->verify();
                           });
                           return result;
                         });
    results_.at(self) =
        run->deliver(forward(engine, card, workload_.task, take_batch(*run, inputs_.at(self))));
  }

  void time_runs(Meter& meter, Device& queue, const std::function<void()>& work) {
    const int self = meter.peers().self();
    queue.wait();
    for (Run& run : runs_) {
      barrier_.arrive_and_wait();
      meter.restart(Metering::operators);
      {
        const Meter::Operation operation(&meter, "subject");
        work();
        queue.wait();
      }
      run.parties.at(self) = meter.take().operators.at("subject");
      run.chains.at(self) = meter.peers().traffic().rounds;
      barrier_.arrive_and_wait();
      if (self == 0) run.seconds = run_seconds_;
    }
  }

  /// Times the stretch between two meetings, whichever thread wakes first.
  struct Lap {
    Trial* trial;
    Stopwatch stopwatch;
    void operator()() noexcept { trial->run_seconds_ = std::exchange(stopwatch, {}).seconds(); }
  };

  const Subject& subject_;
  const OpBenchOptions& options_;
  const std::shared_ptr<const Model> model_;
  Workload workload_;
  std::array<BatchShare, kParties> inputs_;
  std::array<std::vector<TensorShare>, kParties> shares_;

  double run_seconds_ = 0;
  std::barrier<Lap> barrier_{kParties, Lap{this}};
  std::vector<Run> runs_;  ///< The first warms up.
  std::array<ResultShare, kParties> results_;
  std::array<ResultShare, kParties> choices_;
};

}  // namespace

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const Subject& subject : list_subjects({.vocabulary = kSmall})) names.push_back(subject.name);
  return names;
}

void bench_ops(const std::vector<std::string>& names, const OpBenchOptions& options, const Device& device,
               const std::function<void(const OpReport&)>& report) {
  const OpShape& shape = options.shape;
  check_config({.vocabulary = shape.vocabulary,
                .max_tokens = shape.tokens,
                .width = shape.width,
                .layers = 1,
                .heads = 1,
                .hidden_width = shape.hidden_width});
  std::vector<Subject> known = list_subjects(shape);
  std::vector<const Subject*> chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name, &Subject::name);
    if (found == known.end()) {
      fail(ErrorKind::bad_input, "unknown operation \"", printable(name, 40), "\". Choose among ",
           join(op_names(), ", "), ".");
    }
    complete(*found, shape.records);
    chosen.push_back(&*found);
  }

  const std::unique_ptr<Shaper> shaper = options.link ? std::make_unique<Shaper>(*options.link) : nullptr;
  Transport transport({}, shaper.get());
  if (shaper) shaper->start_shaping();
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    Trial trial(*chosen[index], options);
    run_together(kParties, [&](std::size_t party) {
      rpc::MeshChannel channel(transport.mesh(party), concat("op-", index));
      trial.take_part(static_cast<int>(party), channel, device);
    });
    report(trial.report());
  }
}

}  // namespace tercet
