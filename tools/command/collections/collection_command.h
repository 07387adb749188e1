#pragma once

#include "tercet/privacy.h"
#include "tools/command/where.h"

namespace tercet {

/// What the `collection` commands have in common.
struct CollectionCommand {
  std::string name;
  Where where;
  bool json = false;
  Terminal terminal;

  /// NAME, WHERE and --json.
  void declare_collection(Command command);

  /// The same without NAME.
  void declare_where(Command command);

  [[nodiscard]] sdk::Client connect();
  [[nodiscard]] sdk::Collection open() { return sdk::Collection::open(connect(), name); }
};

/// `collection add` and `collection remove`.
void add_record_commands(Command collection);

}  // namespace tercet
