#include "client/checkpoint.h"
#include "client/command/commands.h"
#include "client/command/json.h"
#include "client/command/source.h"
#include "client/command/text.h"
#include "client/command/where.h"
#include "client/model_state.h"
#include "models/tokenizer/chat_template.h"

namespace tercet {
namespace {

struct Tokenize {
  std::string model;
  std::optional<std::string> cluster;
  Source source;
  std::optional<std::string> chat;
  bool no_special = false;
  bool json = false;

  void declare(Command command) {
    command.required("--model M", model, kModelHelp);
    command.option("--cluster FILE", cluster, "Take the tokenizer from this cluster; the text stays here");
    source.declare_text(command);
    command.option("--chat FILE", chat, "Lay out a conversation in JSON by the model's chat template");
    command.flag("--no-special", no_special, "Neither add special tokens nor parse those in the text");
    command.flag("--json", json, "Print a JSON object");
  }

  void run() const {
    Terminal terminal;
    if (chat) return run_chat(terminal);
    const std::string text = source.read_text(terminal);
    const sdk::TokenizeOptions options = {.special = !no_special};
    const std::vector<std::int32_t> ids =
        cluster ? sdk::Client::connect(*cluster).open(model).tokenize(text, options)
                : sdk::tokenize(model, text, options, terminal.callbacks());
    terminal.result(json ? json_line({{"ids", ids}}) : number_line(ids));
  }

  void run_chat(Terminal& terminal) const {
    if (!source.texts.empty() || source.input || no_special)
      fail(ErrorKind::bad_input, "--chat cannot go with a text, --input or --no-special");
    Source file = source;
    file.input = chat;
    const auto conversation =
        Conversation::parse(file.read_text(terminal), chat == "-" ? "standard input" : *chat);
    const TokenizerFiles files =
        cluster
            ? sdk::Internals::of(sdk::Client::connect(*cluster).open(model)).card().tokenizer_files
            : read_tokenizer_files(find_checkpoint(model, Reporter(terminal.callbacks()), Fetch::tokenizer));
    const Tokenizer tokenizer(files);
    const ChatPrompt prompt = ChatTemplate(files, tokenizer, conversation.has_tools()).lay_out(conversation);
    terminal.result(json
                        ? json_line({{"text", prompt.text}, {"ids", prompt.ids}, {"counted", prompt.counted}})
                        : number_line(prompt.ids));
  }
};

}  // namespace

void add_tokenize_command(Command tercet) {
  tercet.add<Tokenize>("tokenize", "Print the token ids of one text or conversation",
                       "tercet tokenize --model google-bert/bert-base-uncased \"Hello, world\"");
}

}  // namespace tercet
