#include "tools/command/inference/verify_command.h"

#include <utility>

#include "client/checks.h"
#include "client/cost.h"
#include "client/encode/comparison.h"
#include "client/generate/prompt.h"
#include "client/model_state.h"
#include "core/error.h"
#include "tools/command/jobs/job.h"
#include "tools/command/json.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr std::size_t kListedRows = 10;

Task main_task(const ModelCard& card) {
  for (const Task task : {Task::classify, Task::tag, Task::embed}) {
    if (card.offers(task)) return task;
  }
  return Task::score;
}

std::size_t row_width(const ModelCard& card, Task task) {
  return task == Task::score ? card.config.vocabulary : card.outputs_per_record(task, 1);
}

class Verify {
 public:
  void declare(Command command) {
    command.required("M", checkpoint_, "A Hugging Face id, a folder or a .gguf file");
    source_.declare_records(command);
    source_.declare_pairs(command);
    command.choice("--task", task_name_, {"classify", "tag", "embed", "score"},
                   "What to compare (default: the first of these that the model offers)");
    command.flag("--truncate", options_.truncate, "Cut texts that are too long, instead of stopping");
    command.flag("--chunk", options_.chunk, "Run texts that are too long in overlapping windows");
    command.number("--tolerance E", tolerance_, "Exit 1 if the worst error is above this");
    where_.declare(command);
    command.option("--name NAME", name_, "With --cluster: the name that M was shared under");
    command.flag("--json", json_, "Print a JSON object");
    job_.declare(command);
  }

  void run() {
    if (where_.clusters.empty() == name_.has_value())
      fail(ErrorKind::bad_input,
           "--cluster FILE and --name NAME go together. Without them, local parties run M.");
    if (where_.clusters.empty() && !where_.clear) where_.local = true;
    const sdk::Device float_device = where_.chosen_device();
    // Where the other side has no use for --device, it is the float engine's alone.
    if (!where_.clusters.empty() || where_.clear == "fixed")
      explain_float_device(std::exchange(where_.device, {}), terminal_);
    job_.settle(source_, json_);
    const sdk::Client client = where_.connect(terminal_);
    input_ = source_.read_records(terminal_);
    const sdk::Model reference = sdk::Client::clear_on(float_device, terminal_.callbacks()).open(checkpoint_);
    const sdk::Model secure = client.open(name_.value_or(checkpoint_));

    const ModelCard& card = sdk::Internals::of(secure).card();
    const ModelCard& own = sdk::Internals::of(reference).card();
    task_ = task_name_ ? parse_task(*task_name_) : main_task(card);
    require_task(card, task_);
    require_task(own, task_);
    if (card.tokenizer_files != own.tokenizer_files || row_width(card, task_) != row_width(own, task_))
      fail(ErrorKind::bad_input, "model \"", name_.value_or(""), "\" was not shared from ", checkpoint_);

    job_.begin_one(input_, [&] {
      std::vector<std::string> both = Job::of(secure)();
      const std::string checkpoint = Job::of(reference)().front();
      for (std::string& each : both) each += '+' + checkpoint;
      return both;
    });
    job_.outwait_outages(where_, client);
    Comparison comparison(task_, row_width(card, task_));
    task_ == Task::score ? compare_decoders(secure, reference, comparison)
                         : compare_encoders(secure, reference, comparison);
    job_.write_one(job_.is_json() ? to_json(comparison) : to_table(comparison));
    if (tolerance_ && comparison.worst_error() > *tolerance_) {
      fail(ErrorKind::internal, "the worst error, ", comparison.worst_error(),
           ", is above the --tolerance of ", *tolerance_);
    }
  }

 private:
  void compare_encoders(const sdk::Model& secure, const sdk::Model& reference, Comparison& comparison) {
    const auto run = [&](const sdk::Model& model, const sdk::Sink<std::vector<float>>& sink) {
      const Pipeline& pipeline = sdk::Internals::of(model);
      return pipeline.run(task_, input_.records, options_, [&](std::size_t index, auto tokens, auto outputs) {
        outputs.resize(pipeline.card().outputs_per_record(task_, static_cast<int>(tokens.size())));
        sink(index, std::move(outputs));
      });
    };
    std::vector<std::vector<float>> wanted;
    float_seconds_ =
        run(reference, [&](std::size_t, auto outputs) { wanted.push_back(std::move(outputs)); }).seconds;
    cost_ = run(secure, [&](std::size_t index, const auto& outputs) {
      comparison.add(index, outputs, wanted[index]);
    });
  }

