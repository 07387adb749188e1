#include "party/upkeep/models.h"
#include "party/upkeep/seal_parts.h"
#include "party/upkeep/tensor_stream.h"
#include "protocols/public_weight.h"

namespace tercet::upkeep {
namespace {

/// Null if it is missing, or damaged anywhere.
std::shared_ptr<const ShareFile> find_whole(const Recovery& recovery, Store& store, const std::string& name) {
  std::shared_ptr<const ShareFile> file;
  PartSource parts;
  v1::ModelPart part;
  do {
    recovery.joint.check();
    try {
      if (!file && !(file = store.find(name))) return nullptr;
      if (!parts) parts = file->parts();
      parts(part);
    } catch (const Error&) {
      recovery.notice("party ", recovery.lost, " had a damaged share of model \"", name, '"');
      return nullptr;
    }
  } while (!part.has_end());
  return file;
}

void give(const Recovery& recovery, const ShareFile& file) {
  JointCall& joint = recovery.joint;
  const PartSource parts = file.parts();
  const std::string card = read_card_json(file.header(), parts);
  if (recovery.self() == recovery.source(0)) joint.tell(recovery.lost, card);
  const auto send = [&](Modulus /*modulus*/, const TensorShare& tensor) {
    if (tensor.clear) {
      if (recovery.self() == recovery.source(0)) send_words(joint.peers(), recovery.lost, *tensor.clear);
      return;
    }
    const Component& component = tensor.share.at(recovery.common_side());
    joint.tell(recovery.lost, seed_bytes(component));
    send_words(joint.peers(), recovery.lost, component.words);
  };
  const std::optional<Seal> seal = each_tensor(file.header(), card_from_json(card), parts, send);
  joint.tell(recovery.lost, part_of(recovery, seal).SerializeAsString());
}

Component receive_component(JointCall& joint, int from, std::size_t size) {
  const std::string seed = joint.hear(from);
  if (seed.empty()) return {.words = receive_words(joint.peers(), from, size)};
  if (seed.size() != Key::kBytes) fail(ErrorKind::cheating, "party ", from, " sent a seed of the wrong size");
  return {.seed = read_seed(seed)};
}

std::shared_ptr<const std::vector<Word>> receive_public(JointCall& joint, int from, const TensorInfo& info) {
  auto words = std::make_shared<const std::vector<Word>>(
      receive_words(joint.peers(), from, public_words(info.rows, info.columns, info.use)));
  if (digest_of_public(*words) != info.digest)
    fail(ErrorKind::cheating, "party ", from, " has altered public weight ", info.name);
  return words;
}

std::unique_ptr<ShareDraft> take(const Recovery& recovery, const Store& store, v1::ModelHeader header) {
  JointCall& joint = recovery.joint;
  const std::string what = concat("model \"", header.name(), '"');
  const std::string card = joint.hear(recovery.source(0));
  if (card_digest(card) != header.card_digest())
    fail(ErrorKind::cheating, "party ", recovery.source(0), " has altered the card of ", what);

  header.set_party(recovery.lost);
  TensorWriter writer(store, header, card);
  const std::vector<TensorInfo> tensors = list_tensors(card_from_json(card));
  for (const Modulus modulus : moduli_of(header)) {
    for (const TensorInfo& info : tensors) {
      TensorShare tensor = {info.name, info.rows, info.columns};
      if (!info.digest.empty()) tensor.clear = receive_public(joint, recovery.source(0), info);
      for (std::size_t side = 0; side < 2 && !tensor.clear; ++side)
        tensor.share.at(side) = receive_component(joint, recovery.source(side), info.rows * info.columns);
      writer.write(modulus, tensor);
    }
  }

  std::array<v1::SealPart, 2> parts;
  for (std::size_t side = 0; side < 2; ++side)
    parts.at(side) = parse_said<v1::SealPart>(recovery.source(side), joint.hear(recovery.source(side)));
  return writer.finish(join_seal(recovery, parts, writer.digests(), what));
}

}  // namespace

bool recover_model(const Recovery& recovery, Catalogue& catalogue, const std::string& name) {
  catalogue.settle(recovery.joint, name, recovery.lost);
  bool exists = false;
  catalogue.rewrite(name, [&](Store& store) -> std::unique_ptr<ShareDraft> {
    const std::shared_ptr<const ShareFile> file =
        recovery.is_lost() ? find_whole(recovery, store, name) : store.find(name);
    const std::array<std::string, kParties> said =
        recovery.broadcast(file ? common_part(file->header()) : "");
    const std::string& agreed = said.at(recovery.source(0));
    if (agreed != said.at(recovery.source(1))) {
      fail(ErrorKind::refused, recovery.survivors(), " do not hold the same sharing of model \"", name,
           "\", so it cannot be rebuilt. Share it again, or remove it.");
    }
    exists = !agreed.empty();
    if (!exists && !said.at(recovery.lost).empty()) {
      recovery.notice("only party ", recovery.lost, " has a share of model \"", name,
                      "\". Remove it with `tercet model remove`.");
    }
    if (!exists || said.at(recovery.lost) == agreed) return nullptr;

    recovery.reply.set_copied(1);
    if (recovery.is_lost())
      return take(recovery, store, parse_said<v1::ModelHeader>(recovery.source(0), agreed));
    give(recovery, *file);
    return nullptr;
  });
  recovery.joint.confirm("recovered " + name);
  return exists;
}

}  // namespace tercet::upkeep
