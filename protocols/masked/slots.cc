#include "protocols/masked/slots.h"

#include <algorithm>
#include <numeric>

#include "core/fixed_point.h"
#include "protocols/masked/comparisons.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/inputs.h"

namespace tercet::masked {
namespace {

Operand ones(Local local, std::size_t count) {
  return local.known_operand(std::vector<Word>(count, 1));
}

/// Joined as if they were terms, which copies their words.
Operand joined(Local local, const Operand& a, const Operand& b) {
  return {local.join(std::array{Terms{a.words, kFullRing}, Terms{b.words, kFullRing}}).words, kFullRing};
}

/// 1 for the last `length` of `slots`.
Operand last_of(Session& session, std::size_t slots, const Terms& length) {
  if (length.size() == 0) return ones(session.local(), slots);
  std::vector<Word> reversed(slots);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return session.local().take(presence(session, length, slots), reversed, 1);
}

/// Clears all but the first `keep` ones of `present`.
Operand first_of(Session& session, const Operand& present, const Terms& keep) {
  const Local local = session.local();
  const int bits = std::max(2, index_bits(present.size() + 1));
  const Operand ranks = {prefix_sums(local, {present.words}, present.size()).words, kFullRing};
  // Unless `keep` is first made a whole number, differences could wrap round and leave a suffix.
  const Terms excess = local.subtract(as_terms(ranks), as_terms(low_part(session, keep, bits)), each_row(1));
  const Terms stays = sign_bits(session, narrow(session, excess.plus(-Word{1}), 0, bits + 1), kFullRing);
  return refresh(session, local.multiply(refresh(session, stays, 0, kFullRing), present), 0, kFullRing);
}

}  // namespace

PagedSequence::PagedSequence(Device& device, PagePool& pool, std::size_t slots, const SavedSequence& saved)
    : pages(pool, slots, saved.pages),
      present{device.upload_words(saved.present), kFullRing},
      lead{device.upload_words(saved.lead), kFullRing} {}

SavedSequence PagedSequence::save(Device& device, std::size_t slots) const {
  SavedSequence saved;
  saved.pages = pages.save(slots);
  saved.present = device.download_words(present.words);
  saved.lead = device.download_words(lead.words);
  return saved;
}

void PagedSequence::extend(Session& session, const Extension& extension) {
  const Local local = session.local();
  const std::size_t slots = extension.slots;
  const auto length = extension.length.as<Terms>();
  if (extension.first == 0) {
    present = last_of(session, slots, length);
    lead = extension.by_slot
               ? local.times(row_sums(local, as_terms(present), Rows(1, slots)), -Word{1}, 0).plus(slots)
               : Terms{local.device().zeros(1), kFullRing};
    lead = local.join({&lead, 1});  // So that its words are plain terms.
    return;
  }
  if (extension.first > present.size())
    present = joined(local, present, ones(local, extension.first - present.size()));
  Operand added;
  session.together({[&] { present = first_of(session, present, extension.keep.as<Terms>()); },
                    [&] { added = last_of(session, slots, length); }});
  present = joined(local, present, added);
}

Terms PagedSequence::next_position(Local local) const {
  return local.add(row_sums(local, as_terms(present), Rows(1, present.size())), lead);
}

void SecretAngles::place(Session& session, const Terms& positions, std::size_t slots) {
  factors_.clear();
  reached_ = {};
  if (positions.size() == 0) return;
  if (rows_ != rotation_table_rows(slots)) differences_.clear();
  rows_ = rotation_table_rows(slots);
  reached_ = presence(session, positions.plus(1), rows_);
}

/// A public linear map of operands gives operands.
Operand SecretAngles::factors(Local local, const Rotation& rotation, int fraction) {
  if (reached_.size() == 0) return {};
  if (factors_.contains(fraction)) return factors_[fraction];
  constexpr int kWordBits = 64;
  Device& device = local.device();
  if (!differences_.contains(fraction)) {
    const std::size_t width = 2 * rotation.frequencies.size();
    const std::vector<std::int64_t>& table = tables_.get(rotation, rows_, fraction);
    std::vector<Word> steps(rows_ * width);
    for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = table[i] - (i < width ? 0 : table[i - width]);
    differences_[fraction] =
        device.pack_as({.transposed = true}, device.upload_words(steps), {1, width, rows_}, kWordBits);
  }
  return factors_[fraction] = {
             device.multiply(reached_.words, reached_.size() / rows_, differences_[fraction], kWordBits),
             kFullRing, fraction};
}

}  // namespace tercet::masked
