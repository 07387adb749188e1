#include "api/config/party_config.h"
#include "api/privacy_wire.h"
#include "api/trust/trust_dates.h"
#include "api/trust/trust_decisions.h"
#include "api/trust/trust_roster.h"
#include "api/trust/trust_rotation.h"
#include "client/cluster/layout.h"
#include "client/cluster/operator_layout.h"
#include "party/access/access.h"
#include "tools/command/admin/cluster_flags.h"
#include "tools/command/commands.h"
#include "tools/command/json.h"
#include "tools/command/terminal.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFolderHelp = "The folder, or its party.toml or client.toml";
constexpr const char* kFingerprintHelp = "What its holder says that it is, by another way than the file came";

int parse_party(const std::string& text) {
  if (text != "0" && text != "1" && text != "2")
    fail(ErrorKind::bad_input, "--party takes 0, 1 or 2, not \"", text, '"');
  return text[0] - '0';
}

TrustFolder open_party(const std::string& path) {
  TrustFolder folder(path);
  if (!folder.party())
    fail(ErrorKind::bad_input, folder.file().string(), " is a client's file. Give a party's folder.");
  return folder;
}

struct DaysFlag {
  std::optional<int> days;

  void declare(Command command) {
    command.count("--days N", days, "How long the certificate lasts (default: 365)");
  }

  [[nodiscard]] std::chrono::days read() const {
    if (days > 36500) fail(ErrorKind::bad_input, "--days takes at most 36500");
    return std::chrono::days(days.value_or(365));
  }
};

std::string holder_of(const rpc::Identity& identity) {
  return identity.party ? concat("party ", *identity.party)
                        : concat(identity.is_authority ? "authority " : "client ", identity.name);
}

std::string describe(const rpc::Identity& identity) {
  return format_table({{"holder", holder_of(identity)},
                       {"expires", rpc::date_text(identity.expiry)},
                       {"fingerprint", identity.fingerprint}});
}

void print_new_key(const fs::path& certificate, const char* to_whom) {
  print(concat(describe(read_certificate(certificate)), "Send ", printable(certificate.string()), " to ",
               to_whom, ", and tell them the fingerprint by another way. The key stays here.\n"));
}

struct ShowCertificate {
  std::string file;
  bool fingerprint = false;
  bool json = false;

  void declare(Command command) {
    command.required("FILE", file, "A PEM certificate");
    command.flag("--fingerprint", fingerprint, "Print only the fingerprint");
    command.flag("--json", json, "Print a JSON object");
  }

  void run() const {
    const rpc::Identity identity = read_certificate(file);
    if (json) {
      print(json_line({{"holder", holder_of(identity)},
                       {"fingerprint", identity.fingerprint},
                       {"expiry", identity.expiry.time_since_epoch().count()}}));
    } else {
      print(fingerprint ? identity.fingerprint + '\n' : describe(identity));
    }
  }
};

struct OperatorInit {
  std::string folder;
  std::string party;
  std::optional<std::string> data;
  HostsFlag hosts;
  WiringFlags wiring;
  DaysFlag days;

  void declare(Command command) {
    command.required("DIR", folder, "Where to write this party's key and configuration");
    command.required("--party N", party, "Which party this is: 0, 1 or 2");
    hosts.declare(command);
    command.option("--data FOLDER", data, "Where it will store shares, relative to DIR (default: data)");
    wiring.declare(command);
    days.declare(command);
  }

  void run() const {
    print_new_key(init_operator(folder, parse_party(party), data.value_or("data"), parse_hosts(hosts.read()),
                                wiring.read(), days.read()),
                  "the other two operators and to clients");
  }
};

struct ClientInit {
  std::string folder;
  std::string name;
  DaysFlag days;

  void declare(Command command) {
    command.required("DIR", folder, "Where to write this client's key");
    command.required("--name NAME", name, "Its identity, which its records and budgets belong to");
    days.declare(command);
  }

  void run() const { print_new_key(init_client(folder, name, days.read()), "the three operators"); }
};

struct ClientJoin {
  std::string folder;
  HostsFlag hosts;
  std::vector<std::string> certificates;
  std::vector<std::string> fingerprints;

  void declare(Command command) {
    command.required("DIR", folder, "The folder that `tercet client init` made");
    hosts.declare(command);
    command.list("--certificates C0,C1,C2", certificates, "The three parties' certificates");
    command.list("--fingerprints F0,F1,F2", fingerprints, "Each as that party's own operator gave it");
  }

  void run() const {
    const Addresses addresses = parse_hosts(hosts.read());
    const auto files = one_for_each_party(certificates, "--certificates", "files");
    const auto confirmed = one_for_each_party(fingerprints, "--fingerprints", "fingerprints");
    std::array<rpc::Identity, kParties> parties;
    for (int party = 0; party < kParties; ++party)
      parties.at(party) = read_confirmed(files.at(party), confirmed.at(party));
    const std::string file = printable(join_cluster(folder, addresses, parties).string());
    print(concat("Wrote ", file,
                 ". Once all three operators have admitted this client, check it with\n  tercet cluster "
                 "status --cluster ",
                 file, '\n'));
  }
};

