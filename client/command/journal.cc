#include "client/command/journal.h"

#include <openssl/evp.h>

#include <algorithm>
#include <set>

#include "client/local_cluster.h"
#include "client/notes.h"
#include "core/digest.h"
#include "core/error.h"
#include "party/config.h"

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
    : records_(input.records.size()) {
  const std::filesystem::path folder = tercet_home() / "journal";
  std::set<std::string> stored;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent))
    stored.insert(entry.path().filename());

  EntryName name;
  name.add(collection.id);
  name.add(is_local ? "" : contributor_of(collection.cluster));
  for (std::size_t index = 0; index < records_; ++index) {
    name.add(input.records[index].text);
    name.add(input.records[index].pair.value_or(""));
    name.add(input.subjects.empty() ? "" : input.subjects[index]);
    if (!stored.empty() && stored.contains(name.text())) entries_[index + 1] = folder / name.text();
  }
  whole_ = folder / name.text();
}

void Journal::begin_anew() {
  update_note(whole_, [&](Note& note) { note.push_back(sdk::random_id()); });
  entries_[records_] = whole_;
}

void Journal::replace(std::vector<std::string>& ids) const {
  if (entries_.empty()) return;
  const auto& [records, file] = *entries_.rbegin();
  const Note seeds = read_note(file);
  std::vector<std::string> latest;
  if (!seeds.empty()) add_ids(latest, seeds.back(), records);
  std::ranges::move(latest, ids.begin());
}

std::vector<std::string> Journal::past_ids() const {
  std::vector<std::string> ids;
  for (const auto& [records, file] : entries_) {
    for (const std::string& seed : read_note(file)) add_ids(ids, seed, records);
  }
  return ids;
}

}  // namespace tercet
