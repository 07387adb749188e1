#include "tests/protocols/rig/exact_rig.h"

#include <random>

#include "core/cpu_device.h"
#include "tests/protocols/rig/watched.h"

namespace tercet::test {
namespace {

using Shown = ExactParty::Shown;
using Form = Shown::Form;
using Wide = __int128_t;

constexpr Wide kPrime = (Wide{1} << 61) - 1;

Word in_field(Wide x) {
  return static_cast<Word>((x % kPrime + kPrime) % kPrime);
}

/// Compiling a circuit takes longer than running it on a few elements.
exact::Programs& programs() {
  static exact::Programs compiled;
  return compiled;
}

Shown download(Device& device, Form form, int width, std::size_t count, const exact::Parts& parts) {
  Shown shown = {form, width, count};
  for (int part = 0; part < parts.count(); ++part)
    shown.parts.at(part) = device.download_words(parts.words.at(part));
  return shown;
}

/// Word `i` of what the parties hold between them.
std::int64_t open_word(const std::vector<const Shown*>& shares, std::size_t i) {
  const Form form = shares[0]->form;
  const auto at = [&](std::size_t party) { return shares.at(party)->parts[0].at(i); };
  if (form == Form::field) {
    ensure(in_field(Wide{at(0)} + at(2)) == in_field(2 * Wide{at(1)}), "Shamir shares are not on a line");
    const Wide value = in_field(2 * Wide{at(0)} - at(1));
    return static_cast<std::int64_t>(value > kPrime / 2 ? value - kPrime : value);
  }
  const int ring = form == Form::bits ? 64 : shares[0]->width;
  Word sum = 0;
  for (std::size_t party = 0; party < shares.size(); ++party) {
    sum = form == Form::bits ? sum ^ at(party) : sum + at(party);
    ensure(form != Form::delivered || at(party) <= ones(ring), "a client is sent bits beyond its result");
    const std::vector<Word>& copy = shares[party]->parts[1];
    if (copy.empty()) continue;
    const Word gap = copy.at(i) ^ at((party + 1) % shares.size());
    ensure((form == Form::delivered ? gap : low_bits(gap, ring)) == 0, "two copies of a component differ");
  }
  return to_signed(sum, ring);
}

Numbers open_all(std::span<const std::vector<Shown>> parties) {
  Numbers values;
  for (std::size_t item = 0; item < parties[0].size(); ++item) {
    std::vector<const Shown*> shares;
    for (const std::vector<Shown>& party : parties) shares.push_back(&party.at(item));
    const Shown& first = *shares[0];
    Numbers words(first.parts[0].size());
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = open_word(shares, i);
    for (std::size_t i = 0; i < first.count; ++i) {
      Word value = first.form == Form::bits ? 0 : words[i];
      for (int plane = 0; first.form == Form::bits && plane < first.width; ++plane)
        value |= bit_at(words[plane * divide_up(first.count, 64) + i / 64], static_cast<int>(i % 64))
                 << plane;
      values.push_back(static_cast<std::int64_t>(value));
    }
  }
  return values;
}

}  // namespace

std::array<exact::Indices, 2> ExactParty::components(const Numbers& secret, int ring) {
  if (cleartext) return {exact::Indices(secret.begin(), secret.end())};
  std::mt19937_64 random(++sharings_);
  std::array<exact::Indices, kParties> all;
  for (const std::int64_t number : secret) {
    all[0].push_back(random());
    all[2].push_back(random());
    all[1].push_back(number - all[0].back() - all[2].back() + (random() & ~ones(ring)));
  }
  return {all.at(index), all.at(next_party(index))};
}

exact::Number ExactParty::words(const Numbers& secret, int ring) {
  const auto [own, next] = components(secret, ring);
  Device& device = scheme.device();
  return {{{device.upload_words(own), cleartext ? Buffer{} : device.upload_words(next)}}, ring};
}

exact::Number ExactParty::number(const Numbers& secret, int ring) {
  if (&scheme == &scheme.ring()) return words(secret, ring);
  std::mt19937_64 random(++sharings_);
  exact::Indices points;
  for (const std::int64_t each : secret) points.push_back(in_field(each + Wide{random()} * (index + 1)));
  return {{{scheme.device().upload_words(points)}}};
}

exact::Bits ExactParty::bits(const Numbers& secret, int width) {
  const std::size_t words = divide_up(secret.size(), 64);
  std::array<exact::Indices, kParties> all;
  all.fill(exact::Indices(width * words));
  for (int plane = 0; plane < width; ++plane) {
    for (std::size_t i = 0; i < secret.size(); ++i)
      all[0][plane * words + i / 64] |= bit_at(secret[i], plane) << (i % 64);
  }
  Device& device = scheme.device();
  if (cleartext) return {{{device.upload_words(all[0])}}, secret.size()};
  std::mt19937_64 random(++sharings_);
  for (std::size_t i = 0; i < all[0].size(); ++i) {
    for (const int other : {1, 2}) all[0][i] ^= all.at(other)[i] = random();
  }
  return {{{device.upload_words(all.at(index)), device.upload_words(all.at(next_party(index)))}},
          secret.size()};
}

void ExactParty::show(const exact::Number& x) {
  const Form form = !cleartext && x.parts.count() == 1 ? Form::field : Form::ring;
  shown.push_back(download(scheme.device(), form, x.ring, x.size(), x.parts));
}

void ExactParty::show(const exact::Bits& x) {
  shown.push_back(download(scheme.device(), Form::bits, static_cast<int>(x.planes()), x.count, x.parts));
}

void ExactParty::show(const ResultShare& x) {
  shown.push_back({Form::delivered, x.bits, x.words.size(), {x.words}});
}

ExactRun run_exact(Protocol protocol, const ExactProgram& program, const RigOptions& options) {
  std::array<std::vector<Shown>, kParties> shown;
  std::array<Traffic, kParties> traffic;
  Cost declared;
  const auto body = [&](Peers& peers, Device& device, Device& host) {
    const int self = peers.self();
    const auto scheme = exact::make_scheme(protocol, peers, device, host, keys_of(self), programs());
    ExactParty party(*scheme, self);
    program(party);
    traffic.at(self) = peers.traffic();
    scheme->verify();
    if (self == 0) declared = party.declared;
    std::vector<Word> words;
    for (Shown& each : party.shown) {
      for (const std::vector<Word>& part : each.parts) words.insert(words.end(), part.begin(), part.end());
      if (each.form != Form::delivered || result_copies(protocol) == 1) continue;
      each.count /= 2;
      std::ranges::copy(std::span(each.parts[0]).subspan(each.count), std::back_inserter(each.parts[1]));
      each.parts[0].resize(each.count);
    }
    shown.at(self) = std::move(party.shown);
    return words;
  };
  ExactRun run = {run_watched(body, options)};
  run.values = open_all(shown);
  run.declared = declared;
  for (const Traffic& each : traffic) {
    run.before_proofs.bytes += each.bytes;
    run.before_proofs.rounds = std::max(run.before_proofs.rounds, each.rounds);
  }
  return run;
}

Numbers run_clear(const ExactProgram& program) {
  const std::unique_ptr<Device> device = make_cpu_device();
  const auto scheme = exact::make_clear_scheme(*device, programs());
  ExactParty party(*scheme, 0);
  party.cleartext = true;
  program(party);
  return open_all({&party.shown, 1});
}

Numbers same_on_shares(const ExactProgram& program) {
  Numbers values = run_exact(Protocol::replicated, program).values;
  for (const Protocol other : {Protocol::aby3, Protocol::bgw})
    ensure(run_exact(other, program).values == values, protocol_name(other), " differs from replicated");
  return values;
}

Numbers same_everywhere(const ExactProgram& program) {
  Numbers values = run_clear(program);
  ensure(same_on_shares(program) == values, "shares differ from cleartext");
  return values;
}

}  // namespace tercet::test
