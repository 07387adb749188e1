#include "tools/gateway/gateway_command.h"

#include <algorithm>
#include <cstdlib>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "net/http/server.h"
#include "party/serve/process.h"
#include "tools/command/text.h"
#include "tools/command/where.h"
#include "tools/gateway/router.h"
#include "tools/input/columns.h"
#include "tools/input/decode.h"

namespace tercet::gateway {
namespace {

constexpr int kPort = 8080;
constexpr int kBodyBytes = 2 << 20;
constexpr int kConnections = 256;

class Gateway {
 public:
  void declare(Command command) {
    command.repeated("--model M", models_, concat(kModelHelp, ". Repeat it for several"));
    command.repeated("--alias NAME=M", aliases_,
                     "Serve M under this name too, such as one that an application sends");
    where_.declare(command);
    command.option("--host ADDRESS", host_,
                   "Where to listen (default: 127.0.0.1). Any but loopback needs an API key and TLS");
    command.number("--port P", port_, "The port, or 0 for any that is free (default: 8080)");
    command.option("--api-key-file FILE", key_file_,
                   "The key that callers must send. $TERCET_API_KEY also gives it");
    command.option("--api-key KEY", key_, "The same, where other users of this machine can see it");
    command.option("--tls-cert FILE", server_.certificate, "Serve HTTPS with this certificate chain, in PEM");
    command.option("--tls-key FILE", server_.key, "Its key");
    command.flag("--allow-plaintext", allows_plaintext_,
                 "Serve plain HTTP beyond loopback, where a proxy or the network encrypts it");
    command.repeated("--allow-host NAME", access_.hosts,
                     "Without an API key, also answer to this Host, such as a proxy's. May be repeated");
    command.count("--max-body-bytes N", body_bytes_, "The largest request (default: 2097152)");
    command.count("--max-connections N", connections_, "The most callers at once (default: 256)");
    command.count("--max-tokens N", max_tokens_,
                  "The longest chat reply, where a request names none (default: 256)");
    command.count("--pad-to N", defaults_.pad_to, "Pad every text to N tokens, to hide all lengths");
  }

  void run() {
    if (models_.empty()) fail(ErrorKind::bad_input, "--model is required. See `tercet gateway --help`.");
    forbid_core_dumps();
    allow_all_descriptors();
    access_.api_key = read_api_key();
    http::Server server(server_options());
    access_.hosts.push_back(server_.host);
    if (!server.is_loopback()) check_fit_for_network();
    server.listen();

    const sdk::Client client = where_.connect(terminal_);
    if (where_.clear) terminal_.say("warning", "--clear has no parties and no privacy");
    Models models(client, models_, aliases_, defaults_.pad_to);
    terminal_.hide_progress();
    defaults_.max_tokens = max_tokens_.value_or(defaults_.max_tokens);
    Router router(models, defaults_, access_,
                  [&](const std::string& text) { terminal_.say("warning", text); });
    server.run_until_signal(
        [&](http::Exchange& exchange) { router.handle(exchange); },
        [&] {
          terminal_.say("note", concat("serving ", join(models.names(), ", "), ". Ctrl-C stops it."));
          terminal_.result(concat(server.url(), "/v1\n"));
        });
  }

 private:
  void check_fit_for_network() const {
    if (access_.api_key.empty()) {
      fail(ErrorKind::bad_input, "whoever can reach ", server_.host,
           " could use the gateway, so that address needs an API key. Give --api-key-file FILE, or set "
           "TERCET_API_KEY.");
    }
    if (!server_.certificate && !allows_plaintext_) {
      fail(ErrorKind::bad_input, "texts, answers and the API key would cross the network to ", server_.host,
           " in the clear. Give --tls-cert and --tls-key, or --allow-plaintext if something else encrypts "
           "that path.");
    }
  }

  http::ServerOptions server_options() {
    if (port_ > 65535) fail(ErrorKind::bad_input, "--port must be from 0 to 65535");
    if (server_.certificate.has_value() != server_.key.has_value())
      fail(ErrorKind::bad_input, "--tls-cert and --tls-key go together");
    server_.host = host_.value_or("127.0.0.1");
    server_.port = static_cast<int>(port_.value_or(kPort));
    server_.max_body_bytes = body_bytes_.value_or(kBodyBytes);
    server_.max_connections = connections_.value_or(kConnections);
    return server_;
  }

  /// Empty if there is none.
  [[nodiscard]] std::string read_api_key() const {
    if (key_ && key_file_) fail(ErrorKind::bad_input, "give --api-key or --api-key-file, not both");
    const char* variable = std::getenv("TERCET_API_KEY");
    if (!key_ && !key_file_ && variable == nullptr) return {};
    const std::string given = key_file_ ? decode_text(read_file(*key_file_), *key_file_)
                              : key_    ? *key_
                                        : variable;
    const std::string_view key = trim(given);
    if (key.empty() || !std::ranges::all_of(key, [](char each) { return each > ' ' && each <= '~'; })) {
      fail(ErrorKind::bad_input, "the API key in ", key_file_.value_or(key_ ? "--api-key" : "TERCET_API_KEY"),
           " must be one word of ASCII. `openssl rand -hex 32` makes a good one.");
    }
    return std::string(key);
  }

  Terminal terminal_;
  std::vector<std::string> models_;
  std::vector<std::string> aliases_;
  Where where_;
  http::ServerOptions server_;
  Access access_;
  bool allows_plaintext_ = false;
  Defaults defaults_;
  std::optional<std::string> host_;
  std::optional<std::uint64_t> port_;
  std::optional<std::string> key_file_;
  std::optional<std::string> key_;
  std::optional<int> body_bytes_;
  std::optional<int> connections_;
  std::optional<int> max_tokens_;
};

}  // namespace

void add_gateway_command(Command tercet) {
  tercet.add<Gateway>("gateway",
                      "Serve OpenAI's API and that of text-embeddings-inference, on the client's side",
                      "tercet gateway --local --model HuggingFaceTB/SmolLM2-135M-Instruct --port 8080");
}

}  // namespace tercet::gateway