/// A certificate that someone has sent, for a folder.
struct Offer {
  std::string folder;
  std::string file;
  std::string fingerprint;

  void declare(Command command) {
    command.required("DIR", folder, kFolderHelp);
    command.required("FILE", file, "The certificate");
    command.required("--fingerprint F", fingerprint, kFingerprintHelp);
  }

  [[nodiscard]] rpc::Identity read() const { return read_confirmed(file, fingerprint); }
};

struct Pin {
  Offer offer;
  std::string party;
  std::optional<std::string> address;
  bool replace = false;

  void declare(Command command) {
    offer.declare(command);
    command.required("--party N", party, "The party whose operator gave you that fingerprint");
    command.flag("--replace", replace, "Stop trusting any other certificate for that party");
    command.option("--address HOST:PORT", address, "That party's new address");
  }

  void run() const {
    const int number = parse_party(party);
    const rpc::Identity certificate = offer.read();
    TrustFolder folder(offer.folder);
    PinOptions options = {.replace = replace};
    if (address) options.address = rpc::Address::parse(*address);
    pin_party(folder, number, certificate, options);
    const rpc::Endpoint& endpoint = folder.trust().parties.at(number);
    const std::size_t others = rpc::read_identities(endpoint.trust).size() - 1;
    print(concat("Pinned ", endpoint.text(), " until ", rpc::date_text(certificate.expiry),
                 others == 0 ? ""
                             : concat(", beside ", counted(others, "earlier certificate"),
                                      " that --replace would drop"),
                 ".\n"));
  }
};

struct Admit {
  Offer offer;
  std::vector<std::string> roles;
  bool same_identity = false;

  void declare(Command command) {
    offer.declare(command);
    command.list("--roles LIST", roles, "Of client, contributor, analyst, owner and admin");
    command.flag("--same-identity", same_identity,
                 "It is a new key of a known client, and may have its records and budgets");
  }

  void run() const {
    if (roles.empty()) fail(ErrorKind::bad_input, "say what this client may do, as in --roles client");
    std::set<std::string> chosen;
    for (const std::string& role : roles) chosen.insert(parse_role(role));
    const rpc::Identity certificate = offer.read();
    TrustFolder folder = open_party(offer.folder);
    admit_client(folder, certificate, chosen, same_identity);
    if (!same_identity && trusts_an_authority(folder)) {
      Terminal().say("warning",
                     "if the authority in client_trust has given out this name too, the two clients share "
                     "its records and budgets");
    }
    print(concat("Admitted \"", printable(certificate.name), "\" as ",
                 join({chosen.begin(), chosen.end()}, ", "), " until ", rpc::date_text(certificate.expiry),
                 ".\n"));
  }
};

struct Revoke {
  std::string path;
  std::optional<std::string> name;
  std::optional<std::string> fingerprint;
  std::optional<std::string> file;

  void declare(Command command) {
    command.required("DIR", path, kFolderHelp);
    command.option("--name NAME", name, "Every certificate of this client");
    command.option("--fingerprint F", fingerprint, "One that is pinned or admitted here");
    command.option("--certificate FILE", file, "This one, whoever signed it");
  }

  void run() const {
    if ((name ? 1 : 0) + (fingerprint ? 1 : 0) + (file ? 1 : 0) != 1) {
      fail(ErrorKind::bad_input, "give one of --name, --fingerprint and --certificate");
    }
    TrustFolder folder = open_party(path);
    if (name) {
      revoke_name(folder, *name);
      print(concat("Revoked every certificate of \"", printable(*name), "\".\n"));
      return;
    }
    const rpc::Identity certificate =
        file ? read_certificate(*file)
             : find_certificate(folder, parse_fingerprint(fingerprint.value_or("")));
    revoke_key(folder, certificate);
    print(concat("Revoked this key of \"", printable(certificate.name), "\".\n"));
  }
};

struct Assign {
  std::string path;
  std::string client;
  std::vector<std::string> models;
  std::vector<std::string> collections;

  void declare(Command command) {
    command.required("DIR", path, "The party's folder, or its party.toml");
    command.required("--to CLIENT", client, "The owner that created them");
    command.list("--models LIST", models, "Each with its policy");
    command.list("--collections LIST", collections, "As `collection list` shows them");
  }

  void run() const {
    if (models.empty() && collections.empty()) fail(ErrorKind::bad_input, "give --models or --collections");
    check_label(client, "the client's name");
    for (const std::string& name : models) check_model_name(name);
    for (const std::string& name : collections) check_name(name, kCollectionKind);
    const TrustFolder folder = open_party(path);
    const fs::path data = load_party_config(folder.file()).data;
    // The party must own the file, and may run as another user.
    if (!fs::exists(Access::file_in(data)))
      fail(ErrorKind::bad_input, "there is no ", Access::file_in(data).string(),
           " yet. Start the party first.");
    Access access(data, folder.trust());
    for (const std::string& name : models) access.assign(kModelKind, name, client);
    for (const std::string& name : collections) access.assign(kCollectionKind, name, client);
    print(concat("Those that have no creator at this party are now for \"", printable(client),
                 "\" to change.\n"));
  }
};

