#pragma once

#include <utility>

#include "core/device.h"

namespace tercet::masked {

/// Where a party's steps run. Its weights and caches are on its device. If that is a GPU, a small step takes
/// less time on the host than its launches would, and leaves the card to others. No message depends on the
/// place.
class Places {
 public:
  /// Up to this many elements, a step is small.
  static constexpr std::size_t kMostOnHost = 4096;

  /// `host` is null where `device` is a CPU.
  explicit Places(Device& device, Device* host = nullptr) : device_(device), host_(host) {}

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Device& current() const { return on_host_ ? *host_ : device_; }
  [[nodiscard]] bool on_host() const { return on_host_; }
  [[nodiscard]] bool suits_host(std::size_t size) const { return host_ != nullptr && size <= kMostOnHost; }

  /// Returns whether steps ran on the host before.
  bool move(bool to_host) { return std::exchange(on_host_, to_host); }

  /// `words` at the current place. They are on the host if `from_host`, and else on the device, from which
  /// `coming` may be a download that has begun.
  [[nodiscard]] Buffer bring(const Buffer& words, bool from_host, SharedBytes coming = {}) const {
    if (from_host == on_host_) return words;
    if (from_host) return to_device(words);
    if (!coming.data) coming = device_.download(words, words.size() * sizeof(std::uint64_t));
    device_.wait();
    return host_->upload_words({reinterpret_cast<const std::uint64_t*>(coming.data.get()), words.size()});
  }

  /// A share of any form from the current place on the device, and the reverse.
  template <class Share>
  [[nodiscard]] Share on_device(Share x) const {
    if (on_host_) x.words = to_device(x.words);
    return x;
  }
  template <class Share>
  [[nodiscard]] Share from_device(Share x) const {
    x.words = bring(x.words, false);
    return x;
  }

 private:
  [[nodiscard]] Buffer to_device(const Buffer& words) const {
    return device_.upload_words({words.data(), words.size()});
  }

  Device& device_;
  Device* host_;
  bool on_host_ = false;
};

}  // namespace tercet::masked
