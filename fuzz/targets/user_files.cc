// What people write or keep: input files in any encoding, configurations, addresses, profiles and notes.

#include "api/config/party_config.h"
#include "api/trust/trust_roster.h"
#include "client/notes.h"
#include "core/error.h"
#include "core/files.h"
#include "fuzz/files.h"
#include "models/tokenizer/unicode.h"
#include "runtime/profile/profile_file.h"
#include "tools/input/records.h"

namespace tercet::fuzz {
namespace {

namespace fs = std::filesystem;

/// Each letter of `flags` stands for a flag of the command.
InputOptions read_flags(std::string_view flags) {
  const auto column = [&](char letter, const char* name) {
    return flags.find(letter) == std::string_view::npos ? std::nullopt : std::optional<std::string>(name);
  };
  return {.column = column('c', "review"),
          .pair_column = column('p', "pair"),
          .id_column = column('i', "id"),
          .subject_column = column('s', "who"),
          .ids_only = flags.starts_with("i!"),
          .on_bad_row = flags.ends_with('?') ? [](const std::string&) {} : Warn()};
}

void read_records(const Part& file, const InputOptions& options) {
  const Warn ignore = [](const std::string&) {};
  const std::string text =
      decode_text(file.content, file.name, {.marks_bad_bytes = bool(options.on_bad_row)});
  for (const InputRecord& record : parse_records(text, file.name, options, ignore))
    ensure(record.row > 0 && is_utf8(record.text) && is_utf8(record.id), "a record is malformed");
}

/// Has the keys and certificates that the seeds name.
struct Home {
  Home() {
    const rpc::Credentials authority = rpc::make_authority();
    const rpc::Credentials party = rpc::issue(authority, {.name = "party 0", .party = 0});
    folder.write("authority.crt", authority.certificate);
    folder.write("party.crt", party.certificate);
    folder.write("party.key", party.key);
  }

  test::TemporaryFolder folder;
};

const test::TemporaryFolder& home() {
  static const Home home;
  return home.folder;
}

fs::path at_home(const Part& part) {
  // A path that could leave the folder would have the fuzzer read the machine's files.
  if (part.content.find_first_of("/\\") != std::string::npos) fail(ErrorKind::refused, "it may name a path");
  return home().write(part.name, part.content);
}

void read_roster(const Part& part) {
  const std::string written = roster_text(load_roster(at_home(part)));
  try {
    ensure(roster_text(load_roster(home().write(part.name, written))) == written, "it changed");
  } catch (const Error& error) {
    fail(ErrorKind::internal, "a roster cannot be read as it was written: ", error.what());
  }
}

void read_address(const std::string& text) {
  const rpc::Address address = rpc::Address::parse(text);
  ensure(rpc::Address::parse(address.text()) == address, "an address changed in being written");
  (void)address.is_loopback();
}

void run(const Input& input) {
  InputOptions options;
  for (const Part& part : input) {
    if (part.name == "flags") options = read_flags(part.content);
    if (part.name.starts_with("input")) read_records(part, options);
    if (part.name == "party.toml") load_party_config(at_home(part));
    if (part.name == "client.toml") load_client_config(at_home(part));
    if (part.name == "roster.toml") read_roster(part);
    if (part.name == "note") read_note(at_home(part));
    if (part.name == "address") read_address(part.content);
    if (part.name == "profile") profile_to_json(profile_from_json(part.content, "the profile"));
  }
}

std::vector<Input> seeds() {
  using namespace std::string_literals;
  const std::string party = read_file(sample("stored/version-1-config/party.toml"));
  const std::string parties = party.substr(party.find("[["), party.find("[limits]") - party.find("[["));
  const std::string profile = R"({"format": "tercet-profile", "version": 1, "model": "m", "shape": "s",
      "records": 9, "quantile": 0.9, "embedding": null, "logits": {"width": 2, "centre": [0, 1], "clip": 2,
      "basis": [1, 0, 0, 1], "rank_clips": [1, 2], "rank": 1, "order": [1, 0], "mask_clips": [1, 2], "kept": 1,
      "weights": [1, 1], "weighted_clip": 2, "block_clips": [1, 1]}})";
  const std::string digest(64, 'a');
  const rpc::Roster roster = {{{digest, {"zoe", {"client", "owner"}, digest}}}, {{{digest, "ann"}}, {"bo"}}};
  return {{{"roster.toml", roster_text(roster)}},
          {{"flags", "?"}, {"input.txt", "one\r\n\r\ntwo \xe9\n"}},
          {{"flags", "?"}, {"input.json", "[{\"text\": \"a\"}, {\"text\": \"\xe9\"}]"}},
          {{"flags", "?"}, {"input.csv", "id,text,n\n1,\"a, b\nc,1\nd\",2\n3\n4,\xe9,5\n"}},
          {{"input", "\xff\xfet\0e\0x\0t\0,\0a\0\n\0b\0,\0c\0"s}},
          {{"input.csv", "A title\n\nid; text\n1; \"a;\"\"b\"\"\nc\"\n2;\n"}},
          {{"flags", "cpis"}, {"input.tsv", "id\twho\tReview\tpair\n1\tzo\xc3\xab\t\"a\tb\n"}},
          {{"flags", "i!"}, {"input.csv", "id,x\n 7 ,y\n"}},
          {{"flags", "is"},
           {"input",
            "{\"text\": \"a\", \"id\": 7.0, \"who\": 1}\n\n{\"text\": null, \"id\": \"b\", \"who\": \"c\"}"}},
          {{"flags", "pi"}, {"input.json", R"([{"text": "a", "pair": "\u00e9", "id": -1, "more": [{}]}])"}},
          {{"party.toml", party}},
          {{"client.toml",
            "version = 1\ncertificate = 'party.crt'\nkey = 'party.key'\nlock_folder = '.'\n" + parties}},
          {{"note", "tercet note 1\n0123456789abcdef\n"}},
          {{"address", "party-0.example:7401"}, {"address", "[::1]:1"}, {"address", "127.0.0.1:65535"}},
          {{"profile", profile}}};
}

}  // namespace

const Target user_files = {run, seeds};

}  // namespace tercet::fuzz
