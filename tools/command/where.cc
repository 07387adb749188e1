#include "tools/command/where.h"

#include "core/error.h"
#include "core/float_device.h"
#include "core/gpu_card.h"

namespace tercet {

void ProtocolFlags::declare(Command command) {
  command.option("--protocol NAME", name,
                 "masked (the default), replicated, bgw, or aby3, which detects a cheating party");
  command.flag("--exact", exact, "Give the same bits on every run. Without --protocol, selects replicated");
}

std::optional<sdk::Protocol> ProtocolFlags::read() const {
  if (!name) return exact ? std::optional(sdk::Protocol::replicated) : std::nullopt;
  const sdk::Protocol protocol = sdk::parse_protocol(*name);
  if (exact && protocol == sdk::Protocol::masked) {
    fail(ErrorKind::bad_input,
         "--exact does not work with the masked protocol, whose rounding is random. Use --protocol "
         "replicated, aby3 or bgw.");
  }
  return protocol;
}

Protocol ProtocolFlags::chosen() const {
  return parse_protocol(sdk::protocol_name(read().value_or(sdk::Protocol::masked)));
}

void FaultFlags::declare(Command command) {
  command.number("--timeout SECONDS", timeout,
                 "Fail a request that takes longer, with its retries (default: no limit)");
  command.number("--patience SECONDS", patience,
                 concat("Wait so long after a fault for the parties to come back (default: ",
                        sdk::FaultOptions().patience, ")"));
  command.flag("--wait-when-busy", wait_when_busy,
               "Wait as long for overloaded parties, instead of failing at once");
}

sdk::FaultOptions FaultFlags::read() const {
  return {patience.value_or(sdk::FaultOptions().patience), timeout, wait_when_busy};
}

void explain_float_device(const std::optional<std::string>& device, Terminal& terminal) {
  if (device == "auto" && !open_float_device(DeviceChoice::automatic))
    terminal.say("note", "the float engine computes on the CPU, because " + why_no_gpu());
}

void Where::declare_clusters(Command command) {
  command.repeated("--cluster FILE", clusters,
                   "Use a running cluster, from its client.toml or admin.toml. Repeat it for several trios");
  faults.declare(command);
}

std::optional<std::string> Where::one_cluster() const {
  if (clusters.size() > 1) fail(ErrorKind::bad_input, "this command works on one trio. Give --cluster once.");
  return clusters.empty() ? std::nullopt : std::optional(clusters[0]);
}

void Where::declare_public_weights(Command command, const char* help) {
  command.flag("--public-weights", public_weights, help);
}

void Where::declare_parties(Command command) {
  command.flag("--local", local, "Start three parties on this machine (no separation of trust)");
  declare_public_weights(command,
                         "Give local parties the weights themselves, which takes less memory and time");
  declare_clusters(command);
  offers_local_ = true;
}

void Where::declare_engine(Command command) {
  command.choice("--device", device, {"auto", "cpu", "cuda"},
                 "What local parties and the float engine compute on (default: auto)");
  protocol.declare(command);
}

void Where::declare(Command command) {
  declare_parties(command);
  command.choice("--clear", clear, {"float", "fixed"}, "Use a reference engine: no parties and no privacy");
  declare_engine(command);
  offers_clear_ = true;
}

void Where::check(Terminal& terminal) const {
  const bool cluster = !clusters.empty();
  if (!cluster && !offers_local_) fail(ErrorKind::bad_input, "--cluster is required");
  if ((local ? 1 : 0) + (cluster ? 1 : 0) + (clear ? 1 : 0) != 1) {
    fail(ErrorKind::bad_input, "give exactly one of ",
         offers_clear_ ? "--local, --cluster FILE and --clear float|fixed" : "--local and --cluster FILE");
  }
  static_cast<void>(ProtocolFlags{protocol.name, protocol.exact && !clear}.read());
  if (clear == "fixed" && device == "cuda") {
    fail(ErrorKind::bad_input,
         "--clear fixed runs on the CPU only. Use --clear float or --local with --device cuda.");
  }
  if (clear && protocol.name)
    terminal.say("warning", "--protocol has no effect with --clear, which has no privacy");
  if (clear == "float" && protocol.exact) {
    terminal.say("warning",
                 "--exact has no effect with --clear float, whose last bits can differ between machines. "
                 "--clear fixed --exact gives the bits of the exact protocols.");
  }
  if (!cluster && faults.any())
    terminal.say("warning", "--timeout, --patience and --wait-when-busy have no effect without --cluster");
  if (cluster && public_weights)
    terminal.say("warning",
                 "--public-weights has no effect with --cluster: a model's owner chooses when sharing it");
  if (cluster && device) {
    terminal.say("warning", "--device has no effect with --cluster: each party chooses its own device");
  }
}

sdk::Device Where::chosen_device() const {
  return device == "cpu" ? sdk::Device::cpu : device == "cuda" ? sdk::Device::cuda : sdk::Device::automatic;
}

sdk::Client Where::connect(Terminal& terminal) const {
  check(terminal);
  sdk::ClientOptions client = terminal.callbacks();
  client.public_weights = public_weights;
  if (clear == "float") {
    explain_float_device(device, terminal);
    return sdk::Client::clear_on(chosen_device(), client);
  }
  if (clear)
    return sdk::Client::clear(protocol.exact ? sdk::ClearEngine::exact : sdk::ClearEngine::fixed, client);
  client.protocol = protocol.read();
  client.faults = faults.read();
  if (!clusters.empty()) return sdk::Client::connect_all({clusters.begin(), clusters.end()}, client);
  return sdk::Client::local({chosen_device()}, client);
}

}  // namespace tercet