struct Rotate {
  std::string path;
  DaysFlag days;

  void declare(Command command) {
    command.required("DIR", path, kFolderHelp);
    days.declare(command);
  }

  void run() const {
    const TrustFolder folder(path);
    print_new_key(prepare_next_key(folder, days.read()),
                  folder.party() ? "the other two operators and to clients" : "the three operators");
    print(concat("Once they have it, run `tercet ", folder.party() ? "operator" : "client", " switch`.\n"));
  }
};

struct Switch {
  std::string path;
  bool force = false;

  void declare(Command command) {
    command.required("DIR", path, kFolderHelp);
    command.flag("--force", force, "Do not ask the parties first whether they accept it");
  }

  void run() const {
    const TrustFolder folder(path);
    switch_to_next_key(folder, force);
    print("The old key is gone, and this one is in use:\n" +
          describe(read_certificate(folder.certificate())));
  }
};

struct List {
  std::string path;
  bool json = false;

  void declare(Command command) {
    command.required("DIR", path, kFolderHelp);
    command.flag("--json", json, "Print one JSON object an entry");
  }

  void run() const {
    const TrustFolder folder(path);
    const rpc::Roster& roster = folder.trust().roster;
    std::vector<std::vector<std::string>> table = {{"holder", "state", "roles", "expires", "fingerprint"}};
    for (const Expiry& each : list_expiries(folder.trust(), folder.party().value_or(kClientCaller))) {
      const auto admitted = roster.clients.find(each.fingerprint);
      std::vector<std::string> roles;
      if (admitted != roster.clients.end())
        roles.assign(admitted->second.roles.begin(), admitted->second.roles.end());
      const char* state = each.holder == "own"               ? "in use"
                          : admitted != roster.clients.end() ? "admitted"
                                                             : "pinned";
      table.push_back({each.holder, state, join(roles, ","), rpc::date_text(each.time), each.fingerprint});
    }
    for (const rpc::Endpoint& party : folder.trust().parties) {
      if (party.trust.empty()) table.push_back({concat("party ", party.party), "not pinned", "", "", ""});
    }
    for (const auto& [key, name] : roster.revoked.keys) table.push_back({name, "key revoked", "", "", ""});
    for (const std::string& name : roster.revoked.names) table.push_back({name, "name revoked", "", "", ""});
    if (!json) return print(format_table(table));
    for (auto row = table.begin() + 1; row != table.end(); ++row) {
      Json object;
      for (std::size_t column = 0; column < row->size(); ++column) object[table[0][column]] = (*row)[column];
      print(json_line(object));
    }
  }
};

/// What operators and clients both do.
void add_key_commands(Command group, const std::string& start, const std::string& folder) {
  group.add<Pin>("pin", "Trust a certificate as one party's",
                 concat(start, " pin ", folder, " party1.crt --party 1 --fingerprint F"));
  group.add<Rotate>("rotate", "Make the next key, without using it yet", concat(start, " rotate ", folder));
  group.add<Switch>("switch", "Start to use the next key", concat(start, " switch ", folder));
  group.add<List>("list", "List the certificates that this folder trusts", concat(start, " list ", folder));
}

}  // namespace

void add_operator_commands(Command tercet) {
  const Command operators = tercet.group("operator", "Set up one party, and decide whom it trusts");
  operators.add<OperatorInit>(
      "init", "Make a party's key and folder",
      "tercet operator init party --party 0 --hosts a.example:7000,b.example:7000,c.example:7000");
  operators.add<Admit>("admit", "Let a client's certificate in, with roles",
                       "tercet operator admit party ada.crt --roles client --fingerprint F");
  operators.add<Revoke>("revoke", "Shut out a client, or a party's key",
                        "tercet operator revoke party --name ada");
  operators.add<Assign>("assign", "Name the creator of what was stored without one",
                        "tercet operator assign party --models sentiment --collections reviews --to ada");
  add_key_commands(operators, "tercet operator", "party");

  const Command clients = tercet.group("client", "Make a client's key, and join a cluster with it");
  clients.add<ClientInit>("init", "Make a client's key", "tercet client init me --name ada");
  clients.add<ClientJoin>("join", "Write a client.toml from the three parties' certificates",
                          "tercet client join me --hosts a.example:7000,b.example:7000,c.example:7000 "
                          "--certificates party0.crt,party1.crt,party2.crt --fingerprints F0,F1,F2");
  add_key_commands(clients, "tercet client", "me");

  tercet.add<ShowCertificate>("certificate", "Show a certificate's holder, expiry and fingerprint",
                              "tercet certificate party/party.crt");
}

}  // namespace tercet
