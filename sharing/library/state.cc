#include "sharing/library/state.h"

#include <algorithm>

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::sharing {

Layout Share::layout() const {
  return state_->layout;
}

int Share::holder() const {
  return state_->holder;
}

std::size_t Share::size() const {
  return state_->size();
}

Backend::Backend(const std::string& device) : state_(std::make_shared<BackendState>()) {
  state_->device = open_device(parse_device_choice(device));
}

std::string Backend::name() const {
  return state_->device->name();
}

ShareState ShareState::on(const std::shared_ptr<BackendState>& other) const {
  ShareState moved = *this;
  if (other == backend) return moved;
  moved.backend = other;
  for (Buffer& vector : moved.vectors) {
    const Values values = Calculator(*this).download(vector);
    vector = Calculator(*other, layout.domain, size()).upload(values);
  }
  return moved;
}

Calculator::Calculator(BackendState& backend, Domain domain, std::size_t size)
    : lock_(backend.mutex), device_(*backend.device), residues_{largest(domain)}, size_(size) {}

Buffer Calculator::upload(const Values& values) {
  Buffer vector = device_.upload_words(values);
  device_.wait();
  return vector;
}

Buffer Calculator::random() {
  const Buffer stream = device_.keystream(Key::random(), 0, 2 * size_);
  Buffer out = device_.allocate(size_);
  launch(device_, DrawElements{residues_, stream.data(), out.data()}, size_, 3);
  return out;
}

Buffer Calculator::sum(const std::vector<Term>& terms) {
  if (terms.empty()) return device_.zeros(size_);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(terms));
  const Buffer table =
      device_.upload(bytes.size(), [&](std::span<std::byte> out) { std::ranges::copy(bytes, out.begin()); });
  Buffer out = device_.allocate(size_);
  launch(device_, SumTerms{residues_, reinterpret_cast<const Term*>(table.data()), terms.size(), out.data()},
         size_, 2 * terms.size());
  device_.wait();
  return out;
}

void check_values(const Values& values, Domain domain, const char* what) {
  const Word most = largest(domain);
  const auto beyond = std::ranges::find_if(values, [&](Word value) { return value > most; });
  if (beyond != values.end()) {
    fail(ErrorKind::bad_input, "element ", beyond - values.begin(), " of ", what, " is above ", most,
         ", the largest of its domain. Reduce it, or choose a larger domain.");
  }
}

const ShareState& whole_share(const Share& share, const char* call) {
  const ShareState& state = ShareState::of(share);
  if (state.stage == Stage::piece) {
    fail(ErrorKind::bad_input, call,
         " was given a piece from reshare(). Make a share of a holder's pieces with combine() first.");
  }
  return state;
}

void check_alike(const ShareState& a, const ShareState& b, const char* call) {
  if (describe(a.layout) != describe(b.layout)) {
    fail(ErrorKind::bad_input, call, " was given shares of two layouts: ", describe(a.layout), ", and ",
         describe(b.layout));
  }
  if (a.size() != b.size())
    fail(ErrorKind::bad_input, call, " was given shares of ", a.size(), " and of ", b.size(), " elements");
}

}  // namespace tercet::sharing
