#pragma once

#include <optional>
#include <string>

#include "protocols/protocol.h"
#include "tercet/client.h"
#include "tools/command/command_line.h"
#include "tools/command/terminal.h"

namespace tercet {

inline constexpr const char* kModelHelp =
    "A Hugging Face id, a folder or a .gguf file; with --cluster, the name it was shared under";

/// --protocol and --exact.
struct ProtocolFlags {
  std::optional<std::string> name;
  bool exact = false;

  void declare(Command command);

  /// Nothing if they leave the choice open. Throws bad_input for an unknown name, and for --exact with
  /// masked.
  [[nodiscard]] std::optional<sdk::Protocol> read() const;

  /// The same for a caller that does not go through the SDK, with masked as the default.
  [[nodiscard]] Protocol chosen() const;
};

/// --timeout, --patience and --wait-when-busy.
struct FaultFlags {
  std::optional<double> timeout;
  std::optional<double> patience;
  bool wait_when_busy = false;

  void declare(Command command);
  [[nodiscard]] bool any() const { return timeout || patience || wait_when_busy; }
  [[nodiscard]] sdk::FaultOptions read() const;
};

/// Says why the float engine has no GPU, if --device auto was spelled out and finds none.
void explain_float_device(const std::optional<std::string>& device, Terminal& terminal);

/// The flags that say where and how a model runs.
struct Where {
  bool local = false;
  std::vector<std::string> clusters;
  std::optional<std::string> clear;
  std::optional<std::string> device;
  bool public_weights = false;
  ProtocolFlags protocol;
  FaultFlags faults;

  /// --cluster, and the flags for faults.
  void declare_clusters(Command command);

  void declare_public_weights(Command command, const char* help);

  /// Those, --local and --public-weights.
  void declare_parties(Command command);

  /// For a command that works on one trio. Throws bad_input if there are several.
  [[nodiscard]] std::optional<std::string> one_cluster() const;

  /// --device, --protocol and --exact.
  void declare_engine(Command command);

  /// All of them.
  void declare(Command command);

  /// Throws bad_input for flags that do not go together.
  void check(Terminal& terminal) const;

  [[nodiscard]] sdk::Device chosen_device() const;

  /// Checks the flags. Starts no party.
  [[nodiscard]] sdk::Client connect(Terminal& terminal) const;

 private:
  bool offers_local_ = false;
  bool offers_clear_ = false;
};

}  // namespace tercet
