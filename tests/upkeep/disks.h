#pragma once

// What someone who has a party's disk can read from it.

#include <filesystem>

#include "core/portable.h"
#include "party/collection/store.h"
#include "party/upkeep/tensor_stream.h"

namespace tercet::test {

using Words = std::vector<Word>;

/// One party's two components of some secrets, one after another.
struct Held {
  int party = 0;
  std::array<Words, 2> components;
  std::array<std::vector<std::string>, 2> keys;  ///< Each side's seeds and salts.
};

/// Of the model "tiny".
Held weights_on(const std::filesystem::path& data, int party, Modulus modulus = Modulus::ring);

/// Of the collection "notes".
Held records_on(const std::filesystem::path& data, int party);
Held answers_on(const std::filesystem::path& data, int party);

/// The sum of the three components, with the first party's copy of the one that both have.
Words combine(const Held& first, const Held& second, Modulus modulus = Modulus::ring);

/// Writes a party's share of "tiny" again, with right checksums, as a dishonest party would.
void forge_model(const std::filesystem::path& data, int party,
                 const std::function<void(TensorShare&)>& change_tensor,
                 const std::function<void(std::optional<Seal>&)>& change_seal = {});

/// The same for each record of "notes".
void forge_records(const std::filesystem::path& data, int party,
                   const std::function<void(collection::HeldRecord&)>& change);

}  // namespace tercet::test
