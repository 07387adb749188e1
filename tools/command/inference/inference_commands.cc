#include <algorithm>
#include <iomanip>

#include "client/encode/rerank.h"
#include "client/model_state.h"
#include "client/privacy/noised.h"
#include "client/privacy/privacy_terms.h"
#include "core/error.h"
#include "tools/command/commands.h"
#include "tools/command/csv.h"
#include "tools/command/jobs/record_results.h"
#include "tools/command/privacy/noise_flags.h"
#include "tools/command/privacy/privacy_output.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr std::size_t kEchoedCharacters = 80;

std::string echo(const sdk::Record& record) {
  return printable(record.text, kEchoedCharacters) +
         (record.pair ? " | " + printable(*record.pair, kEchoedCharacters) : "");
}

std::string padded(const std::string& text, std::size_t width) {
  return concat(std::left, std::setw(static_cast<int>(width)), printable(text), "  ");
}

std::size_t widest_label(const sdk::Model& model) {
  std::size_t width = 0;
  for (const std::string& label : model.info().labels) width = std::max(width, label.size());
  return width;
}

/// What the commands that run a model have in common.
class Inference {
 public:
  virtual ~Inference() = default;

  void declare(Command command) {
    command.required("--model M", model_name_, kModelHelp);
    where_.declare(command);
    source.declare_records(command);
    declare_own(command);
    command.flag("--truncate", options.truncate, "Cut texts that are too long, instead of stopping");
    command.flag("--chunk", options.chunk, "Run texts that are too long in overlapping windows");
    source.declare_skipping(command);
    command.count("--pad-to N", options.pad_to, "Pad every record to N tokens, to hide all lengths");
    command.count("--batch-tokens N", batch_tokens_, "The most padded tokens in one request (default: 1024)");
    command.flag("--json", json_, "Print one JSON object a record");
    command.flag("--csv", csv_, "Print a table for a spreadsheet, with each record's row number");
    job.declare(command);
  }

  void run() {
    options.batch_tokens = batch_tokens_.value_or(options.batch_tokens);
    options.in_order = false;
    job.settle(source, json_, csv_);
    noise = noise_flags.read();
    if (noise && where_.clear) {
      fail(ErrorKind::bad_input,
           "noise is added by parties, and --clear has none. Use --local or --cluster FILE.");
    }
    const sdk::Client client = where_.connect(terminal);
    input = source.read_records(terminal);
    const sdk::Model model = client.open(model_name_);
    if (source.skip_bad_rows) skip_bad(sdk::Internals::of(model));
    job.begin(input, Job::of(model));
    job.outwait_outages(where_, client);
    sdk::Cost cost;
    job.run([&] { cost = infer(model, job.records_left()); });
    terminal.say("cost", concat(describe_cost(cost), ", for ", counted(job.left().size(), "record"), " in ",
                                counted(cost.requests, "request")));
    input.report_skipped();
  }

 protected:
  virtual sdk::Record as_sent(const sdk::Record& record) const { return record; }
  virtual void declare_own(Command /*command*/) {}
  virtual sdk::Cost infer(const sdk::Model& model, const std::vector<sdk::Record>& records) = 0;

  void declare_prompt(Command command) {
    command.option("--prompt-name NAME", options.prompt_name,
                   "Put this prompt of a sentence model before each text");
  }

  /// Runs the job with noise, and shows results that have their values under `field` in JSON, and are
  /// otherwise what `line` makes of them.
  sdk::Cost infer_noised(const sdk::Model& model, Task task, const std::string& field,
                         const std::function<std::string(std::size_t, const sdk::Noised&)>& line) {
    const auto show = results.sink<sdk::Noised>([&](std::size_t index, const sdk::Noised& result) {
      if (job.is_json()) return json_line(result, field, input.rows[index], results.id(index));
      if (index == job.left().front()) terminal.say("privacy", "each record has " + describe(result.privacy));
      return line(index, result);
    });
    return sdk::resume_noised(model, task, input.records, job.left(), job.written(), *noise, show, options);
  }

  Terminal terminal;
  Source source;
  RecordResults results{terminal};
  NumberedRecords& input = results.input;
  Job& job = results.job;
  sdk::RunOptions options;
  NoiseFlags noise_flags;
  std::optional<sdk::Noise> noise;

