#include <cstring>
#include <set>

#include "core/digest.h"
#include "sharing/exact/proof_kernels.h"
#include "tests/protocols/rig/audit.h"
#include "tests/protocols/rig/exact_rig.h"
#include "tests/protocols/rig/pads.h"

namespace tercet::test {
namespace {

using exact::BitDomain;
using exact::IntegerDomain;
using Messages = std::vector<Message>;

constexpr std::size_t kTallies = exact::kSortings * exact::kBuckets;

bool commits_to(const Message& commitment, const Message& seed) {
  return seed.size() == sizeof(Digest) &&
         std::ranges::equal(commitment, Sha256().add("tercet seed 1").add(std::span(seed)).finish());
}

/// Whether three components open x, y, x · y and zeros.
template <class Domain>
bool opens_only_factors(const std::array<const Message*, kParties>& components) {
  using Element = typename Domain::Element;
  const std::size_t bytes = components[0]->size();
  std::vector<Element> opened(bytes / sizeof(Element));
  if (bytes % sizeof(Element) != 0 || opened.size() < kTallies + 3) return false;
  for (const Message* message : components) {
    std::vector<Element> component(opened.size());
    if (message->size() != bytes) return false;
    std::memcpy(static_cast<void*>(component.data()), message->data(), bytes);
    for (std::size_t i = 0; i < opened.size(); ++i) {
      // Of a bucket only the projection may be sent, so that its zero leaves one choice for the third.
      const bool is_bucket = i + kTallies >= opened.size();
      if (is_bucket && component[i] != Element{{Domain::project(component[i])}}) return false;
      opened[i] = Domain::add(opened[i], component[i]);
      if (is_bucket) opened[i] = {{Domain::project(opened[i])}};
    }
  }
  typename Domain::Sum product;
  Domain{}.add_product(product, opened[0], opened[1]);
  return Domain::finish(product) == opened[2] &&
         std::all_of(opened.begin() + 3, opened.end(), [](const Element& each) { return each == Element{}; });
}

/// Whether it comes twice, as from both holders of a component.
bool is_opening(const Messages& received, std::size_t index) {
  return index + 1 < received.size() && received[index].size() > kTallies * sizeof(Word) &&
         received[index] == received[index + 1];
}

/// The bytes of an element of the run's opening `number`, or 0 if it shows more than it should.
std::size_t element_bytes(const Transcript& run, std::size_t number) {
  std::array<const Message*, kParties> components = {};
  for (int party = 0; party < kParties; ++party) {
    const Messages& received = run.views.at(party).received;
    for (std::size_t i = 0, seen = 0; i < received.size(); ++i) {
      if (is_opening(received, i) && seen++ == number) components.at(party) = &received[i];
    }
    if (components.at(party) == nullptr) return 0;
  }
  if (opens_only_factors<IntegerDomain>(components)) return sizeof(IntegerDomain::Element);
  return opens_only_factors<BitDomain>(components) ? sizeof(BitDomain::Element) : 0;
}

/// What a party of aby3 receives, without what it could have worked out.
Messages news_for(int party, const Transcript& run) {
  const Messages& received = run.views.at(party).received;
  const auto was_sent = [&](const Message& digest) {
    return digest.size() == sizeof(Digest) &&
           std::ranges::count(run.views.at(next_party(party)).received, digest) +
                   std::ranges::count(run.views.at(previous_party(party)).received, digest) ==
               1;
  };
  Messages news;
  std::size_t openings = 0;
  for (std::size_t i = 0; i < received.size(); ++i) {
    if ((i > 0 && commits_to(received[i], received[i - 1])) || was_sent(received[i])) continue;
    news.push_back(received[i]);
    const std::size_t element = is_opening(received, i) ? element_bytes(run, openings++) : 0;
    if (element == 0) continue;
    ++i;
    news.back().resize(2 * element);
    // The factors' masks also change the three products that were shared before, so those count as later.
    const auto products = std::ranges::find(news.rbegin(), news.rend(), 3 * element, &Message::size);
    if (products != news.rend()) std::rotate(std::prev(products.base()), products.base(), news.end());
  }
  return news;
}

/// The first message that changes over some redrawings of a keystream, if it does so as under a pad.
std::optional<std::size_t> padded_message(const Messages& original, bool every_bit,
                                          const std::function<Messages(int trial)>& redraw) {
  std::size_t target = original.size();
  Message flipped;
  for (int trial = 0; trial < (target < original.size() ? 48 : 12); ++trial) {
    const Messages messages = redraw(trial);
    const std::size_t first = std::ranges::mismatch(original, messages).in1 - original.begin();
    if (first > target || first == original.size()) continue;
    if (first < target) flipped.assign(original[target = first].size(), {});
    for (std::size_t i = 0; i < flipped.size(); ++i)
      flipped[i] |= messages.at(first).at(i) ^ original[first][i];
    if (!every_bit || every_bit_flipped(original[first], flipped)) return target;
  }
  return std::nullopt;
}

}  // namespace

std::string audit_exact(Protocol protocol, const ExactProgram& program, const ExactAudit& options) {
  const int party = options.party;
  const auto seen_in = [&](const Transcript& run) {
    return detects_cheating(protocol) ? news_for(party, run) : run.views.at(party).received;
  };
  const ExactRun run = run_exact(protocol, program, {.removed = options.removed});
  for (const View& view : run.views) {
    if (std::set(view.drawn.begin(), view.drawn.end()).size() != view.drawn.size())
      return "a keystream is drawn twice";
  }
  const Messages original = seen_in(run);
  const std::vector<Stream> streams = streams_hidden_from(party, run);
  if (streams.size() < original.size()) return concat("party ", party, " has messages with no pad");

  std::set<std::size_t> padded;
  std::size_t untried = streams.size();
  for (std::size_t i = party % options.stride; i < streams.size(); i += options.stride, --untried) {
    const auto redraw = [&](int trial) {
      return seen_in(
          run_exact(protocol, program, {.removed = options.removed, .redrawn = streams[i], .trial = trial}));
    };
    const std::optional<std::size_t> message = padded_message(original, options.every_bit, redraw);
    if (!message) continue;
    if (options.bit_by_bit && !bits_move_apart([&](int trial) { return redraw(trial).at(*message); }))
      return concat("party ", party, "'s message ", *message, " uses a pad twice");
    padded.insert(*message);
  }
  if (padded.size() + untried >= original.size()) return "";
  std::size_t first = 0;
  while (padded.contains(first)) ++first;
  return concat("party ", party, " has a message with no pad of its own, from number ", first, " on");
}

}  // namespace tercet::test
