#include "tools/command/collections/journal.h"

#include <openssl/evp.h>

#include <algorithm>
#include <functional>
#include <set>

#include "api/config/party_config.h"
#include "client/cluster/local_cluster.h"
#include "client/notes.h"
#include "core/digest.h"
#include "core/error.h"

namespace tercet {
namespace {

// Entries are stored, so how they are named and how ids follow from them never changes.

/// Hashes fields, and names the entry for those so far.
class EntryName {
 public:
  EntryName() { ensure(EVP_DigestInit(state_.get(), EVP_sha256()) == 1, "SHA-256 is not available"); }

  void add(const std::string& field) {
    const std::string framed = concat(field.size(), ':', field);
    EVP_DigestUpdate(state_.get(), framed.data(), framed.size());
  }

  [[nodiscard]] std::string text() const {
    const State copy(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    Digest digest{};
    ensure(EVP_MD_CTX_copy(copy.get(), state_.get()) == 1 &&
               EVP_DigestFinal(copy.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1,
           "SHA-256 failed");
    return to_hex(digest);
  }

 private:
  using State = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;
  State state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

constexpr std::size_t kIdLength = 32;

void add_ids(std::vector<std::string>& ids, const std::string& seed, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    ids.push_back(to_hex(Sha256().add(concat(seed, ' ', index)).finish()).substr(0, kIdLength));
  }
}

/// The ids in the notes of `add --again`, oldest first, each with its record's place in `derived`.
std::vector<std::pair<std::size_t, std::string>> given_again(const std::filesystem::path& file,
                                                             const std::vector<std::string>& derived) {
  std::map<std::string_view, std::size_t> places;
  for (std::size_t index = 0; index < derived.size(); ++index) places[derived[index]] = index;
  std::vector<std::pair<std::size_t, std::string>> given;
  for (int number = 0;; ++number) {
    const Note note = read_note(concat(file.string(), '-', number));
    for (const std::string& line : note) {
      const std::size_t space = line.find(' ');
      const auto place = places.find(std::string_view(line).substr(0, space));
      if (place != places.end()) given.emplace_back(place->second, line.substr(space + 1));
    }
    if (note.size() < kMostNoteLines) return given;
  }
}

EntryName name_for(const sdk::CollectionInfo& collection, bool is_local) {
  EntryName name;
  name.add(collection.id);
  name.add(is_local
               ? ""
               : rpc::read_identity(load_client_config(collection.cluster).credentials.certificate).name);
  return name;
}

}  // namespace

FileNotes file_notes(const sdk::CollectionInfo& collection, bool is_local, const Source& source) {
  return {tercet_home() / "journal" / ("files-" + name_for(collection, is_local).text()), source};
}

Journal::Journal(const sdk::CollectionInfo& collection, bool is_local, const NumberedRecords& input,
                 std::vector<std::string> derived)
    : derived_(std::move(derived)) {
  const std::filesystem::path folder = tercet_home() / "journal";
  std::set<std::string> stored;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent))
    stored.insert(entry.path().filename());

  EntryName name = name_for(collection, is_local);
  again_ = folder / ("again-" + name.text());
  for (std::size_t index = 0; index < input.records.size(); ++index) {
    name.add(input.records[index].text);
    name.add(input.records[index].pair.value_or(""));
    name.add(input.subjects.empty() ? "" : input.subjects[index]);
    if (!stored.empty() && stored.contains(name.text())) entries_[index + 1] = folder / name.text();
  }
}

void Journal::begin_anew() const {
  for (std::size_t number = 0, next = 0; next < derived_.size(); ++number) {
    update_note(concat(again_.string(), '-', number), [&](Note& note) {
      while (next < derived_.size() && note.size() < kMostNoteLines)
        note.push_back(concat(derived_[next++], ' ', sdk::random_id()));
    });
  }
}

std::vector<std::string> Journal::latest_ids(const std::set<std::string>& clear_ids) const {
  std::vector<std::string> ids = derived_;
  for (const auto& [records, file] : entries_) {
    for (const std::string& seed : read_note(file)) {
      std::vector<std::string> given;
      add_ids(given, seed, records);
      for (std::size_t index = 0; index < records; ++index) {
        if (clear_ids.contains(given[index])) ids.at(index) = given[index];
      }
    }
  }
  for (auto& [index, id] : given_again(again_, derived_)) ids[index] = std::move(id);
  return ids;
}

std::vector<std::string> Journal::past_ids() const {
  std::vector<std::string> ids = derived_;
  for (const auto& [records, file] : entries_) {
    for (const std::string& seed : read_note(file)) add_ids(ids, seed, records);
  }
  for (auto& [index, id] : given_again(again_, derived_)) ids.push_back(std::move(id));
  return ids;
}

std::vector<std::string> Journal::unmatched(const std::set<std::string>& clear_ids) const {
  if (clear_ids.empty()) return {};
  std::set<std::string> rest = clear_ids;
  for (const std::string& id : past_ids()) rest.erase(id);
  std::erase_if(rest, std::not_fn(looks_derived));
  return {rest.begin(), rest.end()};
}

}  // namespace tercet
