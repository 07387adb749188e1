#include "client/command/journal.h"

#include "client/local_cluster.h"
#include "client/notes.h"
#include "core/digest.h"
#include "core/error.h"
#include "party/config.h"

namespace tercet {
namespace {

// Entries are stored, so how they are named and how ids follow from them never changes.

std::string entry_name(const std::string& collection_id, const std::string& contributor,
                       const NumberedRecords& input) {
  Sha256 hash;
  const auto add = [&](const std::string& field) { hash.add(concat(field.size(), ':')).add(field); };
  add(collection_id);
  add(contributor);
  for (std::size_t index = 0; index < input.records.size(); ++index) {
    add(input.records[index].text);
    add(input.records[index].pair.value_or(""));
    add(input.subjects.empty() ? "" : input.subjects[index]);
  }
  return to_hex(hash.finish());
}

void add_ids(std::vector<std::string>& ids, const std::string& seed, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    ids.push_back(to_hex(Sha256().add(concat(seed, ' ', index)).finish()).substr(0, 32));
  }
}

std::string contributor_of(const std::string& cluster_file) {
  return rpc::read_identity(load_client_config(cluster_file).credentials.certificate).name;
}

}  // namespace

Journal::Journal(const sdk::CollectionInfo& collection, bool is_local, const NumberedRecords& input)
    : file_(tercet_home() / "journal" /
            entry_name(collection.id, is_local ? "" : contributor_of(collection.cluster), input)),
      records_(input.records.size()) {}

std::vector<std::string> Journal::ids(bool anew) const {
  const Note seeds = update_note(file_, [&](Note& note) {
    if (anew || note.empty()) note.push_back(sdk::random_id());
  });
  std::vector<std::string> ids;
  add_ids(ids, seeds.back(), records_);
  return ids;
}

std::vector<std::string> Journal::past_ids() const {
  std::vector<std::string> ids;
  for (const std::string& seed : read_note(file_)) add_ids(ids, seed, records_);
  return ids;
}

}  // namespace tercet
