#include "party/store/seal_check.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {

void SealCheck::add(const v1::ModelPart& part) {
  if (part.has_seal()) seal_ = read_seal(part.seal());
  if (const v1::TensorHeader& tensor = part.tensor(); tensor.seeds_size() == 2) {
    for (const int side : {0, 1}) {
      const Component component = {.seed = read_seed(tensor.seeds(side))};
      components_.at(side).add(component);
      words_due_.at(side) = component.seed ? 0 : std::uint64_t{tensor.rows()} * tensor.columns();
    }
  }

  if (words_due_ == decltype(words_due_){}) return;
  bytes_ += part.words();
  const std::vector<std::uint64_t> words = to_words(std::as_bytes(std::span(bytes_)));
  bytes_.erase(0, std::span(words).size_bytes());
  std::span rest = words;
  for (const int side : {0, 1}) {
    const std::size_t count = std::min<std::uint64_t>(words_due_.at(side), rest.size());
    components_.at(side).add_words(rest.first(count));
    words_due_.at(side) -= count;
    rest = rest.subspan(count);
  }
}

// Two holders whose copies of a component open one commitment have the same.
void SealCheck::finish(JointCall& joint, const std::string& model) {
  const auto holds = [&](std::size_t side) {
    return seal_->holds(joint.peers().self(), side, components_.at(side).finish());
  };
  if (seal_ && holds(0) && holds(1) && joint.all_say(to_hex(std::as_bytes(std::span(seal_->commitments)))))
    return;
  fail(ErrorKind::bad_input, "the shares that were sent for model \"", model,
       "\" do not fit together, so nothing was changed. Share it again.");
}

}  // namespace tercet
