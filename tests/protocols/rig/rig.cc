#include "tests/protocols/rig/rig.h"

#include <algorithm>
#include <random>

#include "core/cpu_device.h"
#include "core/digest.h"
#include "core/error.h"
#include "net/three_parties.h"
#include "tests/protocols/rig/watched.h"

namespace tercet::test {
namespace {

Key fixed_key(const std::string& label) {
  return Key(Sha256().add(label).finish());
}

Key pair_key(int first_party) {
  return fixed_key(concat("pair ", first_party));
}

/// Records, removes or redraws keystreams, and counts launches and waits.
class WatchedDevice final : public Device {
 public:
  WatchedDevice(const Device& inner, int party, const RigOptions& options, View& view, Usage& usage)
      : inner_(inner.fork()),
        party_(party),
        next_key_(pair_key(party)),
        options_(options),
        view_(view),
        usage_(usage) {}

  Buffer keystream(const Key& key, std::uint64_t number, std::size_t words) override {
    ++usage_.launches;
    if (std::ranges::equal(key.expose_secret(), next_key_.expose_secret()))
      return draw(key, {party_, number}, words);
    if (std::ranges::equal(key.expose_secret(), previous_key_.expose_secret())) {
      return draw(key, {previous_party(party_), number}, words);
    }
    return inner_->keystream(key, number, words);  // A share's seed.
  }

  std::vector<Buffer> fill(std::span<const Fill> fills) override {
    const std::size_t before = usage_.launches;
    std::vector<Buffer> buffers = Device::fill(fills);
    usage_.launches = std::min(usage_.launches, before + 1);  // A GPU makes them together.
    return buffers;
  }

  [[nodiscard]] std::string name() const override { return inner_->name(); }
  [[nodiscard]] std::unique_ptr<Device> fork() const override { return inner_->fork(); }
  Buffer allocate(std::size_t words) override { return inner_->allocate(words); }
  Buffer zeros(std::size_t words) override {
    ++usage_.launches;
    return inner_->zeros(words);
  }
  Buffer upload(std::size_t bytes, const std::function<void(std::span<std::byte>)>& fill) override {
    return inner_->upload(bytes, fill);
  }
  SharedBytes download(const Buffer& buffer, std::size_t bytes) override {
    return inner_->download(buffer, bytes);
  }
  void wait() override {
    ++usage_.waits;
    inner_->wait();
  }
  void launch(const Launch& launch) override {
    ++usage_.launches;
    usage_.kernels.insert(launch.kernel);
    inner_->launch(launch);
  }
  PackedMatrix pack_as(PackForm form, const Buffer& matrix, MatrixShape shape, int bits) override {
    ++usage_.launches;
    return inner_->pack_as(form, matrix, shape, bits);
  }
  Buffer multiply_as(const ProductForm& form, const Buffer& left, std::size_t rows, const PackedMatrix& right,
                     int bits) override {
    ++usage_.launches;
    return inner_->multiply_as(form, left, rows, right, bits);
  }
  Buffer multiply_field(const Buffer& left, std::size_t rows, const Buffer& right,
                        MatrixShape right_shape) override {
    return inner_->multiply_field(left, rows, right, right_shape);
  }

 private:
  Buffer draw(const Key& key, Stream stream, std::size_t words) {
    view_.drawn.push_back(stream);
    if (stream == options_.removed) return inner_->zeros(words);
    const bool redrawn = stream == options_.redrawn;
    return inner_->keystream(redrawn ? fixed_key(concat("trial ", options_.trial)) : key, stream.number,
                             words);
  }

  std::unique_ptr<Device> inner_;
  int party_;
  Key next_key_;
  Key previous_key_ = pair_key(previous_party(party_));
  const RigOptions& options_;
  View& view_;
  Usage& usage_;
};

class WatchedChannel final : public Channel {
 public:
  WatchedChannel(Channel& inner, View& view) : inner_(inner), view_(view) {}

  void send(int to, SharedBytes message, std::uint32_t round) override {
    inner_.send(to, std::move(message), round);
  }
  void throttle(int to) override { inner_.throttle(to); }

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    const std::uint32_t round = inner_.receive(from, message);
    view_.received.emplace_back(message.begin(), message.end());
    return round;
  }

