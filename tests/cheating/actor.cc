#include "tests/cheating/actor.h"

#include <bit>
#include <cmath>

#include "core/cpu_device.h"
#include "privacy/exact/curator.h"
#include "protocols/handshake.h"
#include "sharing/kernels.h"

namespace tercet::test::cheating {
namespace {

using namespace exact;

constexpr std::size_t kSeedWords = 4;

template <class Kernel>
constexpr int kPlace = AllKernels::place_of<Kernel>();

template <class... Kernels>
bool is_one_of(int kernel) {
  return ((kernel == kPlace<Kernels>) || ...);
}

template <class Kernel>
const Kernel* as(const Launch& launch) {
  return launch.kernel == kPlace<Kernel> ? static_cast<const Kernel*>(launch.arguments) : nullptr;
}

/// The fields of a fold are a square, and so are those of the tests' matrix products.
Form square(std::size_t count, int bits, bool carries) {
  return {count, bits, carries, std::min(count, std::max<std::size_t>(2, std::lround(std::sqrt(count))))};
}

Fields in_words(Form form, Word* words) {
  form.stride = static_cast<int>(round_up(form.bits, 64));
  return {form, std::as_writable_bytes(std::span(words, form.count * form.stride / 64))};
}

}  // namespace

std::vector<Item> Conduct::all(Kind kind) const {
  std::vector<Item> some;
  std::ranges::copy_if(items, std::back_inserter(some), [&](const Item& item) { return item.kind == kind; });
  return some;
}

class Actor::Queue final : public Device {
 public:
  explicit Queue(Actor& actor) : actor_(actor) {}

  [[nodiscard]] std::string name() const override { return cpu_->name(); }
  [[nodiscard]] std::unique_ptr<Device> fork() const override { return std::make_unique<Queue>(actor_); }
  Buffer allocate(std::size_t words) override { return cpu_->allocate(words); }
  Buffer zeros(std::size_t words) override { return cpu_->zeros(words); }
  void wait() override { cpu_->wait(); }

  Buffer upload(std::size_t bytes, const std::function<void(std::span<std::byte>)>& fill) override {
    return cpu_->upload(bytes, fill);
  }
  Buffer keystream(const Key& key, std::uint64_t stream, std::size_t words) override {
    return cpu_->keystream(key, stream, words);
  }
  PackedMatrix pack_as(PackForm form, const Buffer& matrix, MatrixShape shape, int bits) override {
    return cpu_->pack_as(form, matrix, shape, bits);
  }
  Buffer multiply_as(const ProductForm& form, const Buffer& left, std::size_t rows, const PackedMatrix& right,
                     int bits) override {
    return cpu_->multiply_as(form, left, rows, right, bits);
  }

  SharedBytes download(const Buffer& buffer, std::size_t bytes) override {
    actor_.downloaded(buffer);
    return cpu_->download(buffer, bytes);
  }

  std::vector<Buffer> fill(std::span<const Fill> fills) override {
    std::vector<Buffer> buffers = cpu_->fill(fills);
    if (buffers.size() == 2) actor_.drew(buffers[0], buffers[1]);
    return buffers;
  }

  void launch(const Launch& launch) override {
    cpu_->launch(launch);
    actor_.ran(launch);
  }

