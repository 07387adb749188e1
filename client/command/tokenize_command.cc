#include "client/command/commands.h"
#include "client/command/json.h"
#include "client/command/source.h"
#include "client/command/text.h"
#include "client/command/where.h"

namespace tercet {
namespace {

struct Tokenize {
  std::string model;
  std::optional<std::string> cluster;
  Source source;
  bool no_special = false;
  bool json = false;

  void declare(Command command) {
    command.required("--model M", model, kModelHelp);
    command.option("--cluster FILE", cluster, "Take the tokenizer from this cluster; the text stays here");
    source.declare_text(command);
    command.flag("--no-special", no_special, "Neither add special tokens nor parse those in the text");
    command.flag("--json", json, "Print a JSON object");
  }

  void run() const {
    Terminal terminal;
    const std::string text = source.read_text(terminal);
    const sdk::TokenizeOptions options = {.special = !no_special};
    const std::vector<std::int32_t> ids =
        cluster ? sdk::Client::connect(*cluster).open(model).tokenize(text, options)
                : sdk::tokenize(model, text, options, terminal.callbacks());
    terminal.result(json ? json_line({{"ids", ids}}) : number_line(ids));
  }
};

}  // namespace

void add_tokenize_command(Command tercet) {
  tercet.add<Tokenize>("tokenize", "Print the token ids of one text",
                       "tercet tokenize --model google-bert/bert-base-uncased \"Hello, world\"");
}

}  // namespace tercet