 private:
  void skip_bad(const Pipeline& model) {
    sdk::RunOptions sent = options;
    if (noise && !sent.pad_to) sent.pad_to = default_fixed_length(model.card());
    const RecordEncoder encoder = model.encoder(sent);
    input.skip_bad(
        [&](std::size_t index) { static_cast<void>(encoder.encode(as_sent(input.records[index]))); },
        terminal);
  }

  bool json_ = false;
  bool csv_ = false;
  std::string model_name_;
  Where where_;
  std::optional<int> batch_tokens_;
};

class Classify final : public Inference {
  void declare_own(Command command) override {
    source.declare_pairs(command);
    declare_prompt(command);
    noise_flags.declare(command, /*has_labels=*/true);
  }

  sdk::Cost infer(const sdk::Model& model, const std::vector<sdk::Record>& records) override {
    const std::size_t width = widest_label(model);
    const auto line = [&](std::size_t index, const std::string& label, std::optional<double> score) {
      if (job.is_csv()) {
        return results.to_csv(
            index, "label,score,text",
            {csv_text(label), score ? csv_number(*score) : "", csv_text(input.records[index].text)});
      }
      return concat(results.margin(index), padded(label, width), score ? decimal(*score, 4) + "  " : "",
                    echo(input.records[index]), '\n');
    };
    if (noise) {
      return infer_noised(model, Task::classify, "logits", [&](std::size_t index, const sdk::Noised& result) {
        return line(index, result.label, result.score);
      });
    }
    const auto show = [&](std::size_t index, const sdk::Classification& result) {
      if (!job.is_json()) return line(index, result.label, result.score);
      return results.to_json(index,
                             {{"label", result.label}, {"score", result.score}, {"logits", result.logits}});
    };
    return model.classify_each(records, results.sink<sdk::Classification>(show), options);
  }
};

class Embed final : public Inference {
  void declare_own(Command command) override {
    declare_prompt(command);
    noise_flags.declare(command, /*has_labels=*/false);
  }

  sdk::Cost infer(const sdk::Model& model, const std::vector<sdk::Record>& records) override {
    if (noise) {
      return infer_noised(model, Task::embed, "embedding", [&](std::size_t index, const sdk::Noised& result) {
        return line(index, result.values);
      });
    }
    const auto show = [&](std::size_t index, const sdk::Embedding& result) {
      return job.is_json() ? results.to_json(index, {{"embedding", result.values}})
                           : line(index, result.values);
    };
    return model.embed_each(records, results.sink<sdk::Embedding>(show), options);
  }

  template <class Number>
  std::string line(std::size_t index, const std::vector<Number>& values) {
    if (!job.is_csv()) return results.margin(index) + number_line(values);
    std::vector<std::string> names;
    std::vector<std::string> cells;
    for (const Number value : values) {
      names.push_back(concat('e', cells.size()));
      cells.push_back(csv_number(value));
    }
    return results.to_csv(index, join(names, ","), cells);
  }
};

class Tag final : public Inference {
  void declare_own(Command command) override {
    command.choice("--aggregation", aggregation_, {"simple", "first"},
                   "Label each word by its first token (first, the default), or each token by itself");
  }

  sdk::Cost infer(const sdk::Model& model, const std::vector<sdk::Record>& records) override {
    if (aggregation_ == "simple") options.aggregation = sdk::Aggregation::simple;
    const auto show = [&](std::size_t index, const sdk::Tagging& result) {
      if (job.is_json()) return results.to_json(index, {{"entities", to_json(result.entities)}});
      if (job.is_csv()) return to_csv(index, result.entities);
      return concat(results.margin(index), echo(input.records[index]), '\n', to_table(result.entities));
    };
    return model.tag_each(records, results.sink<sdk::Tagging>(show), options);
  }

  /// A record without entities has a line too, so that it is seen to have run.
  std::string to_csv(std::size_t index, const std::vector<sdk::Entity>& entities) {
    const std::string header = "label,score,start,end,text";
    if (entities.empty()) return results.to_csv(index, header, std::vector<std::string>(5));
    std::string lines;
    for (const sdk::Entity& entity : entities) {
      lines += results.to_csv(index, header,
                              {csv_text(entity.label), csv_number(entity.score), concat(entity.start),
                               concat(entity.end), csv_text(entity.text)});
    }
    return lines;
  }

