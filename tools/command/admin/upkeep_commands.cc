#include "tools/command/admin/upkeep_commands.h"

#include "api/config/party_config.h"
#include "api/trust/consent.h"
#include "client/cluster/local_cluster.h"
#include "client/cluster/upkeep.h"
#include "core/error.h"
#include "tools/command/json.h"
#include "tools/command/terminal.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

int parse_party(const std::string& text) {
  if (text != "0" && text != "1" && text != "2") fail(ErrorKind::bad_input, "--party must be 0, 1 or 2");
  return text[0] - '0';
}

const char* kind_name(Upkept::Kind kind) {
  return kind == Upkept::Kind::model ? "model" : kind == Upkept::Kind::collection ? "collection" : "ledger";
}

std::string describe(const Upkept& item) {
  if (item.kind == Upkept::Kind::ledger)
    return concat("policies and ledger: copied, with ", item.copied, " new entries\n");
  const std::string title = concat(kind_name(item.kind), ' ', printable(item.name), ": ");
  if (item.failure) return title + "failed\n";
  if (item.kind == Upkept::Kind::model) {
    return concat(title, item.copied != 0 ? "rebuilt and " : "",
                  item.refreshed != 0 ? "refreshed" : "left alone", '\n');
  }
  return concat(title, item.copied != 0 ? concat(item.copied, " rebuilt and ") : "", item.refreshed,
                " refreshed, of its records, keys and stored answers\n");
}

/// What recover and refresh have in common.
struct UpkeepFlags {
  std::optional<std::string> cluster;
  bool local = false;
  bool json = false;

  void declare(Command command) {
    command.option("--cluster FILE", cluster, "One trio's admin.toml, or another file with the owner's role");
    command.flag("--local", local, "The parties that --local starts");
    command.flag("--json", json, "Print one JSON object for each model and collection");
  }

  void with_cluster(const std::function<void(const std::filesystem::path&)>& work) const {
    if (local == cluster.has_value()) fail(ErrorKind::bad_input, "give either --cluster FILE or --local");
    if (cluster) return work(*cluster);
    work(LocalCluster(tercet_home() / "local", DeviceChoice::cpu).config());
  }

  void show(const Upkept& item) const {
    Terminal terminal;
    for (const std::string& notice : item.notices) terminal.say("warning", notice);
    if (item.failure) terminal.say("warning", item.failure->what());
    print(json ? json_line({{"kind", kind_name(item.kind)},
                            {"name", item.name},
                            {"copied", item.copied},
                            {"refreshed", item.refreshed},
                            {"notices", item.notices},
                            {"problem", item.failure ? item.failure->what() : ""}})
               : describe(item));
  }
};

struct Recover {
  std::string party;
  UpkeepFlags flags;

  void declare(Command command) {
    command.required("--party N", party, "The party to refill, which must be running");
    flags.declare(command);
  }

  void run() const {
    const int lost = parse_party(party);
    flags.with_cluster(
        [&](const auto& file) { recover_party(file, lost, std::bind_front(&UpkeepFlags::show, &flags)); });
    if (!flags.json)
      print(concat("Party ", party, " is recovered. Delete all three parties' older backups.\n"));
  }
};

struct Refresh {
  UpkeepFlags flags;

  void declare(Command command) { flags.declare(command); }

  void run() const {
    flags.with_cluster(
        [&](const auto& file) { refresh_shares(file, std::bind_front(&UpkeepFlags::show, &flags)); });
    if (!flags.json)
      print(
          "All that you created is refreshed, or everything if you are an admin. Its shares in older backups "
          "are now useless: have the operators delete those.\n");
  }
};

struct Consent {
  std::optional<std::string> party;
  std::string config;
  bool withdraw = false;

  void declare(Command command) {
    command.option("--party N", party, "The party that may be refilled");
    command.required("--config FILE", config, "Your own party's party.toml");
    command.flag("--withdraw", withdraw, "Take back your consent");
  }

  void run() const {
    if (withdraw == party.has_value()) fail(ErrorKind::bad_input, "give either --party or --withdraw");
    const PartyConfig own = load_party_config(config);
    if (!party) {
      print(upkeep::withdraw_consent(own.data) ? "Your consent is withdrawn.\n"
                                               : "You had given no consent.\n");
      return;
    }
    const rpc::Endpoint& seat = own.parties.at(parse_party(*party));
    if (seat.trust.find("BEGIN CERTIFICATE") != seat.trust.rfind("BEGIN CERTIFICATE")) {
      fail(ErrorKind::bad_input, "more than one certificate is pinned for party ", seat.party,
           ", and the holder of any could take its shares. Pin only the new one, and then consent.");
    }
    upkeep::give_consent(own.data, seat, std::chrono::system_clock::now() + upkeep::kConsentLifetime);
    print(concat("For ", upkeep::kConsentLifetime.count(), " hours, party ", own.party,
                 " will take part in refilling ", seat.text(), ".\nYou trust this certificate there:\n  ",
                 rpc::read_identity(seat.trust).fingerprint,
                 "\nIf its holder also runs another of the three parties, it will learn every secret.\n"));
  }
};

}  // namespace

void add_upkeep_commands(Command cluster) {
  cluster.add<Consent>("consent", "Agree, as an operator, that a party may be refilled",
                       "tercet cluster consent --party 2 --config party.toml");
  cluster.add<Recover>("recover", "Refill an empty or damaged party from the other two, and refresh",
                       "tercet cluster recover --party 2 --cluster trial/admin.toml");
  cluster.add<Refresh>("refresh", "Replace all shares with new ones of the same secrets",
                       "tercet cluster refresh --cluster trial/admin.toml");
}

}  // namespace tercet
