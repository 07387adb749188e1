#include "client/command/where.h"

#include "core/error.h"

namespace tercet {

void check_protocol(const std::string& name) {
  if (name == "masked") return;
  if (name == "replicated" || name == "aby3" || name == "bgw") {
    fail(ErrorKind::bad_input, "the protocol ", name, " is not in this version of Tercet. Use masked.");
  }
  fail(ErrorKind::bad_input, "unknown protocol \"", name, "\". Use masked.");
}

void Where::declare_parties(Command command) {
  command.flag("--local", local, "Start three parties on this machine (no separation of trust)");
  command.option("--cluster FILE", cluster, "Use a running cluster, from its client.toml or admin.toml");
}

void Where::declare_engine(Command command) {
  command.choice("--device", device, {"auto", "cpu", "cuda"},
                 "What local parties compute on (default: auto)");
  command.option("--protocol NAME", protocol, "The secure protocol (default: masked)");
  command.flag("--exact", exact, "Require the same bits on every run, which masked does not give");
}

void Where::declare(Command command) {
  declare_parties(command);
  command.choice("--clear", clear, {"float", "fixed"}, "Use a reference engine: no parties and no privacy");
  declare_engine(command);
  offers_clear_ = true;
}

void Where::check(Terminal& terminal) const {
  if ((local ? 1 : 0) + (cluster ? 1 : 0) + (clear ? 1 : 0) != 1) {
    fail(ErrorKind::bad_input, "give exactly one of ",
         offers_clear_ ? "--local, --cluster FILE and --clear float|fixed" : "--local and --cluster FILE");
  }
  if (protocol) check_protocol(*protocol);
  if (exact && !clear) {
    fail(ErrorKind::bad_input,
         "--exact does not work with the masked protocol, whose rounding is random. Leave it out, or use "
         "--clear fixed, which has no privacy.");
  }
  if (clear && device == "cuda") {
    fail(ErrorKind::bad_input, "the --clear engines run on the CPU only. Use --local with --device cuda.");
  }
  if (clear && protocol)
    terminal.say("warning", "--protocol has no effect with --clear, which has no privacy");
  if (cluster && device) {
    terminal.say("warning", "--device has no effect with --cluster: each party chooses its own device");
  }
}

sdk::Client Where::connect(Terminal& terminal) const {
  check(terminal);
  if (cluster) return sdk::Client::connect(*cluster, terminal.callbacks());
  if (clear) {
    return sdk::Client::clear(clear == "fixed" ? sdk::ClearEngine::fixed : sdk::ClearEngine::floating,
                              terminal.callbacks());
  }
  sdk::LocalOptions options;
  if (device == "cpu") options.device = sdk::Device::cpu;
  if (device == "cuda") options.device = sdk::Device::cuda;
  return sdk::Client::local(options, terminal.callbacks());
}

}  // namespace tercet
