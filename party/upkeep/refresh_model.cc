// c0 and c2 are seeds, which their holders replace. c1 takes up the two differences, each of which reaches
// the holder of c1 that lacks it from the other, and is vouched for by party 2.

#include <algorithm>

#include "core/mersenne.h"
#include "party/collection/agreement.h"
#include "party/store/joint_seal.h"
#include "party/upkeep/models.h"
#include "party/upkeep/tensor_stream.h"

namespace tercet::upkeep {
namespace {

using Words = std::vector<Word>;

void add_to(Words& sum, const Words& part, Modulus modulus) {
  for (std::size_t i = 0; i < sum.size(); ++i)
    sum[i] = modulus == Modulus::ring ? sum[i] + part[i] : mersenne::add(sum[i], mersenne::reduce(part[i]));
}

class TensorRefresher {
 public:
  TensorRefresher(JointCall& joint, const std::string& sharing)
      : joint_(joint), self_(joint.peers().self()), keys_(joint.confirm("refresh as " + sharing)) {}

  void refresh(Modulus modulus, TensorShare& tensor) {
    const std::size_t size = tensor.rows * tensor.columns;
    if (self_ == 2) {
      // Party 0 lacks c2, and party 1 lacks c0.
      for (const int to : {0, 1}) joint_.tell(to, digest_of(reseed(tensor, to, modulus)));
    } else {
      const std::size_t seeded = self_;  // c0 is party 0's first component, and c2 is party 1's second.
      Component& middle = tensor.share.at(1 - seeded);
      middle = {.words = expand(middle, size, modulus)};
      const Words own = reseed(tensor, seeded, modulus);
      const Words other = swap(own);
      if (digest_of(other) != joint_.hear(2)) {
        fail(ErrorKind::cheating, "parties ", 1 - self_, " and 2 differ on their common component of tensor ",
             tensor.name, ", so one of them has altered it. Nothing was changed.");
      }
      add_to(middle.words, own, modulus);
      add_to(middle.words, other, modulus);
    }
    ++tensors_;
  }

 private:
  static std::string digest_of(const Words& words) {
    return to_hex(Sha256().add(std::as_bytes(std::span(words))).finish());
  }

  /// Gives a component a seed that only its two holders know, and returns the old less the new.
  Words reseed(TensorShare& tensor, std::size_t side, Modulus modulus) const {
    const std::size_t size = tensor.rows * tensor.columns;
    Component& component = tensor.share.at(side);
    Words difference = expand(component, size, modulus);
    component = {.seed = derive_key(concat("seed ", tensors_), side == 0 ? keys_.previous : keys_.next)};
    const Words fresh = expand(component, size, modulus);
    for (std::size_t i = 0; i < size; ++i) {
      difference[i] =
          modulus == Modulus::ring ? difference[i] - fresh[i] : mersenne::subtract(difference[i], fresh[i]);
    }
    return difference;
  }

  /// A piece at a time, so that neither waits for the other to receive.
  Words swap(std::span<const Word> own) {
    Words other;
    other.reserve(own.size());
    for (std::size_t first = 0; first < own.size(); first += kPieceWords) {
      const std::span piece = own.subspan(first, std::min(kPieceWords, own.size() - first));
      send_words(joint_.peers(), 1 - self_, piece);
      std::ranges::copy(receive_words(joint_.peers(), 1 - self_, piece.size()), std::back_inserter(other));
    }
    return other;
  }

  JointCall& joint_;
  const int self_;
  const PairKeys keys_;
  std::size_t tensors_ = 0;
};

std::unique_ptr<ShareDraft> write_refreshed(JointCall& joint, const Store& store, const ShareFile& file) {
  v1::ModelHeader header = file.header();
  if (header.origin().empty()) header.set_origin(header.sharing());
  header.set_sharing(collection::draw_id(joint));
  TensorRefresher refresher(joint, header.sharing());

  const PartSource parts = file.parts();
  const std::string card = read_card_json(header, parts);
  TensorWriter writer(store, header, card);
  each_tensor(header, card_from_json(card), parts, [&](Modulus modulus, TensorShare tensor) {
    refresher.refresh(modulus, tensor);
    writer.write(modulus, tensor);
  });
  const ShareDigests digests = writer.digests();
  std::unique_ptr<ShareDraft> draft = writer.finish(seal_together(joint, std::span(&digests, 1)).at(0));
  draft->stage();
  joint.confirm("staged " + header.sharing());
  return draft;
}

}  // namespace

void refresh_model(const Step& step, Catalogue& catalogue, const std::string& name) {
  catalogue.settle(step.joint, name);
  catalogue.rewrite(name, [&](Store& store) -> std::unique_ptr<ShareDraft> {
    const std::shared_ptr<const ShareFile> file = store.find(name);
    if (!step.joint.all_say(file ? common_part(file->header()) : "")) {
      fail(ErrorKind::refused, "the parties do not hold the same sharing of model \"", name,
           "\". Rebuild a lost party with `tercet cluster recover`, or share the model again.");
    }
    if (!file || file->header().scheme() == kPublicScheme) return nullptr;
    if (!file->is_sealed()) step.meet_unsealed(concat("model \"", name, '"'));
    step.reply.set_refreshed(1);
    return write_refreshed(step.joint, store, *file);
  });
}

}  // namespace tercet::upkeep