  static Json to_json(const std::vector<sdk::Entity>& entities) {
    Json list = Json::array();
    for (const sdk::Entity& entity : entities) {
      list.push_back({{"label", entity.label},
                      {"score", entity.score},
                      {"start", entity.start},
                      {"end", entity.end},
                      {"text", entity.text}});
    }
    return list;
  }

  static std::string to_table(const std::vector<sdk::Entity>& entities) {
    if (entities.empty()) return "  (no entities)\n";
    std::vector<std::vector<std::string>> rows;
    rows.reserve(entities.size());
    for (const sdk::Entity& entity : entities) {
      rows.push_back(
          {"", entity.label, decimal(entity.score, 4), concat(entity.start, '-', entity.end), entity.text});
    }
    return format_table(rows);
  }

  std::optional<std::string> aggregation_;
};

class Rerank final : public Inference {
  void declare_own(Command command) override {
    command.required("--query TEXT", query_, "What the texts are scored against");
    declare_prompt(command);
  }

  sdk::Record as_sent(const sdk::Record& record) const override { return {query_, record.text}; }

  sdk::Cost infer(const sdk::Model& model, const std::vector<sdk::Record>& records) override {
    std::vector<sdk::Relevance> all(input.records.size());
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (const auto kept = job.kept(index))
        std::istringstream(*kept) >> all[index].score >> all[index].logit;
    }
    const auto keep = [&](std::size_t place, const sdk::Relevance& result) {
      const std::size_t index = job.left()[place];
      all[index] = result;
      job.write_for_now(index, line(index, result), to_keep(result));
    };
    const sdk::Cost cost = sdk::score_documents(sdk::Internals::of(model), query_, records, keep, options);
    sdk::rank(all);
    if (job.is_json() || job.is_csv()) {
      for (std::size_t index = 0; index < all.size(); ++index)
        job.write(index, line(index, all[index]), to_keep(all[index]));
    } else {
      terminal.result(to_table(all));
    }
    return cost;
  }

  static std::string to_keep(const sdk::Relevance& result) {
    return csv_number(result.score) + ' ' + csv_number(result.logit);
  }

  /// A result has no rank until all have their scores.
  std::string line(std::size_t index, const sdk::Relevance& result) {
    if (job.is_json()) {
      const Json rank = result.rank > 0 ? Json(result.rank) : Json();
      return results.to_json(
          index, {{"index", index}, {"score", result.score}, {"logit", result.logit}, {"rank", rank}});
    }
    if (!job.is_csv()) return format_table({cells(index, result)});
    return results.to_csv(index, "rank,score,text",
                          {result.rank > 0 ? concat(result.rank) : "", csv_number(result.score),
                           csv_text(input.records[index].text)});
  }

  [[nodiscard]] std::vector<std::string> cells(std::size_t index, const sdk::Relevance& result) const {
    return {result.rank > 0 ? concat(result.rank) : "-", decimal(result.score, 4),
            results.id(index).value_or(concat(input.rows[index])), echo(input.records[index])};
  }

  [[nodiscard]] std::string to_table(const std::vector<sdk::Relevance>& all) const {
    std::vector<std::vector<std::string>> table(all.size() + 1);
    table.front() = {"rank", "score", input.ids.empty() ? "row" : "id", "text"};
    for (std::size_t index = 0; index < all.size(); ++index)
      table[all[index].rank] = cells(index, all[index]);
    return format_table(table);
  }

  std::string query_;
};

}  // namespace

void add_inference_commands(Command tercet) {
  tercet.add<Classify>(
      "classify", "Label texts or pairs of texts",
      "tercet classify --local --model distilbert/distilbert-base-uncased-finetuned-sst-2-english "
      "\"A fine film\"");
  tercet.add<Embed>(
      "embed", "Turn texts into vectors",
      "tercet embed --local --model sentence-transformers/all-MiniLM-L6-v2 --input notes.csv --json");
  tercet.add<Tag>("tag", "Find names and other entities",
                  "tercet tag --local --model dslim/bert-base-NER \"Maria flew to Nairobi\"");
  tercet.add<Rerank>(
      "rerank", "Order texts by their relevance to a query",
      "tercet rerank --local --model cross-encoder/ms-marco-MiniLM-L6-v2 --query \"egg timing\" "
      "--input passages.txt");
}

}  // namespace tercet
