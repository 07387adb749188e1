#include "party/store/same_model.h"

#include <algorithm>
#include <set>

#include "core/mersenne.h"

namespace tercet {
namespace {

constexpr const char* kOtherCard = "another card";  // Said in place of a header.

using Words = std::vector<std::uint64_t>;

/// A party's two parts in the tests. Each secret is one party's `minuend` less the next party's `subtrahend`.
template <class Value>
using Parts = std::array<Value, 2>;
constexpr std::size_t kMinuend = 0;
constexpr std::size_t kSubtrahend = 1;

/// The tensors of one of a file's schemes.
class SchemeReader {
 public:
  /// That of `wanted`, if the file has it.
  SchemeReader(const ShareFile& file, Modulus wanted) {
    const PartSource source = file.parts();
    card_ = card_from_json(read_card_json(file.header(), source));
    const std::vector<Modulus> moduli = moduli_of(file.header());
    modulus_ = std::ranges::count(moduli, wanted) > 0 ? wanted : moduli.front();
    for (const Modulus each : moduli) {
      reader_.emplace(list_tensors(card_), source);
      if (each == modulus_) break;
      skip_rest();
    }
  }

  [[nodiscard]] const ModelCard& card() const { return card_; }
  [[nodiscard]] Modulus modulus() const { return modulus_; }

  /// Of the next tensor with this name.
  Parts<Words> parts_of(const std::string& name) {
    std::optional<TensorShare> tensor = reader_->next();
    while (tensor && tensor->name != name) tensor = reader_->next();
    if (!tensor) fail(ErrorKind::internal, "a share lacks tensor ", name);
    const std::size_t size = tensor->rows * tensor->columns;
    Parts<Words> parts = {expand(tensor->share[0], size, modulus_), expand(tensor->share[1], size, modulus_)};
    const bool ring = modulus_ == Modulus::ring;
    for (std::size_t i = 0; i < size; ++i) {
      const std::uint64_t first = parts[0][i];
      const std::uint64_t second = parts[1][i];
      parts[kMinuend][i] = ring ? first + second : mersenne::add(first, second);
      parts[kSubtrahend][i] = ring ? 0 - second : mersenne::subtract(0, second);
    }
    return parts;
  }

 private:
  void skip_rest() {
    while (reader_->next()) {
    }
  }

