#include "api/trust/trust_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "api/config/config_section.h"
#include "api/trust/trust_roster.h"
#include "core/disk.h"
#include "core/files.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

fs::path find_config(const fs::path& path) {
  if (!fs::is_directory(path)) return fs::absolute(path);
  for (const char* name : {"party.toml", "client.toml"}) {
    if (fs::exists(path / name)) return fs::absolute(path / name);
  }
  fail(ErrorKind::bad_input, path.string(), " has neither a party.toml nor a client.toml. ",
       "`tercet operator init` writes the one, and `tercet client join` the other.");
}

/// `text` with one quoted value of a party changed, and its comments and layout as they were.
std::string with_value(std::string text, int party, const char* key, const std::string& value) {
  const toml::table table = toml::parse(text);
  const toml::source_region place = table["parties"][party][key].node()->source();
  const auto offset = [&](const toml::source_position& position) {
    std::size_t at = 0;
    for (std::size_t line = 1; line < position.line; ++line) at = text.find('\n', at) + 1;
    for (std::size_t column = 1; column < position.column; ++column) {
      for (++at; (text[at] & 0xc0) == 0x80;) ++at;  // Columns count characters of UTF-8.
    }
    return at;
  };
  const std::size_t begin = offset(place.begin);
  return text.replace(begin, offset(place.end) - begin, concat('"', value, '"'));
}

}  // namespace

std::string pin_file(int party) {
  return concat("pinned", party, ".crt");
}

void move_file(const fs::path& from, const fs::path& to) {
  rename_durably(Descriptor(open(to.parent_path().c_str(), O_RDONLY | O_CLOEXEC)), from, to);
}

void replace_file(const fs::path& path, std::string_view content, const fs::path& like,
                  const std::function<void(const fs::path&)>& check) {
  struct stat model {};
  if (stat(like.c_str(), &model) != 0)
    fail(ErrorKind::bad_input, "cannot read ", like.string(), ": ", system_reason());
  const fs::path draft = path.parent_path() / concat('.', path.filename().string(), ".new");
  std::error_code ignored;
  fs::remove(draft, ignored);
  const Descriptor file = create_file(draft, 0600);
  write_all(file, content, draft);
  // Root may run this for a party that has a user of its own.
  const bool owned = fchown(file.get(), model.st_uid, model.st_gid) == 0 || geteuid() != 0;
  if (!owned || fchmod(file.get(), model.st_mode & 0777) != 0 || fsync(file.get()) != 0) {
    fail(ErrorKind::internal, "cannot write ", draft.string(), ": ", system_reason());
  }
  if (check) check(draft);
  move_file(draft, path);
}

TrustFolder::TrustFolder(const fs::path& path) : file_(find_config(path)) {
  parse_config(file_);  // For its error, if there is no such file.
  lock_ = lock_path(file_.parent_path());
  const toml::table table = parse_config(file_);
  const Section top(file_, table);
  if (top.has("party")) party_ = top.number("party", 0, kParties - 1);
  certificate_ = top.path("certificate");
  key_ = top.path("key");
  trust_.credentials.certificate = rpc::load_trust(certificate_);
  if (top.has("client_trust")) trust_.client_trust = top.trust("client_trust");
  if (top.has("roster")) trust_.roster = load_roster(roster_.emplace(top.path("roster")));
  for (int party = 0; party < kParties; ++party) {
    const toml::table* entry = table["parties"][party].as_table();
    if (entry == nullptr) top.reject("parties", "must be three [[parties]] tables");
    const Section each(file_, *entry);
    trust_.parties.at(party) = {party, each.read("address", rpc::Address::parse),
                                fs::exists(each.path("trust")) ? each.trust("trust") : ""};
  }
}

void TrustFolder::write_roster(const rpc::Roster& roster) {
  const fs::path path = roster_.value_or(file_.parent_path() / kRosterFile);
  if (!roster_ && fs::exists(path) && read_file(path) != roster_text(roster)) {
    fail(ErrorKind::bad_input, path.string(), " exists, but ", file_.string(),
         " does not name it. Add roster = \"", kRosterFile, "\", or remove it.");
  }
  replace_file(path, roster_text(roster), roster_.value_or(file_),
               load_roster);  // It may have grown too large.
  if (!roster_) replace_file(file_, concat("roster = \"", kRosterFile, "\"\n", read_file(file_)), file_);
  roster_ = path;
  trust_.roster = roster;
}

void TrustFolder::write_endpoint(const rpc::Endpoint& endpoint) {
  // The files of `cluster init` lie side by side.
  const bool alone = party_ || file_.filename() == "client.toml";
  const std::string name = (alone ? "" : file_.stem().string() + '-') + pin_file(endpoint.party);
  const std::string old = read_file(file_);
  if (name.find_first_of("\"\\\n") != std::string::npos)
    fail(ErrorKind::bad_input, "give ", file_.string(), " a plainer name");
  const std::string text = with_value(with_value(old, endpoint.party, "trust", name), endpoint.party,
                                      "address", endpoint.address.text());
  replace_file(file_.parent_path() / name, endpoint.trust, file_);
  if (text != old) replace_file(file_, text, file_);
  trust_.parties.at(endpoint.party) = endpoint;
}

}  // namespace tercet
