#include <algorithm>
#include <climits>
#include <map>

#include "client/command/commands.h"
#include "client/command/csv.h"
#include "client/command/interrupt.h"
#include "client/command/json.h"
#include "client/command/source.h"
#include "client/command/text.h"
#include "client/command/turn_reader.h"
#include "client/command/where.h"
#include "client/cost.h"
#include "client/model_state.h"
#include "client/prompt.h"
#include "client/reply.h"
#include "core/error.h"

namespace tercet {
namespace {

constexpr int kChatTokens = 256;

Json to_json(const sdk::Generation& reply) {
  return {{"text", reply.text},
          {"ids", reply.ids},
          {"finish_reason", finish_name(reply.finish_reason)},
          {"prompt_tokens", reply.prompt_tokens}};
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
    command.count("--pad-to N", options.pad_to, "Pad every prompt to N tokens, to hide its length");
    command.flag("--json", json, "Print one JSON object a reply, when it is complete");
  }

  void settle_options() {
    options.max_tokens = max_tokens_.value_or(options.max_tokens);
    options.top_k = static_cast<int>(std::min<std::uint64_t>(top_k_.value_or(0), INT_MAX));
    if (options.temperature == 0 && options.top_k > 1) {
      terminal.say("warning", "--top-k has no effect without --temperature");
    }
  }

  /// Ctrl-C is caught from the first token on. Before that it ends the program at once, and local parties
  /// notice that by themselves.
  void stop_if_interrupted() {
    if (!interrupt) interrupt.emplace();
    if (interrupt->happened()) throw Interrupted();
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
  std::optional<Interrupt> interrupt;
  std::size_t tokens = 0;

 private:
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
  }

  void run() {
    settle_options();
    if (json && csv_) fail(ErrorKind::bad_input, "give --json or --csv, not both");
    const sdk::Client client = where.connect(terminal);
    input_ = source_.read_records(terminal);
    const sdk::Model model = client.open(model_name);
    if (source_.skip_bad_rows) skip_bad(model);
    options.on_token = [&](const sdk::Piece& piece) {
      stop_if_interrupted();
      if (!json && !csv_) stream(piece.index, piece.text);
      return true;
    };
    const auto finish = [&](std::size_t index, const sdk::Generation& reply) { end(index, reply); };
    say_cost(model.generate_each(input_.records, finish, options));
    interrupt.reset();
    input_.report_skipped();
  }

 private:
  void skip_bad(const sdk::Model& model) {
    const ModelCard& card = sdk::Internals::of(model).card();
    check_generation(card, options);
    input_.skip_bad(
        [&](const sdk::Record& record) { prompt_to_continue(card, model.tokenize(record.text), options); },
        terminal);
  }

  /// Shows the text of the earliest unfinished reply, and keeps that of later ones.
  void stream(std::size_t index, const std::string& text) {
    if (index != showing_) {
      later_[index] += text;
    } else if (input_.records.size() == 1) {
      terminal.prose(text);
    } else {
      terminal.result(printable(text));  // A line for each prompt.
    }
  }

  void end(std::size_t index, const sdk::Generation& reply) {
    tokens += reply.ids.size();
    if (json) {
      Json object = to_json(reply);
      object["row"] = input_.rows[index];
      return terminal.result(json_line(object));
    }
    if (csv_) {
      return terminal.result(concat(index == 0 ? "row,finish_reason,prompt,text\n" : "",
                                    csv_line({concat(input_.rows[index]), finish_name(reply.finish_reason),
                                              csv_text(input_.records[index].text), csv_text(reply.text)})));
    }
    terminal.result("\n");
    if (const auto kept = later_.extract(++showing_)) stream(showing_, kept.mapped());
  }

  Source source_;
  bool csv_ = false;
  NumberedRecords input_;
  std::size_t showing_ = 0;
  std::map<std::size_t, std::string> later_;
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
    declare_reply(command);
  }

  void run() {
    settle_options();
    if (thinking_) options.enable_thinking = thinking_ == "on";
    std::vector<sdk::Message> history;
    if (system_) history.push_back({"system", *system_});
    sdk::Chat chat = where.connect(terminal).open(model_name).chat(history);

    TurnReader turns(terminal);
    if (turns.is_interactive()) terminal.say("note", "Ctrl-C ends a reply, and Ctrl-D ends the chat");
    options.on_token = [&](const sdk::Piece& piece) {
      if (!turns.is_interactive()) stop_if_interrupted();
      if (!json) terminal.prose(piece.text);
      return !(interrupt && interrupt->happened());
    };
    while (const std::optional<std::string> turn = turns.next()) {
      if (turns.is_interactive()) interrupt.emplace();
      try {
        answer(chat, *turn);
      } catch (const Error& error) {
        // A turn that is too long, or parties that are away, should not cost someone the conversation so far.
        const bool may_pass = error.kind() == ErrorKind::bad_input || error.kind() == ErrorKind::unavailable;
        if (!turns.is_interactive() || !may_pass || cost_.requests == 0) throw;
        terminal.say("error", error.what());
      }
      if (!turns.is_interactive()) stop_if_interrupted();
      interrupt.reset();
    }
    say_cost(cost_);
  }

 private:
  void answer(sdk::Chat& chat, const std::string& turn) {
    const sdk::Generation reply = chat.reply(turn, options);
    terminal.result(json ? json_line(to_json(reply)) : "\n");
    add_cost(cost_, reply.cost);
    tokens += reply.ids.size();
    if (options.seed) ++*options.seed;  // Otherwise every reply would have the same draws.
  }

  std::optional<std::string> system_;
  std::optional<std::string> thinking_;
  sdk::Cost cost_;
};

struct Perplexity {
  std::string model;
  Where where;
  Source source;
  sdk::PerplexityOptions options;
  bool json = false;

  void declare(Command command) {
    command.required("--model M", model, kModelHelp);
    where.declare(command);
    source.declare_text(command);
    command.count("--context N", options.context,
                  "Tokens in each window (default: the model's context, at most 1024)");
    command.count("--windows N", options.windows, "Score only the first N windows");
    command.flag("--json", json, "Print a JSON object");
  }

  void run() const {
    Terminal terminal;
    const sdk::Client client = where.connect(terminal);
    const std::string text = source.read_text(terminal);
    const sdk::Perplexity result = client.open(model).perplexity(text, options);
    terminal.result(
        json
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
