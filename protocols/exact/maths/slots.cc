#include "protocols/exact/maths/slots.h"

#include <numeric>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/clear/rotation.h"
#include "protocols/exact/gates.h"
#include "protocols/exact/maths/inputs.h"

namespace tercet::exact {
namespace {

SavedSequence::HostParts to_host(Device& device, const Parts& parts) {
  SavedSequence::HostParts words;
  for (int part = 0; part < parts.count(); ++part)
    words.push_back(device.download_words(parts.words.at(part)));
  return words;
}

Parts to_device(Device& device, const SavedSequence::HostParts& words) {
  Parts parts;
  for (std::size_t part = 0; part < words.size(); ++part)
    parts.words.at(part) = device.upload_words(words[part]);
  return parts;
}

/// Of two single planes.
Bits concatenated(Scheme& ring, const Bits& a, const Bits& b) {
  Indices sources(a.count + b.count);
  for (std::size_t i = 0; i < sources.size(); ++i)
    sources[i] = i < a.count ? i : i - a.count + 64 * a.words();
  return ring.take(Bits{join(ring.device(), std::array{a.parts, b.parts}), 64 * (a.words() + b.words())},
                   sources);
}

/// Set for all but the last `length` of `slots`.
Bits all_but_last(Scheme& ring, std::size_t slots, const Number& length) {
  if (length.size() == 0) return ring.known_bits(Indices(slots), 1);
  Indices reversed(slots);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return ring.take(padding_after(ring, length, slots), reversed);
}

/// Sets all but the first `keep` bits of `padding` that are clear.
Bits all_but_first(Scheme& ring, const Bits& padding, const Number& keep) {
  const int bits = index_bits(padding.count + 1);
  Bits ranks;
  Bits most;
  ring.together({[&] {
                   const Number present = ring.affine(compose_unsigned(ring, padding, bits), -1, 1);
                   ranks = read_low_bits(ring, ring.running_sums(present, Runs(1, padding.count)), bits);
                 },
                 [&] { most = ring.take(read_low_bits(ring, keep, bits), Indices(padding.count)); }});
  const Function hide = {"hide", [](Circuit& circuit, const Wires& all) {
                           const std::size_t half = all.size() / 2;
                           const Wire stays =
                               difference(circuit, part(all, 0, half), part(all, half, half)).back();
                           return Wires{~circuit.both(stays, ~all.back())};
                         }};
  return ring.evaluate(hide, {most, ranks, padding});
}

}  // namespace

SavedSequence CachedSequence::save(Device& device, std::size_t filled) const {
  SavedSequence saved;
  saved.slots = filled;
  saved.marked = padding.count;
  saved.padding = to_host(device, padding.parts);
  for (const auto& [layer, blocks] : layers) {
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const Number& block = blocks.at(i);
      saved.layers[layer].at(i) = {to_host(device, block.parts.slice(0, block.size() / slots * filled)),
                                   block.ring};
    }
  }
  return saved;
}

void CachedSequence::restore(Device& device, const SavedSequence& saved) {
  padding = {to_device(device, saved.padding), saved.marked};
  for (const auto& [layer, blocks] : saved.layers) {
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const Parts filled = to_device(device, blocks.at(i).parts);
      const Parts block = Parts::allocate(device, filled.count(), filled.size() / saved.slots * slots);
      copy(device, filled, block.slice(0, filled.size()));
      layers[layer].at(i) = {block, blocks.at(i).ring};
    }
  }
}

void CachedSequence::extend(Scheme& ring, const Extension& extension) {
  ensure(!extension.by_slot, "an exact protocol's positions have no padding");
  const auto length = extension.length.as<Number>();
  if (extension.first == 0) {
    padding = all_but_last(ring, extension.slots, length);
    return;
  }
  if (extension.first > padding.count)
    padding = concatenated(ring, padding, ring.known_bits(Indices(extension.first - padding.count), 1));
  Bits added;
  ring.together({[&] { padding = all_but_first(ring, padding, extension.keep.as<Number>()); },
                 [&] { added = all_but_last(ring, extension.slots, length); }});
  padding = concatenated(ring, padding, added);
}

Number CachedSequence::next_position(Scheme& ring, int bits) const {
  return ring.affine(ring.sums(compose_unsigned(ring, padding, bits), Runs(1, padding.count)), -1,
                     static_cast<std::int64_t>(padding.count));
}

void SecretAngles::place(const Number& positions, std::size_t slots) {
  positions_ = positions;
  rows_ = rotation_table_rows(slots);
  factors_.clear();
}

Number SecretAngles::factors(Scheme& scheme, const Rotation& rotation, int fraction) {
  if (factors_.contains(fraction)) return factors_[fraction];
  const std::size_t width = 2 * rotation.frequencies.size();
  const Number table = scheme.known(std::span(tables_.get(rotation, rows_, fraction)).first(rows_ * width));
  return factors_[fraction] =
             look_up_rows(scheme, positions_, scheme.gather(table, {{width, 1}, {rows_, width}}), rows_,
                          kMaxSplitBits + 1);
}

/// Each column is the dot product of itself and its partner with a cosine and a sine.
Number SecretAngles::rotate(Scheme& scheme, const Number& x, const Rotation& rotation, int fraction,
                            int ring) {
  const std::size_t head_width = 2 * rotation.frequencies.size();
  const std::size_t width = x.size() / positions_.size();
  Indices columns(2 * x.size());
  Indices angles(columns.size());
  Integers signs(2 * head_width, 1);
  for (std::size_t pair = 0; pair < rotation.frequencies.size(); ++pair) {
    const auto [i, j] = pair_columns(rotation, pair);
    signs[2 * i + 1] = -1;
    for (std::size_t head = 0; head < x.size(); head += head_width) {
      columns[2 * (head + i)] = columns[2 * (head + j) + 1] = head + i;
      columns[2 * (head + j)] = columns[2 * (head + i) + 1] = head + j;
      const std::size_t cosine = head / width * head_width + 2 * pair;
      angles[2 * (head + i)] = angles[2 * (head + j)] = cosine;
      angles[2 * (head + i) + 1] = angles[2 * (head + j) + 1] = cosine + 1;
    }
  }
  return scheme.dots(scheme.times(scheme.take(x, columns), signs, each_row(signs.size())),
                     scheme.take(factors(scheme, rotation, fraction), angles), 2, ring);
}

}  // namespace tercet::exact
