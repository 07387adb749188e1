#include "party/upkeep/tensor_stream.h"

#include <algorithm>

namespace tercet::upkeep {

std::optional<Seal> each_tensor(const v1::ModelHeader& header, const ModelCard& card, const PartSource& parts,
                                const std::function<void(Modulus, TensorShare)>& visit) {
  std::optional<Seal> seal;
  for (const Modulus modulus : moduli_of(header)) {
    TensorReader reader(list_tensors(card), parts);
    while (std::optional<TensorShare> tensor = reader.next()) visit(modulus, std::move(*tensor));
    seal = reader.seal();
  }
  return seal;
}

TensorWriter::TensorWriter(const Store& store, const v1::ModelHeader& header, const std::string& card)
    : draft_(store.begin(header)) {
  v1::ModelPart part;
  part.set_card(card);
  draft_->append(part);
}

void TensorWriter::write(Modulus modulus, const TensorShare& tensor) {
  if (modulus_ && modulus_ != modulus) {
    v1::ModelPart part;
    part.set_next_scheme(scheme_name(modulus));
    draft_->append(part);
  }
  modulus_ = modulus;
  write_tensor(tensor, [&](const v1::ModelPart& part) { draft_->append(part); });
  if (tensor.clear) return;
  for (std::size_t side = 0; side < 2; ++side) hashes_.at(side).add(tensor.share.at(side));
}

std::unique_ptr<ShareDraft> TensorWriter::finish(const std::optional<Seal>& seal) {
  v1::ModelPart part;
  if (seal) {
    write_seal(*seal, *part.mutable_seal());
    draft_->append(part);
  }
  part.mutable_end();
  draft_->append(part);
  return std::move(draft_);
}

void send_words(Peers& peers, int to, std::span<const std::uint64_t> words) {
  for (std::size_t first = 0; first < words.size(); first += kPieceWords) {
    const std::span piece = words.subspan(first, std::min(kPieceWords, words.size() - first));
    peers.throttle(to);
    peers.send(to, SharedBytes::copy_of(std::as_bytes(piece)), Phase::offline);
  }
}

std::vector<std::uint64_t> receive_words(Peers& peers, int from, std::size_t size) {
  std::vector<std::uint64_t> words(size);
  for (std::size_t first = 0; first < size; first += kPieceWords)
    peers.receive(
        from, std::as_writable_bytes(std::span(words).subspan(first, std::min(kPieceWords, size - first))));
  return words;
}

}  // namespace tercet::upkeep
