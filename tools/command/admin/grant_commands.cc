#include "tools/command/admin/grant_commands.h"

#include "core/error.h"
#include "tools/command/json.h"
#include "tools/command/text.h"
#include "tools/command/where.h"

namespace tercet {
namespace {

std::string holder_text(const std::optional<std::string>& client) {
  return client ? concat('"', printable(*client), '"') : "everyone";
}

template <sdk::Kind kind, bool revokes>
struct Change {
  std::string name;
  Where where;
  sdk::Grant grant;
  bool everyone = false;

  void declare(Command command) {
    command.required("NAME", name, "As `list` shows it");
    where.declare_parties(command);
    command.option("--to CLIENT", grant.client, "The name in a client's certificate");
    command.flag("--everyone", everyone, "Every client that has the role for it");
    command.list("--may LIST", grant.rights,
                 concat(kind == sdk::Kind::model ? "run" : "Of add, release, search and train",
                        revokes                    ? " (default: all)"
                        : kind == sdk::Kind::model ? " (the default); or own, to hand it over"
                                                   : "; or own, to hand it over"));
  }

  void run() const {
    if (everyone == grant.client.has_value())
      fail(ErrorKind::bad_input, "give either --to CLIENT or --everyone");
    Terminal terminal;
    (revokes ? sdk::revoke : sdk::grant)(where.connect(terminal), kind, name, grant);
    terminal.result(concat(revokes ? "Revoked " : "Granted ",
                           grant.rights.empty() ? "the use" : join(grant.rights, ", "), " of ",
                           printable(name), revokes ? " from " : " to ", holder_text(grant.client), ".\n"));
  }
};

template <sdk::Kind kind>
struct List {
  std::string name;
  Where where;
  bool json = false;

  void declare(Command command) {
    command.required("NAME", name, "As `list` shows it");
    where.declare_parties(command);
    command.flag("--json", json, "Print one JSON object a trio");
  }

  void run() const {
    Terminal terminal;
    for (const sdk::AccessInfo& info : sdk::get_access(where.connect(terminal), kind, name)) {
      std::vector<std::vector<std::string>> table = {
          {"creator", info.creator.empty() ? "none is recorded" : holder_text(info.creator)}};
      if (where.clusters.size() > 1) table.insert(table.begin(), {"cluster", info.cluster});
      std::vector<std::string> everyone;
      std::map<std::string, std::vector<std::string>> clients;
      for (const sdk::Grant& grant : info.grants) {
        (grant.client ? clients[*grant.client] : everyone) = grant.rights;
        table.push_back({holder_text(grant.client), join(grant.rights, ", ")});
      }
      terminal.result(json ? json_line({{"name", name},
                                        {"creator", info.creator},
                                        {"everyone", everyone},
                                        {"clients", clients},
                                        {"cluster", info.cluster}})
                           : format_table(table));
    }
  }
};

template <sdk::Kind kind>
void add_for(Command group, const std::string& noun, const std::string& name, const std::string& rights) {
  const auto example = [&](const char* verb, const std::string& flags) {
    return concat("tercet ", noun, ' ', verb, ' ', name, flags, " --cluster me/client.toml");
  };
  group.add<Change<kind, false>>("grant", concat("Let others use a ", noun, " that you created"),
                                 example("grant", " --to ada" + rights));
  group.add<Change<kind, true>>("revoke", "Take a grant back", example("revoke", " --to ada" + rights));
  group.add<List<kind>>("grants", concat("Show who created a ", noun, ", and who may use it"),
                        example("grants", ""));
}

}  // namespace

void add_grant_commands(Command group, sdk::Kind kind) {
  if (kind == sdk::Kind::model) return add_for<sdk::Kind::model>(group, "model", "sentiment", "");
  add_for<sdk::Kind::collection>(group, "collection", "reviews", " --may add,release");
}

}  // namespace tercet