 private:
  Actor& actor_;
  std::unique_ptr<Device> cpu_ = make_cpu_device();
};

Actor::Actor(int party) : party_(party), device_(std::make_unique<Queue>(*this)) {}

void Actor::begin(Fault fault) {
  fault_ = std::move(fault);
  conduct = {};
  made_.clear();
  sent_.clear();
  expected_.clear();
  last_kernel_ = -1;
  last_draw_ = {};
  masking_ = nullptr;
}

void Actor::ran(const Launch& launch) {
  if (const auto* terms = as<HideTerms>(launch)) {
    make(last_kernel_ == kPlace<DotTerms> ? Kind::product : Kind::matrix_product,
         square(launch.count, std::popcount(terms->mask), true), terms->out);
  } else if (const auto* gates = as<GateTerms>(launch)) {
    make(Kind::gates, square(last_draw_.size(), 64, false), gates->out);
  } else if (const auto* products = as<HideBitProducts>(launch)) {
    make(Kind::bit_products, square(launch.count, std::popcount(products->mask), true), products->out);
  } else if (const auto* noise = as<NoisedSum>(launch)) {
    hold(Kind::noise, std::span(noise->out, launch.count), privacy::kReleaseRing);
  } else if (is_one_of<AddRows<IntegerDomain>, AddRows<BitDomain>>(launch.kernel)) {
    return;
  }
  last_kernel_ = launch.kernel;
}

void Actor::drew(const Buffer& previous, const Buffer& next) {
  const auto in_proof = [&]<class Domain>(const ProofKinds& proof, Domain /*domain*/) {
    Form form = square(64 * previous.size() / proof.bits, proof.bits, proof.carries);
    if (masking_ == &proof) {
      masking_ = nullptr;
      make(proof.mask, form, previous.data());
    } else if (last_kernel_ == kPlace<SortTallies<Domain>>) {
      form.row = kBuckets;
      make(proof.buckets, form, previous.data());
    } else if (is_one_of<CrossColumns<Domain, FirstFactors>, CrossColumns<Domain, Factors>>(last_kernel_)) {
      make(proof.fold, form, previous.data());
    } else if (is_one_of<FoldColumns<Domain, FirstFactors>, FoldColumns<Domain, Factors>,
                         WeighFactors<Domain>>(last_kernel_)) {
      masking_ = &proof;
      for (const Buffer& factors : {previous, next}) hold(proof.mask_factors, form, factors.data());
    } else {
      return false;
    }
    last_kernel_ = -1;
    return true;
  };
  last_draw_ =
      in_proof(kIntegerProof, IntegerDomain{}) || in_proof(kBitProof, BitDomain{}) ? Buffer{} : previous;
}

void Actor::downloaded(const Buffer& buffer) {
  // Apart from a proof's pads, only the seeds of a coin are read on the host.
  if (buffer.size() != kSeedWords || buffer.data() != last_draw_.data()) return;
  expected_.push_back({Kind::commitment, previous_party(party_), square(kSeedWords, 64, false)});
  expected_.push_back({Kind::seed, next_party(party_), square(kSeedWords, 64, false)});
}

void Actor::make(Kind kind, Form form, Word* words) {
  alter(kind, made_[kind]++, Manner::kept, in_words(form, words));
  expected_.push_back({kind, previous_party(party_), form});
}

void Actor::hold(Kind kind, Form form, Word* words) {
  const Fields fields = in_words(form, words);
  const std::size_t index = made_[kind]++;
  alter(kind, index, Manner::kept, fields);
  conduct.items.push_back({kind, index, -1, fields.form, {fields.bytes.begin(), fields.bytes.end()}});
}

void Actor::hold(Kind kind, std::span<Word> words, int bits) {
  hold(kind, square(words.size(), bits, true), words.data());
}

void Actor::release(ResultShare share) {
  // Under aby3 its two components are the rows, so errors that cancel in a column leave their sum right.
  const std::size_t count = share.words.size();
  hold(Kind::result, {count, share.bits, true, divide_up(count, 2)}, share.words.data());
  conduct.released.push_back(std::move(share));
}

void Actor::alter(Kind kind, std::size_t index, Manner manner, const Fields& fields) {
  for (const Alteration& each : fault_) {
    if (each.party != party_ || each.kind != kind || each.index != index || each.manner != manner) continue;
    const std::vector<std::byte> before(fields.bytes.begin(), fields.bytes.end());
    each.change(fields);
    if (!conduct.lied_after && !std::ranges::equal(before, fields.bytes))
      conduct.lied_after = conduct.released.size();
  }
}

Actor::Expected Actor::identify(int to, std::size_t bytes) {
  if (!expected_.empty()) {
    const Expected next = expected_.front();
    if (next.to == to && divide_up(next.form.count * next.form.bits, 8) == bytes) {
      expected_.pop_front();
      return next;
    }
  }
  // The others come from no kernel, and differ in size. An opening has a field for each bucket, and a few
  // more.
  for (const ProofKinds& proof : {kIntegerProof, kBitProof}) {
    const std::size_t count = 8 * bytes / proof.bits;
    if (count > kSortings * kBuckets) return {proof.opening, to, square(count, proof.bits, proof.carries)};
  }
  return {bytes == kHandshakeBytes ? Kind::handshake : Kind::agreement, to, square(bytes / 8, 64, false)};
}

SharedBytes Actor::outgoing(int to, const SharedBytes& message) {
  const Expected what = identify(to, message.size);
  Item item = {what.kind, sent_[what.kind]++, to, what.form, {message.view().begin(), message.view().end()}};
  alter(item.kind, item.index, Manner::in_flight, {item.form, item.bytes});
  return SharedBytes::copy_of(conduct.items.emplace_back(std::move(item)).bytes);
}

}  // namespace tercet::test::cheating
