#include "tests/protocols/rig/audit.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "sharing/packed_bits.h"
#include "tests/protocols/rig/pads.h"

namespace tercet::test {
namespace {

std::vector<Message> messages_seen(const Transcript& transcript, const AuditOptions& options) {
  std::vector<Message> messages = transcript.views.at(options.party).received;
  std::span<const Word> result = transcript.views.at(next_party(options.party)).result;
  std::vector<ResultPart> parts = options.result_parts;
  if (options.result_bits > 0) parts.push_back({result.size(), options.result_bits});
  for (const auto& [count, bits] : parts) {
    ensure(count <= result.size(), "the result has fewer parts than the audit was told");
    std::vector<Word> packed(divide_up(count * bits, 64));
    for (std::size_t i = 0; i < count; ++i) write_field(packed.data(), i * bits, bits, result[i]);
    result = result.subspan(count);
    const auto bytes = std::as_bytes(std::span(packed)).first(divide_up(count * bits, 8));
    messages.emplace_back(bytes.begin(), bytes.end());
  }
  ensure(parts.empty() || result.empty(), "the audit was not told of every result");
  return messages;
}

}  // namespace

std::vector<Stream> streams_hidden_from(int party, const Transcript& transcript) {
  std::vector<Stream> streams = transcript.views.at(next_party(party)).drawn;
  std::erase_if(streams, [&](Stream stream) { return stream.key != next_party(party); });
  return streams;
}

std::string audit(const Program& program, const AuditOptions& options) {
  const Transcript transcript =
      run_program(program, {.removed = options.removed, .tile_bytes = options.tile_bytes});
  for (const View& view : transcript.views) {
    if (std::set(view.drawn.begin(), view.drawn.end()).size() != view.drawn.size())
      return "a keystream is drawn twice";
  }
  const std::vector<Message> original = messages_seen(transcript, options);
  const auto redraw = [&](Stream stream, int trial) {
    return messages_seen(run_program(program, {.removed = options.removed,
                                               .redrawn = stream,
                                               .trial = trial,
                                               .tile_bytes = options.tile_bytes}),
                         options);
  };
  std::set<std::size_t> unexplained;
  for (std::size_t i = 0; i < original.size(); ++i) unexplained.insert(i);

  // The message that `stream` pads, if it changes exactly one of those left, and in every bit.
  const auto padded_by = [&](Stream stream) -> std::optional<std::size_t> {
    constexpr int kLeastTrials = 3;
    constexpr int kMostTrials = 48;
    std::optional<std::size_t> target;
    Message flipped;
    for (int trial = 0; trial < (target ? kMostTrials : 12); ++trial) {
      const std::vector<Message> messages = redraw(stream, trial);
      for (const std::size_t i : unexplained) {
        if (messages.at(i) == original[i]) continue;
        if (target.value_or(i) != i) return std::nullopt;
        target = i;
        flipped.resize(original[i].size());
        for (std::size_t j = 0; j < flipped.size(); ++j) flipped[j] |= messages[i][j] ^ original[i][j];
      }
      if (target && trial >= kLeastTrials && every_bit_flipped(original[*target], flipped)) return target;
    }
    return std::nullopt;
  };

  // Later streams pad later messages, so going backwards mostly finishes in one sweep.
  std::vector<Stream> streams = streams_hidden_from(options.party, transcript);
  std::sort(streams.rbegin(), streams.rend());
  while (!unexplained.empty()) {
    std::vector<Stream> unused;
    for (const Stream stream : streams) {
      const std::optional<std::size_t> message = padded_by(stream);
      if (!message) {
        unused.push_back(stream);
        continue;
      }
      if (options.bit_by_bit &&
          !bits_move_apart([&](int trial) { return redraw(stream, trial).at(*message); })) {
        return concat("party ", options.party, "'s message ", *message, " uses a pad twice");
      }
      unexplained.erase(*message);
    }
    if (unused.size() == streams.size()) {
      return concat("party ", options.party, "'s message ", *unexplained.rbegin(), " has no pad of its own");
    }
    streams = unused;
  }
  return "";
}

}  // namespace tercet::test
