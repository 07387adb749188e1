#pragma once

#include <optional>
#include <string>

#include "client/command/command_line.h"
#include "client/command/terminal.h"
#include "protocols/protocol.h"
#include "tercet/client.h"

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

/// The flags that say where and how a model runs.
struct Where {
  bool local = false;
  std::optional<std::string> cluster;
  std::optional<std::string> clear;
  std::optional<std::string> device;
  ProtocolFlags protocol;

  /// --local and --cluster.
  void declare_parties(Command command);

  /// --device, --protocol and --exact.
  void declare_engine(Command command);

  /// All of them.
  void declare(Command command);

  /// Throws bad_input for flags that do not go together.
  void check(Terminal& terminal) const;

  /// Checks the flags. Starts no party.
  [[nodiscard]] sdk::Client connect(Terminal& terminal) const;

 private:
  bool offers_clear_ = false;
};

}  // namespace tercet
