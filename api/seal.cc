#include "api/seal.h"

#include <algorithm>
#include <cstring>

#include "api/party.pb.h"
#include "core/error.h"
#include "protocols/handshake.h"

namespace tercet {
namespace {

using Digests = google::protobuf::RepeatedPtrField<std::string>;

void write_digests(std::span<const Digest> digests, Digests& list) {
  for (const Digest& digest : digests)
    list.Add()->assign(reinterpret_cast<const char*>(digest.data()), digest.size());
}

void read_digests(const Digests& list, std::span<Digest> digests) {
  const auto fits = [](const std::string& each) { return each.size() == sizeof(Digest); };
  if (list.size() != std::ssize(digests) || !std::ranges::all_of(list, fits))
    fail(ErrorKind::bad_input, "a seal must have two salts and three commitments, of 32 bytes each");
  for (int i = 0; i < list.size(); ++i) std::memcpy(digests[i].data(), list[i].data(), sizeof(Digest));
}

}  // namespace

int component_number(int party, std::size_t side) {
  return side == 0 ? party : next_party(party);
}

Digest commit_to_component(int number, const Digest& salt, const Digest& component) {
  return Sha256().add(concat("tercet seal 1 ", number)).add(salt).add(component).finish();
}

bool Seal::holds(int party, std::size_t side, const Digest& component) const {
  const int number = component_number(party, side);
  return commitments.at(number) == commit_to_component(number, salts.at(side), component);
}

void ComponentDigest::add(const Component& component) {
  if (component.seed) {
    hash_.add("seed").add(component.seed->expose_secret());
  } else {
    hash_.add("word");
    add_words(component.words);
  }
}

std::array<Seal, kParties> seal_as_owner(const std::array<Digest, kParties>& components) {
  std::array<Digest, kParties> salts{};
  std::array<Digest, kParties> commitments{};
  for (int number = 0; number < kParties; ++number) {
    random_bytes(salts.at(number));
    commitments.at(number) = commit_to_component(number, salts.at(number), components.at(number));
  }
  const auto of = [&](int party) {
    return Seal{{salts.at(party), salts.at(next_party(party))}, commitments};
  };
  return {of(0), of(1), of(2)};
}

void write_seal(const Seal& seal, v1::Seal& message) {
  write_digests(seal.salts, *message.mutable_salts());
  write_digests(seal.commitments, *message.mutable_commitments());
}

Seal read_seal(const v1::Seal& message) {
  Seal seal;
  read_digests(message.salts(), seal.salts);
  read_digests(message.commitments(), seal.commitments);
  return seal;
}

}  // namespace tercet
