#include "protocols/meter/meter.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "sharing/kernel_names.h"

namespace tercet {
namespace {

constexpr double kNanosecond = 1e-9;

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  calls += other.calls;
  seconds += other.seconds;
  peer_wait_seconds += other.peer_wait_seconds;
  device_wait_seconds += other.device_wait_seconds;
  traffic = {traffic.bytes + other.traffic.bytes, traffic.online_bytes + other.traffic.online_bytes,
             traffic.rounds + other.traffic.rounds};
  return *this;
}

void Readings::add(const Readings& later, Metering metering) {
  for (const auto& [name, usage] : later.operators) operators[name] += usage;
  if (metering != Metering::trace) return;
  const std::span fitting =
      std::span(later.spans).first(std::min(later.spans.size(), kMostSpans - spans.size()));
  spans.insert(spans.end(), fitting.begin(), fitting.end());
}

class Meter::Queue final : public Device {
 public:
  Queue(Meter& meter, std::unique_ptr<Device> inner)
      : meter_(meter), inner_(std::move(inner)), card_(dynamic_cast<StampedQueue*>(inner_.get())) {}

  [[nodiscard]] std::string name() const override { return inner_->name(); }
  [[nodiscard]] std::unique_ptr<Device> fork() const override { return inner_->fork(); }
  Buffer allocate(std::size_t words) override { return inner_->allocate(words); }

  Buffer zeros(std::size_t words) override {
    return kernel("zeros", words, [&] { return inner_->zeros(words); });
  }

  Buffer upload(std::size_t bytes, const std::function<void(std::span<std::byte>)>& fill) override {
    if (!meter_.tracing()) return inner_->upload(bytes, fill);
    Stamp start;
    Buffer buffer = inner_->upload(bytes, [&](std::span<std::byte> host) {
      fill(host);  // It may wait for a message, which is no part of the copy.
      start = stamp();
    });
    finish(std::move(start), {.kind = Span::Kind::copy, .name = "upload", .size = bytes});
    return buffer;
  }

  SharedBytes download(const Buffer& buffer, std::size_t bytes) override {
    Stamp start = stamp();
    SharedBytes copy = inner_->download(buffer, bytes);
    finish(std::move(start), {.kind = Span::Kind::copy, .name = "download", .size = bytes});
    if (meter_.current_ != nullptr) meter_.makers_.insert_or_assign(copy.data, meter_.current_);
    return copy;
  }

  void wait() override {
    const std::int64_t start = meter_.now();
    inner_->wait();
    if (card_ == nullptr) return;
    meter_.waited(&Usage::device_wait_seconds, {.kind = Span::Kind::wait, .name = "device", .start = start});
  }

  Buffer keystream(const Key& key, std::uint64_t stream, std::size_t words) override {
    return kernel("keystream", words, [&] { return inner_->keystream(key, stream, words); });
  }

  std::vector<Buffer> fill(std::span<const Fill> fills) override {
    std::size_t words = 0;
    for (const Fill& each : fills) words += each.words;
    return kernel("keystream", words, [&] { return inner_->fill(fills); });
  }

  void launch(const Launch& launch) override {
    if (!meter_.tracing()) return inner_->launch(launch);
    Span span = {.kind = Span::Kind::kernel, .name = kernel_name(launch.kernel), .size = launch.count};
    Stamp start = stamp();
    inner_->launch(launch);
    finish(std::move(start), std::move(span));
  }

  PackedMatrix pack_as(PackForm form, const Buffer& matrix, MatrixShape shape, int bits) override {
    return kernel("pack", matrix.size(), [&] { return inner_->pack_as(form, matrix, shape, bits); });
  }

  Buffer multiply_as(const ProductForm& form, const Buffer& left, std::size_t rows, const PackedMatrix& right,
                     int bits) override {
    return kernel("ring GEMM", left.size() * right.shape.rows,
                  [&] { return inner_->multiply_as(form, left, rows, right, bits); });
  }

  Buffer multiply_field(const Buffer& left, std::size_t rows, const Buffer& right,
                        MatrixShape right_shape) override {
    return kernel("field GEMM", left.size() * right_shape.rows,
                  [&] { return inner_->multiply_field(left, rows, right, right_shape); });
  }

  Buffer predictable_numbers(Distribution distribution, std::uint64_t seed, std::size_t count) override {
    return inner_->predictable_numbers(distribution, seed, count);
  }

 private:
  Stamp stamp() {
    if (!meter_.tracing()) return {};
    return {meter_.now(), card_ != nullptr ? card_->stamp() : nullptr};
  }

  void finish(Stamp start, Span span) {
    if (!meter_.tracing()) return;
    span.start = start.asked;
    span.on_card = card_ != nullptr;
    if (span.on_card) {
      Stamp end = stamp();
      start.span = end.span = meter_.readings_.spans.size();
      start.edge = &Span::start;
      end.edge = &Span::end;
      meter_.stamps_.push_back(std::move(start));
      meter_.stamps_.push_back(std::move(end));
    }
    meter_.record(std::move(span));
  }

  template <class Work>
  std::invoke_result_t<Work> kernel(const char* name, std::size_t size, const Work& work) {
    Stamp start = stamp();
    auto result = work();
    finish(std::move(start), {.kind = Span::Kind::kernel, .name = name, .size = size});
    return result;
  }

