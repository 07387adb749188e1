#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "client/cluster/wiring.h"
#include "core/error.h"
#include "tools/command/command_line.h"

namespace tercet {

inline void declare_weakest(Command command, std::optional<std::string>& name) {
  command.option("--weakest-protocol NAME", name,
                 "aby3 makes the parties refuse the other three protocols; any of those allows all");
}

/// The values of a list that has one for each party. Throws bad_input.
inline std::array<std::string, kParties> one_for_each_party(const std::vector<std::string>& values,
                                                            const char* flag, const char* wanted) {
  if (values.size() != kParties)
    fail(ErrorKind::bad_input, flag, " needs three ", wanted, ", and has ", values.size());
  return {values[0], values[1], values[2]};
}

struct HostsFlag {
  std::vector<std::string> hosts;

  void declare(Command command) {
    command.list("--hosts H0:P0,H1:P1,H2:P2", hosts, "The addresses of the three parties");
  }

  [[nodiscard]] std::array<std::string, kParties> read() const {
    return one_for_each_party(hosts, "--hosts", "addresses, as H0:P0,H1:P1,H2:P2");
  }
};

/// What a new party.toml says of its cluster.
struct WiringFlags {
  std::optional<std::string> link;
  std::optional<std::string> weakest;

  void declare(Command command) {
    command.choice("--link", link, {"lan", "metro", "wan"},
                   "What joins the parties: metro and wan send more to save rounds (default: lan)");
    declare_weakest(command, weakest);
  }

  [[nodiscard]] Wiring read() const {
    return {.link = parse_link_kind(link.value_or("lan")),
            .weakest_protocol = parse_protocol(weakest.value_or("masked"))};
  }
};

}  // namespace tercet