  void compare_decoders(const sdk::Model& secure, const sdk::Model& reference, Comparison& comparison) {
    refuse_pairs(input_.records, "a decoder");
    if (options_.truncate || options_.chunk)
      fail(ErrorKind::bad_input, "--truncate and --chunk are for encoders");
    const ModelCard& card = sdk::Internals::of(secure).card();
    for (std::size_t index = 0; index < input_.records.size(); ++index) {
      try {
        prompt_to_score(card, secure.tokenize(input_.records[index].text), card.config.max_tokens);
      } catch (const Error& error) {
        fail(error, record_name(input_.records, index), ": ", error.what());
      }
    }
    for (std::size_t index = 0; index < input_.records.size(); ++index) {
      const sdk::Results<sdk::Prediction> wanted = reference.logits(input_.records[index].text);
      const sdk::Results<sdk::Prediction> got = secure.logits(input_.records[index].text);
      for (std::size_t token = 0; token < got.records.size(); ++token)
        comparison.add(index, got.records[token].logits, wanted.records.at(token).logits);
      float_seconds_ += wanted.cost.seconds;
      add_cost(cost_, got.cost);
    }
  }

  [[nodiscard]] std::string to_json(const Comparison& comparison) const {
    Json object = {{"task", task_name(task_)},
                   {"records", input_.records.size()},
                   {"agreement", share_agreed(comparison)},
                   {"agreed", comparison.agreed()},
                   {"compared", comparison.compared()},
                   {"differing_rows", Json::array()},
                   {"worst_error", comparison.worst_error()},
                   {"worst_row", input_.rows[comparison.worst_record()]},
                   {"mean_error", comparison.mean_error()},
                   {"seconds", cost_.seconds},
                   {"bytes", cost_.bytes},
                   {"online_bytes", cost_.online_bytes},
                   {"rounds", cost_.rounds},
                   {"float_seconds", float_seconds_}};
    if (!where_.clusters.empty() && lacks_traffic(cost_))
      object["bytes"] = object["online_bytes"] = object["rounds"] = nullptr;
    for (const std::size_t index : comparison.differing_records())
      object["differing_rows"].push_back(input_.rows[index]);
    if (!input_.ids.empty()) {
      object["worst_id"] = input_.ids[comparison.worst_record()];
      object["differing_ids"] = Json::array();
      for (const std::size_t index : comparison.differing_records())
        object["differing_ids"].push_back(input_.ids[index]);
    }
    if (const std::optional<double> cosine = comparison.least_cosine()) object["least_cosine"] = *cosine;
    return json_line(object);
  }

  [[nodiscard]] std::string to_table(const Comparison& comparison) const {
    std::vector<std::vector<std::string>> table = {
        {"task", concat(task_name(task_), ", on ", counted(input_.records.size(), "record"))},
        {"agreement", concat(decimal(100 * share_agreed(comparison), 2), "%: ", comparison.agreed(), " of ",
                             comparison.compared(), ' ', comparison.unit())},
        {"worst error",
         concat(decimal(comparison.worst_error(), 6), ", in row ", row_and_id(comparison.worst_record()))},
        {"mean error", decimal(comparison.mean_error(), 6)}};
    if (const std::optional<double> cosine = comparison.least_cosine())
      table.push_back(
          {"least cosine", concat(decimal(*cosine, 6), "; two agree from ", Comparison::kSameCosine)});
    std::vector<std::string> rows;
    for (const std::size_t index : comparison.differing_records()) {
      if (rows.size() <= kListedRows) rows.push_back(rows.size() < kListedRows ? row_and_id(index) : "...");
    }
    if (!rows.empty()) table.push_back({"rows that differ", join(rows, ", ")});
    table.push_back({"cost", describe_cost(cost_)});
    table.push_back({"in float", describe_cost({.seconds = float_seconds_})});
    return format_table(table);
  }

  [[nodiscard]] std::string row_and_id(std::size_t index) const {
    return concat(input_.rows[index], input_.ids.empty() ? "" : " (" + input_.ids[index] + ')');
  }

  static double share_agreed(const Comparison& comparison) {
    if (comparison.compared() == 0) return 1;
    return static_cast<double>(comparison.agreed()) / static_cast<double>(comparison.compared());
  }

  std::string checkpoint_;
  Source source_;
  std::optional<std::string> task_name_;
  sdk::RunOptions options_;
  std::optional<double> tolerance_;
  Where where_;
  std::optional<std::string> name_;
  bool json_ = false;

  Terminal terminal_;
  Job job_{terminal_};
  NumberedRecords input_;
  Task task_ = Task::embed;
  sdk::Cost cost_;
  double float_seconds_ = 0;
};

}  // namespace

void add_verify_command(Command model) {
  model.add<Verify>("verify", "Compare secure results with float ones on your own text, before you deploy",
                    "tercet model verify dslim/bert-base-NER --input notes.csv");
}

}  // namespace tercet