  Meter& meter_;
  std::unique_ptr<Device> inner_;
  StampedQueue* card_;  ///< Null if a call's work is done when it returns.
};

Meter::Meter(Peers& peers, Metering metering)
    : peers_(peers),
      watched_(peers.self(), *this),
      epoch_(std::chrono::system_clock::now().time_since_epoch() -
             std::chrono::steady_clock::now().time_since_epoch()) {
  restart(metering);
}

void Meter::restart(Metering metering) {
  metering_ = metering;
  readings_ = {};
  stamps_.clear();
  makers_.clear();
  current_ = metering == Metering::off ? nullptr : &readings_.operators[kOtherWork];
  since_ = now();
}

Readings Meter::take() {
  if (current_ != nullptr) turn_to(kOtherWork);
  resolve_stamps();
  Readings taken = std::move(readings_);
  restart(Metering::off);
  return taken;
}

std::unique_ptr<Device> Meter::watch(Meter* meter, std::unique_ptr<Device> queue) {
  if (meter == nullptr) return queue;
  return std::make_unique<Queue>(*meter, std::move(queue));
}

Meter::Operation::Operation(Meter* meter, const char* name, std::string_view tensor)
    : meter_(meter != nullptr && meter->current_ != nullptr ? meter : nullptr) {
  if (meter_ == nullptr || meter_->open_operations_++ > 0) return;
  meter_->turn_to(name);
  ++meter_->current_->calls;
  meter_->operation_span_ = meter_->tracing() ? meter_->readings_.spans.size() : kMostSpans;
  if (!meter_->tracing()) return;
  meter_->tensor_ = tensor;
  meter_->record({.kind = Span::Kind::operation, .name = name, .start = meter_->since_});
}

Meter::Operation::~Operation() {
  if (meter_ == nullptr || --meter_->open_operations_ > 0) return;
  meter_->turn_to(kOtherWork);
  meter_->tensor_.clear();
  if (meter_->operation_span_ != kMostSpans)
    meter_->readings_.spans[meter_->operation_span_].end = meter_->since_;
}

void Meter::send(int to, SharedBytes message, std::uint32_t /*round*/) {
  // `watched_` has counted the message already, which tells its phase.
  const std::uint64_t size = message.size;
  const std::uint64_t before = std::exchange(online_bytes_, watched_.traffic().online_bytes);
  const bool online = online_bytes_ != before;
  if (current_ != nullptr) {
    const auto maker = makers_.find(message.data);
    *(maker != makers_.end() ? maker->second : current_) += {.traffic = {size, online ? size : 0}};
  }
  const std::int64_t start = now();
  peers_.send(to, std::move(message), online ? Phase::online : Phase::offline);
  record({.kind = Span::Kind::send, .name = "send", .start = start, .size = size, .peer = to});
}

std::uint32_t Meter::receive(int from, std::span<std::byte> message) {
  const std::uint32_t before = peers_.traffic().rounds;
  const std::int64_t start = now();
  peers_.receive(from, message);
  if (current_ != nullptr) current_->traffic.rounds += peers_.traffic().rounds - before;
  waited(
      &Usage::peer_wait_seconds,
      {.kind = Span::Kind::receive, .name = "receive", .start = start, .size = message.size(), .peer = from});
  return peers_.traffic().rounds;
}

void Meter::throttle(int to) {
  const std::int64_t start = now();
  peers_.throttle(to);
  waited(&Usage::peer_wait_seconds, {.kind = Span::Kind::wait, .name = "backlog", .start = start});
}

std::int64_t Meter::now() const {
  return (epoch_ + std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool Meter::tracing() const {
  return metering_ == Metering::trace && readings_.spans.size() < kMostSpans;
}

void Meter::turn_to(const char* name) {
  const std::int64_t start = std::exchange(since_, now());
  current_->seconds += static_cast<double>(since_ - start) * kNanosecond;
  current_ = &readings_.operators[name];
  std::erase_if(makers_, [](const auto& maker) { return maker.first.expired(); });
}

void Meter::record(Span span) {
  if (!tracing()) return;
  span.end = now();
  span.tensor = tensor_;
  readings_.spans.push_back(std::move(span));
}

void Meter::waited(double Usage::*seconds, Span span) {
  if (current_ != nullptr) current_->*seconds += static_cast<double>(now() - span.start) * kNanosecond;
  record(std::move(span));
}

/// A card reaches no point before the host has asked for it, and an idle card does so within microseconds.
/// So its clock is set as early as that allows.
void Meter::resolve_stamps() {
  std::vector<std::int64_t> times(stamps_.size());
  std::int64_t offset = std::numeric_limits<std::int64_t>::min();
  for (std::size_t i = 0; i < stamps_.size(); ++i) {
    if (i > 0) times[i] = times[i - 1] + stamps_[i].reached->since(*stamps_[i - 1].reached).count();
    offset = std::max(offset, stamps_[i].asked - times[i]);
  }
  for (std::size_t i = 0; i < stamps_.size(); ++i)
    readings_.spans[stamps_[i].span].*stamps_[i].edge = times[i] + offset;
}

}  // namespace tercet
