#include "client/privacy/consent.h"

#include <algorithm>

#include "api/config/party_config.h"
#include "client/notes.h"
#include "core/error.h"

namespace tercet::sdk {
namespace {

namespace fs = std::filesystem;

/// The notes of the collection that a contributor last added to under a name. A cluster is known both by its
/// file and by its first party's certificate, so a copied file or a new certificate forgets nothing.
std::vector<fs::path> note_files(const Internals::ClientState& client, const std::string& name) {
  std::vector<fs::path> files;
  const auto add = [&](const std::string& contributor, const std::string& cluster) {
    const Digest digest =
        Sha256().add(concat(name, ' ', contributor.size(), ':', contributor)).add(cluster).finish();
    files.push_back(tercet_home() / "contributions" / to_hex(digest));
  };
  if (!client.is_remote()) {
    add("", fs::weakly_canonical(client.parties->folder()));
    return files;
  }
  for (const std::size_t trio : client.trios().all()) {
    const fs::path file = fs::weakly_canonical(client.trios().file(trio));
    const ClientConfig config = load_client_config(file);
    const std::string contributor = rpc::read_identity(config.credentials.certificate).name;
    add(contributor, file);
    add(contributor, config.parties[0].trust);
  }
  return files;
}

std::string objections(const RemoteCollection& collection, const Consent& consent, bool is_recreated) {
  const CollectionSettings& terms = collection.settings;
  std::string text;
  if (!(terms.budget.epsilon <= consent.max_epsilon)) {
    text += concat(" Its epsilon of ", terms.budget.epsilon, " is over ", consent.max_epsilon,
                   ", so a release may give a record away: option `max_epsilon` accepts more.");
  }
  if (!(terms.budget.delta <= consent.max_delta)) {
    text += concat(" Its delta of ", terms.budget.delta, " is over ", consent.max_delta,
                   ": option `max_delta` accepts more.");
  }
  if (terms.layout.searchable && !consent.allow_search) {
    text += concat(
        " It is searchable, so its owner \"", collection.searcher,
        "\", its grantees and any admin can learn a record's id and what it says: option `allow_search` "
        "accepts that.");
  }
  if (is_weaker(terms.protocol, collection.protocol)) {
    text += concat(" It can be released under ", protocol_name(terms.protocol), ", which is weaker than the ",
                   protocol_name(collection.protocol),
                   " that you asked for: leave option `protocol` out to accept that.");
  }
  if (is_recreated && !consent.allow_recreated) {
    text +=
        " It is a new collection, with a new budget, under a name that you have added to before: "
        "option `allow_recreated` accepts that.";
  }
  return text;
}

}  // namespace

void require_consent(const Client& client, const RemoteCollection& collection, const Consent& consent) {
  const Internals::ClientState& state = Internals::of(client);
  const std::string& name = collection.settings.name;
  const std::vector<fs::path> files = note_files(state, name);
  const bool is_recreated = std::ranges::any_of(files, [&](const fs::path& file) {
    const Note note = read_note(file);
    return !note.empty() && note[0] != collection.id;
  });
  if (const std::string text = objections(collection, consent, is_recreated); !text.empty())
    fail(ErrorKind::refused, "nothing was added to collection \"", name, "\".", text);
  try {
    for (const fs::path& file : files) update_note(file, [&](Note& note) { note = {collection.id}; });
  } catch (const Error& error) {
    fail(error, error.what(),
         ". A contributor notes which collections it has added to: set TERCET_HOME to a folder that it can "
         "write.");
  }
}

}  // namespace tercet::sdk