 private:
  Channel& inner_;
  View& view_;
};

/// Replicated components of `secret`.
std::array<std::vector<Word>, kParties> split(const Numbers& secret, int seed) {
  std::mt19937_64 random(seed);
  std::array<std::vector<Word>, kParties> components;
  for (const std::int64_t number : secret) {
    components[0].push_back(random());
    components[2].push_back(random());
    components[1].push_back(number - components[0].back() - components[2].back());
  }
  return components;
}

}  // namespace

Numbers Transcript::reveal(int bits) const {
  Numbers numbers;
  for (std::size_t i = 0; i < views[0].result.size(); ++i) {
    numbers.push_back(to_signed(views[0].result[i] + views[1].result.at(i) + views[2].result.at(i), bits));
  }
  return numbers;
}

PairKeys keys_of(int party) {
  return {pair_key(previous_party(party)), pair_key(party)};
}

Transcript run_watched(const std::function<std::vector<Word>(Peers&, Device&, Device& host)>& body,
                       const RigOptions& options) {
  static const std::unique_ptr<Device> kCpu = make_cpu_device();
  Transcript transcript;
  transcript.traffic = run_three_parties(
      [&](Peers& peers) {
        const int party = peers.self();
        View& view = transcript.views.at(party);
        const Device* given = options.devices.at(party);
        WatchedDevice device(given != nullptr ? *given : *kCpu, party, options, view,
                             transcript.usage.at(party));
        Usage uncounted;
        WatchedDevice host(*kCpu, party, options, view, uncounted);
        view.result = body(peers, device, given != nullptr ? host : device);
      },
      [&](int party, Channel& inner) {
        return std::make_unique<WatchedChannel>(inner, transcript.views.at(party));
      });
  return transcript;
}

Transcript run_program(const Program& program, const RigOptions& options) {
  return run_watched(
      [&](Peers& peers, Device& device, Device& host) {
        masked::Session session(peers, masked::Places(device, options.uses_host ? &host : nullptr),
                                keys_of(peers.self()), LinkKind::lan, options.tile_bytes);
        return program(session);
      },
      options);
}

std::array<Buffer, 2> components_of(masked::Session& session, const Numbers& secret, int seed) {
  const auto components = split(secret, seed);
  return {session.device().upload_words(components.at(session.party())),
          session.device().upload_words(components.at(next_party(session.party())))};
}

masked::Terms terms_of(masked::Session& session, const Numbers& secret, int fraction, int seed) {
  return {components_of(session, secret, seed)[0], masked::kFullRing, fraction};
}

masked::Masked masked_of(masked::Session& session, const Numbers& secret, int ring, int fraction) {
  std::vector<Word> words = split(secret, 0)[1];
  for (std::size_t i = 0; i < words.size(); ++i) {
    words[i] = low_bits(words[i] - (session.party() == masked::kHelper ? secret[i] : 0), ring);
  }
  return {session.device().upload_words(words), ring, fraction};
}

masked::Operand operand_of(masked::Session& session, const Numbers& secret, int fraction) {
  return session.local().operand(components_of(session, secret, static_cast<int>(secret.size())), fraction);
}

std::vector<Word> result_of(masked::Session& session, const masked::Terms& x) {
  const masked::Terms zeros = {session.device().zeros(x.size()), masked::kFullRing, x.fraction};
  return session.device().download_words(session.local().add(x, zeros).words);
}

Numbers numbers_below(std::int64_t limit, std::size_t count, int seed) {
  std::mt19937_64 random(seed);
  Numbers numbers = {limit - 1, 1 - limit, 0, 1, -1};
  const int bits = static_cast<int>(std::bit_width(static_cast<Word>(limit)));
  while (numbers.size() < count) {
    const auto magnitude =
        static_cast<std::int64_t>(random() % limit >> (random() % 2 == 0 ? 0 : random() % bits));
    numbers.push_back(random() % 2 == 0 ? magnitude : -magnitude);
  }
  numbers.resize(count);
  return numbers;
}

}  // namespace tercet::test