  ModelCard card_;
  Modulus modulus_ = Modulus::ring;
  std::optional<TensorReader> reader_;
};

std::vector<TensorInfo> common_tensors(const ModelCard& card, const ModelCard& other) {
  std::set<std::string> others;
  for (const TensorInfo& each : list_tensors(other)) others.insert(each.name);
  std::vector<TensorInfo> tensors = list_tensors(card);
  std::erase_if(tensors, [&](const TensorInfo& each) { return !others.contains(each.name); });
  return tensors;
}

/// Hashes this party's parts of before − after.
void add_differences(JointCall& joint, SchemeReader& before, SchemeReader& after, Parts<Sha256>& hashes) {
  const bool ring = after.modulus() == Modulus::ring && before.modulus() == Modulus::ring;
  const auto subtract = [ring](std::uint64_t one, std::uint64_t other) {
    return ring ? one - other : mersenne::subtract(mersenne::reduce(one), mersenne::reduce(other));
  };
  for (const TensorInfo& tensor : common_tensors(after.card(), before.card())) {
    joint.check();
    Parts<Words> differences = before.parts_of(tensor.name);
    const Parts<Words> parts = after.parts_of(tensor.name);
    for (const std::size_t part : {kMinuend, kSubtrahend}) {
      Words& words = differences.at(part);
      std::ranges::transform(words, parts.at(part), words.begin(), subtract);
      hashes.at(part).add(std::as_bytes(std::span(words)));
    }
  }
}

/// These never leave the party.
Parts<Digest> finish(Parts<Sha256>& hashes) {
  return {hashes[kMinuend].finish(), hashes[kSubtrahend].finish()};
}

/// Of old − fresh. Nothing if the cards differ.
std::optional<Parts<Digest>> digest_differences(JointCall& joint, const ShareFile& old,
                                                const ShareFile& fresh, bool may_grow) {
  Parts<Sha256> hashes;
  for (const Modulus modulus : moduli_of(fresh.header())) {
    SchemeReader before(old, modulus);
    SchemeReader after(fresh, modulus);
    if (!is_same_card(before.card(), after.card(), may_grow)) return std::nullopt;
    // The card has the digests of public weights.
    if (!after.card().plan.has_public_weights()) add_differences(joint, before, after, hashes);
  }
  return finish(hashes);
}

std::string text_of(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

std::string keyed(const Key& key, std::string_view purpose, const Digest& digest = {}) {
  return text_of(Sha256().add(derive_key(purpose, key).expose_secret()).add(digest).finish());
}

std::string exclusive_or(std::string one, std::string_view other) {
  std::ranges::transform(one, other, one.begin(), std::bit_xor<char>());
  return one;
}

/// The `judge` gets a tag from one of the other two, and from the second their proof under its own tag.
/// Returns the proof as this party sees it. The judge's is right just if the tags are equal, and it cannot
/// tell.
std::string proof_of(JointCall& joint, int judge, const PairKeys& keys, const Parts<Digest>& digests) {
  const int first = next_party(judge);
  if (joint.peers().self() == judge) {
    const std::string tag = joint.hear(first);
    const std::string locked = joint.hear(previous_party(judge));
    if (tag.size() != sizeof(Digest) || locked.size() != sizeof(Digest))
      fail(ErrorKind::cheating, "a party sent a malformed tag when two models were compared");
    return exclusive_or(tag, locked);
  }
  const bool is_first = joint.peers().self() == first;
  const Key& key = is_first ? keys.next : keys.previous;
  std::string proof = keyed(key, "proof");
  const std::string tag = keyed(key, "tag", digests.at(is_first ? kMinuend : kSubtrahend));
  joint.tell(judge, is_first ? tag : exclusive_or(tag, proof));
  return proof;
}

/// Whether the tests of all these judges pass. No single test's result is opened.
bool all_pass(JointCall& joint, const std::vector<int>& judges, const PairKeys& keys,
              const Parts<Digest>& digests) {
  std::string proofs;
  for (const int judge : judges) proofs += proof_of(joint, judge, keys, digests);
  const auto witness = [&](int party) {
    return text_of(Sha256().add(concat("tercet same model 2 ", party)).add(proofs).finish());
  };
  const std::array<std::string, kParties> said = joint.exchange(witness(joint.peers().self()));
  const bool equal = said == std::array{witness(0), witness(1), witness(2)};
  if (!joint.all_say(equal ? "equal" : "different"))
    fail(ErrorKind::cheating, "the parties came to different answers when they compared two models");
  return equal;
}

}  // namespace

bool are_all_zero(JointCall& joint, std::span<const std::uint64_t> minuends,
                  std::span<const std::uint64_t> subtrahends) {
  const PairKeys keys = joint.confirm(concat("all zero 1 ", minuends.size()));
  const Parts<Digest> digests = {Sha256().add(std::as_bytes(minuends)).finish(),
                                 Sha256().add(std::as_bytes(subtrahends)).finish()};
  return all_pass(joint, {0, 1, 2}, keys, digests);
}

bool has_more_tensors(const ModelCard& card, const ModelCard& other) {
  return common_tensors(card, other).size() < list_tensors(card).size();
}

bool is_same_card(ModelCard old, const ModelCard& fresh, bool may_grow) {
  if (!may_grow && has_more_tensors(fresh, old)) return false;
  old.tasks = fresh.tasks;
  return card_to_json(old) == card_to_json(fresh);
}

void check_schemes(JointCall& joint, const ShareFile& fresh) {
  const std::vector<Modulus> moduli = moduli_of(fresh.header());
  if (moduli.size() == 1) return;
  SchemeReader first(fresh, moduli.front());
  SchemeReader second(fresh, moduli.back());
  Parts<Sha256> hashes;
  add_differences(joint, first, second, hashes);
  if (all_pass(joint, {0, 1, 2}, joint.confirm("same schemes 1"), finish(hashes))) return;
  fail(ErrorKind::bad_input, "the two schemes that were sent for model \"", fresh.header().name(),
       "\" have different weights, so nothing was changed. Share it again.");
}

Comparison compare_models(JointCall& joint, const ShareFile* old, const ShareFile& fresh,
                          const ComparisonOptions& options) {
  std::optional<Parts<Digest>> digests;
  std::string own;
  try {
    if (old != nullptr) {
      digests = digest_differences(joint, *old, fresh, options.may_grow);
      own = digests ? common_part(old->header()) : kOtherCard;
    }
  } catch (const Error&) {
    joint.check();  // If that passes, its share is damaged, and the other two can do without it.
  }
  const std::array<std::string, kParties> held = joint.exchange(own);
  std::string account;
  for (const std::string& each : held) account += concat(each.size(), ':', each);
  const PairKeys keys = joint.confirm("same model 2 " + account);

  // An uploader can leave the parties with different sharings, and must not choose that way whose test
  // counts.
  std::set<std::string> accounts(held.begin(), held.end());
  accounts.erase("");
  const bool is_held = std::ranges::count(held, "") <= 1;
  if (!is_held || accounts.size() > 1 || accounts.contains(kOtherCard)) return {.is_held = is_held};

  const int holder = held[0].empty() ? 1 : 0;
  const auto header = parse_said<v1::ModelHeader>(holder, held.at(holder));
  std::vector<int> judges = {0, 1, 2};
  if (const auto* lost = std::ranges::find(held, ""); lost != held.end()) {
    // One of the only pair that can be tested may be the cheater.
    if (!options.is_trial && std::ranges::any_of(read_protocols(header), detects_cheating))
      return {.is_held = true, .needs_recovery = true};
    judges = {static_cast<int>(lost - held.begin())};
  }
  const bool equal = all_pass(joint, judges, keys, digests.value_or(Parts<Digest>()));
  return {.same = equal ? std::optional(header) : std::nullopt, .is_held = true};
}

}  // namespace tercet
