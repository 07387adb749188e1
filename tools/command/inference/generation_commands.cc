#include <algorithm>
#include <climits>
#include <functional>
#include <map>

#include "client/cost.h"
#include "client/generate/generate.h"
#include "client/generate/prompt.h"
#include "client/generate/reply.h"
#include "client/model_state.h"
#include "core/error.h"
#include "tools/command/commands.h"
#include "tools/command/csv.h"
#include "tools/command/inference/turn_reader.h"
#include "tools/command/jobs/record_results.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr int kChatTokens = 256;

Json to_json(const sdk::Generation& reply, const Where& where) {
  Json cost = {{"bytes", reply.cost.bytes}, {"rounds", reply.cost.rounds}, {"steps", reply.cost.steps}};
  if (!where.clusters.empty() && lacks_traffic(reply.cost)) cost["bytes"] = cost["rounds"] = nullptr;
  return {{"text", reply.text},
          {"ids", reply.ids},
          {"finish_reason", finish_name(reply.finish_reason)},
          {"prompt_tokens", reply.prompt_tokens},
          {"cost", std::move(cost)}};
}

/// What `generate` and `chat` have in common.
class Replies {
 protected:
  void declare_model(Command command) {
    command.required("--model M", model_name, kModelHelp);
    where.declare(command);
  }

  void declare_reply(Command command) {
    command.count("--max-tokens N", max_tokens_,
                  concat("The most tokens in a reply (default: ", options.max_tokens, ")"));
    command.number("--temperature T", options.temperature,
                   "Sample at this temperature (default: 0, the likeliest token)");
    command.number("--top-k K", top_k_, "Sample among the K likeliest tokens, up to 512 (default: 0, all)");
    command.number("--seed S", options.seed, "Repeat the draws of sampling. No party sees the seed");
    command.repeated("--stop TEXT", options.stop, "End a reply before this text. May be given several times");
    command.count("--pad-to N", options.pad_to,
                  "Pad every prompt to N tokens, and every reply to --max-tokens, to hide their lengths");
    command.option(
        "--draft MODEL|lookup", draft_,
        "Propose several tokens for each step, from a small model that runs here or from the text so far");
    command.count("--draft-tokens N", options.draft_tokens,
                  "How many, up to 8 (default: as suits the parties' link)");
    command.flag("--json", json, "Print one JSON object a reply, when it is complete");
  }

  void settle_options() {
    options.max_tokens = max_tokens_.value_or(options.max_tokens);
    if (draft_ == "") fail(ErrorKind::bad_input, "--draft needs a model, or the word lookup");
    options.draft = draft_.value_or("");
    options.top_k = static_cast<int>(std::min<std::uint64_t>(top_k_.value_or(0), INT_MAX));
    if (options.temperature == 0 && options.top_k > 1) {
      terminal.say("warning", "--top-k has no effect without --temperature");
    }
  }

  void say_cost(const sdk::Cost& cost) {
    terminal.say("cost", concat(describe_cost(cost), ", for ", counted(tokens, "token"), " in ",
                                counted(cost.requests, "request")));
  }

  Terminal terminal;
  std::string model_name;
  Where where;
  sdk::GenerateOptions options;
  bool json = false;
  std::size_t tokens = 0;

 private:
  std::optional<std::string> draft_;
  std::optional<int> max_tokens_;
  std::optional<std::uint64_t> top_k_;
};

class Generate : Replies {
 public:
  void declare(Command command) {
    declare_model(command);
    source_.declare_records(command);
    source_.declare_skipping(command);
    declare_reply(command);
    command.flag("--csv", csv_, "Print a table for a spreadsheet, with each prompt's row number");
    job_.declare(command);
  }

  void run() {
    settle_options();
    job_.settle(source_, json, csv_);
    const sdk::Client client = where.connect(terminal);
    input_ = source_.read_records(terminal);
    const sdk::Model model = client.open(model_name);
    const Pipeline& pipeline = sdk::Internals::of(model);
    if (source_.skip_bad_rows) skip_bad(pipeline);
    job_.begin(input_, Job::of(model));
    job_.outwait_outages(where, client);
    options.on_token = [&](const sdk::Piece& piece) {
      job_.turn();  // From here on Ctrl-C waits for the bucket's edge.
      if (!job_.is_json() && !job_.is_csv()) stream(piece.index, piece.text);
      return true;
    };
    const auto sink = results_.sink<sdk::Generation>(std::bind_front(&Generate::end, this));
    sdk::Cost cost;
    job_.run([&] {
      cost = sdk::generate_unordered(pipeline, job_.records_left(), sink, options, /*awaits_padding=*/true);
    });
    say_cost(cost);
    input_.report_skipped();
  }

 private:
  void skip_bad(const Pipeline& model) {
    check_generation(model.card(), options);
    input_.skip_bad([&](std::size_t index) { sdk::to_prompt(model, input_.records[index].text, options); },
                    terminal);
  }

  std::string& unshown(std::size_t index) {
    return unshown_.try_emplace(index, results_.margin(index)).first->second;
  }

  /// Shows the text of the earliest unfinished reply, and keeps that of later ones.
  void stream(std::size_t index, const std::string& text) {
    const bool is_alone = input_.records.size() == 1 && input_.ids.empty();
    unshown(index) += is_alone ? text : printable(text);  // A line for each prompt.
    if (index == job_.turn()) terminal.prose(std::exchange(unshown(index), ""));
  }

