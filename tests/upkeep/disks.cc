#include "tests/upkeep/disks.h"

#include <algorithm>

#include "core/mersenne.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;

void add_salts(const std::optional<Seal>& seal, Held& held) {
  for (std::size_t side = 0; seal && side < 2; ++side)
    held.keys.at(side).emplace_back(reinterpret_cast<const char*>(seal->salts.at(side).data()),
                                    sizeof(Digest));
}

std::vector<collection::HeldRecord> read_all(collection::Store& store, const collection::Settings& shelf) {
  std::vector<collection::HeldRecord> records;
  store.each_after(shelf, "", 1 << 20, [&](std::int64_t row, const collection::Record& /*record*/) {
    records.push_back(store.read(shelf, row));
  });
  return records;
}

Held shelf_on(const fs::path& data, int party, bool answers) {
  collection::Store store(data, party);
  const collection::Settings notes = store.find("notes").at(0);
  Held held = {party};
  for (const collection::HeldRecord& record : read_all(store, answers ? notes.answers() : notes)) {
    for (std::size_t side = 0; side < 2; ++side)
      std::ranges::copy(record.components.at(side), std::back_inserter(held.components.at(side)));
    add_salts(record.seal, held);
  }
  return held;
}

}  // namespace

Held weights_on(const fs::path& data, int party, Modulus modulus) {
  const auto file = Store(data, party).find("tiny");
  const PartSource parts = file->parts();
  const ModelCard card = card_from_json(read_card_json(file->header(), parts));
  Held held = {party};
  const auto read = [&](Modulus scheme, const TensorShare& tensor) {
    for (std::size_t side = 0; scheme == modulus && side < 2; ++side) {
      const Component& component = tensor.share.at(side);
      std::ranges::copy(expand(component, tensor.rows * tensor.columns, modulus),
                        std::back_inserter(held.components.at(side)));
      if (component.seed) held.keys.at(side).push_back(seed_bytes(component));
    }
  };
  add_salts(upkeep::each_tensor(file->header(), card, parts, read), held);
  return held;
}

Held records_on(const fs::path& data, int party) {
  return shelf_on(data, party, false);
}

Held answers_on(const fs::path& data, int party) {
  return shelf_on(data, party, true);
}

Words combine(const Held& first, const Held& second, Modulus modulus) {
  Words sum = second.components.at(second.party == next_party(first.party) ? 1 : 0);
  for (const Words& component : first.components) {
    for (std::size_t i = 0; i < sum.size(); ++i)
      sum[i] = modulus == Modulus::ring ? sum[i] + component.at(i) : mersenne::add(sum[i], component.at(i));
  }
  return sum;
}

void forge_model(const fs::path& data, int party, const std::function<void(TensorShare&)>& change_tensor,
                 const std::function<void(std::optional<Seal>&)>& change_seal) {
  Store store(data, party);
  const auto file = store.find("tiny");
  const PartSource parts = file->parts();
  const std::string card = read_card_json(file->header(), parts);
  upkeep::TensorWriter writer(store, file->header(), card);
  bool first = true;
  std::optional<Seal> seal = upkeep::each_tensor(file->header(), card_from_json(card), parts,
                                                 [&](Modulus modulus, TensorShare tensor) {
                                                   if (std::exchange(first, false) && change_tensor)
                                                     change_tensor(tensor);
                                                   writer.write(modulus, tensor);
                                                 });
  if (change_seal) change_seal(seal);
  store.commit(*writer.finish(seal));
}

void forge_records(const fs::path& data, int party,
                   const std::function<void(collection::HeldRecord&)>& change) {
  collection::Store store(data, party);
  const collection::Settings notes = store.find("notes").at(0);
  std::vector<collection::HeldRecord> records = read_all(store, notes);
  std::ranges::for_each(records, change);
  store.put(notes, records);
}

}  // namespace tercet::test
