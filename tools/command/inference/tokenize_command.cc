#include "client/checkpoint.h"
#include "client/model_state.h"
#include "core/digest.h"
#include "models/tokenizer/chat_template.h"
#include "tools/command/commands.h"
#include "tools/command/jobs/job.h"
#include "tools/command/jobs/source.h"
#include "tools/command/json.h"
#include "tools/command/text.h"
#include "tools/command/where.h"

namespace tercet {
namespace {

struct Tokenize {
  std::string model;
  std::optional<std::string> cluster;
  Source source;
  std::optional<std::string> chat;
  bool no_special = false;
  bool json = false;
  Terminal terminal;
  Job job{terminal};

  void declare(Command command) {
    command.required("--model M", model, kModelHelp);
    command.option("--cluster FILE", cluster, "Take the tokenizer from this cluster; the text stays here");
    source.declare_text(command);
    command.option("--chat FILE", chat, "Lay out a conversation in JSON by the model's chat template");
    command.flag("--no-special", no_special, "Neither add special tokens nor parse those in the text");
    command.flag("--json", json, "Print a JSON object");
    job.declare(command);
  }

  void run() {
    if (chat && (!source.texts.empty() || source.input || no_special))
      fail(ErrorKind::bad_input, "--chat cannot go with a text, --input or --no-special");
    if (chat) source.input = chat;
    job.settle(source, json);
    const NumberedRecords input = {.records = {source.read_text(terminal)}};
    if (cluster) {
      const sdk::Model remote = sdk::Client::connect(*cluster).open(model);
      const Pipeline& pipeline = sdk::Internals::of(remote);
      return print(input, pipeline.card().tokenizer_files, pipeline.tokenizer());
    }
    const TokenizerFiles files =
        read_tokenizer_files(find_checkpoint(model, Reporter(terminal.callbacks()), Fetch::tokenizer));
    print(input, files, Tokenizer(files));
  }

  void print(const NumberedRecords& input, const TokenizerFiles& files, const Tokenizer& tokenizer) {
    job.begin_one(input, [&] { return std::vector{to_hex(Sha256().add(Json(files).dump()).finish())}; });
    job.write_one(result(input.records.front().text, files, tokenizer));
  }

  [[nodiscard]] std::string result(const std::string& text, const TokenizerFiles& files,
                                   const Tokenizer& tokenizer) const {
    if (!chat) {
      const std::vector<std::int32_t> ids = sdk::token_ids(tokenizer, text, {.special = !no_special});
      return job.is_json() ? json_line({{"ids", ids}}) : number_line(ids);
    }
    const auto conversation = Conversation::parse(text, chat == "-" ? "standard input" : *chat);
    const ChatPrompt prompt = ChatTemplate(files, tokenizer, conversation.has_tools()).lay_out(conversation);
    return job.is_json()
               ? json_line({{"text", prompt.text}, {"ids", prompt.ids}, {"counted", prompt.counted}})
               : number_line(prompt.ids);
  }
};

}  // namespace

void add_tokenize_command(Command tercet) {
  tercet.add<Tokenize>("tokenize", "Print the token ids of one text or conversation",
                       "tercet tokenize --model google-bert/bert-base-uncased \"Hello, world\"");
}

}  // namespace tercet