  std::string end(std::size_t index, const sdk::Generation& reply) {
    tokens += reply.ids.size();
    if (job_.is_json()) return results_.to_json(index, to_json(reply, where));
    if (job_.is_csv()) {
      return results_.to_csv(
          index, "finish_reason,prompt,text",
          {finish_name(reply.finish_reason), csv_text(input_.records[index].text), csv_text(reply.text)});
    }
    std::string rest = unshown(index) + '\n';
    unshown_.erase(index);
    return rest;
  }

  Source source_;
  bool csv_ = false;
  RecordResults results_{terminal};
  NumberedRecords& input_ = results_.input;
  Job& job_ = results_.job;
  std::map<std::size_t, std::string> unshown_;
};

class Chat : Replies {
 public:
  void declare(Command command) {
    options.max_tokens = kChatTokens;
    declare_model(command);
    command.option("--system TEXT", system_, "Instructions that stand before the conversation");
    command.choice(
        "--thinking", thinking_, {"on", "off"},
        "Whether a model that can reason before it answers should (default: as its template says)");
    command.option("--encoding NAME", encoding_, kEncodingHelp);
    command.flag("--no-cache", no_cache_,
                 "Have the parties keep nothing between turns, and read the whole chat again");
    declare_reply(command);
  }

  void run() {
    settle_options();
    options.cache = !no_cache_;
    if (thinking_) options.enable_thinking = thinking_ == "on";
    std::vector<sdk::Message> history;
    if (system_) history.push_back({"system", *system_});
    sdk::Chat chat = where.connect(terminal).open(model_name).chat(history);

    TurnReader turns(terminal, encoding_.value_or(""));
    if (turns.is_interactive()) terminal.say("note", "Ctrl-C ends a reply, and Ctrl-D ends the chat");
    options.on_token = [&](const sdk::Piece& piece) {
      if (!turns.is_interactive()) stop_if_interrupted();
      if (!json) terminal.prose(piece.text);
      return !(interrupt_ && interrupt_->happened());
    };
    while (const std::optional<std::string> turn = turns.next()) {
      try {
        if (turns.is_interactive()) interrupt_.emplace();
        answer(chat, *turn);
        count_padding();  // While Ctrl-C is still caught, or it would show that the text has ended.
      } catch (const Error& error) {
        // A turn that is too long, or parties that are away, should not cost someone the conversation so far.
        const bool may_pass = error.kind() == ErrorKind::bad_input || error.kind() == ErrorKind::unavailable;
        if (!turns.is_interactive() || !may_pass || cost_.requests == 0) throw;
        terminal.say("error", error.what());
      }
      if (!turns.is_interactive()) stop_if_interrupted();
      interrupt_.reset();
    }
    count_padding();
    say_cost(cost_);
  }

 private:
  /// Ctrl-C is caught from the first token on. Before that it ends the program at once, and local parties
  /// notice that by themselves.
  void stop_if_interrupted() {
    if (!interrupt_) interrupt_.emplace();
    if (interrupt_->happened()) throw Interrupted();
  }

  void count_padding() {
    const Stopwatch stopwatch;
    add_padding(cost_);
    cost_.seconds += stopwatch.seconds();
  }

  void answer(sdk::Chat& chat, const std::string& turn) {
    const sdk::Generation reply = chat.reply(turn, options);
    terminal.result(json ? json_line(to_json(reply, where)) : "\n");
    add_cost(cost_, reply.cost);
    tokens += reply.ids.size();
    if (options.seed) ++*options.seed;  // Otherwise every reply would have the same draws.
  }

  std::optional<std::string> system_;
  std::optional<std::string> thinking_;
  std::optional<std::string> encoding_;
  bool no_cache_ = false;
  std::optional<Interrupt> interrupt_;
  sdk::Cost cost_;
};

struct Perplexity {
  std::string model;
  Where where;
  Source source;
  sdk::PerplexityOptions options;
  bool json = false;
  Terminal terminal;
  Job job{terminal};

  void declare(Command command) {
    command.required("--model M", model, kModelHelp);
    where.declare(command);
    source.declare_text(command);
    command.count("--context N", options.context,
                  "Tokens in each window (default: the model's context, at most 1024)");
    command.count("--windows N", options.windows, "Score only the first N windows");
    command.flag("--json", json, "Print a JSON object");
    job.declare(command);
  }

  void run() {
    job.settle(source, json);
    const sdk::Client client = where.connect(terminal);
    const std::string text = source.read_text(terminal);
    const sdk::Model opened = client.open(model);
    job.begin_one({.records = {text}}, Job::of(opened));
    if (job.left().empty()) return terminal.say("note", "the file of --output has the result already");
    job.outwait_outages(where, client);
    const sdk::Perplexity result = opened.perplexity(text, options);
    job.write_one(
        job.is_json()
            ? json_line(
                  {{"perplexity", result.perplexity}, {"tokens", result.tokens}, {"windows", result.windows}})
            : concat("perplexity ", decimal(result.perplexity, 4), " over ", counted(result.tokens, "token"),
                     " in ", counted(result.windows, "window"), '\n'));
    terminal.say("cost", describe_cost(result.cost));
  }
};

}  // namespace

void add_generation_commands(Command tercet) {
  tercet.add<Generate>(
      "generate", "Continue a prompt",
      "tercet generate --local --model openai-community/gpt2 --max-tokens 20 \"The old lighthouse\"");
  tercet.add<Chat>("chat", "Talk with a model, one line of standard input a turn",
                   "tercet chat --local --model HuggingFaceTB/SmolLM2-135M-Instruct");
  tercet.add<Perplexity>(
      "perplexity", "Measure how well a model predicts a text",
      "tercet perplexity --local --model openai-community/gpt2 --input book.txt --context 128 --windows 2");
}

}  // namespace tercet
