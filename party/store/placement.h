#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "core/gpu_card.h"

namespace tercet {

/// Chooses the device for each model that is loaded: the one with the most free memory. Thread-safe.
class Placement {
 public:
  /// Unloads a model that no request is using, and returns whether there was one.
  using MakeRoom = std::function<bool()>;

  struct Options {
    std::vector<const Device*> devices;
    std::uint64_t most_bytes = 0;  ///< In the tensors of each. 0 leaves it to the hardware.
    std::function<void()> on_refusal;
  };

  explicit Placement(Options options) : options_(std::move(options)), promised_(options_.devices.size()) {}

  /// Memory that is kept from other models while one loads.
  class Room {
   public:
    /// Throws `refused`, with what is needed and what is free, if no device has room even after `make_room`.
    Room(Placement& placement, const std::string& model, std::uint64_t bytes, const MakeRoom& make_room);
    Room(const Room&) = delete;
    Room& operator=(const Room&) = delete;
    ~Room() { fill(bytes_); }

    [[nodiscard]] const Device& device() const { return *placement_.options_.devices.at(index_); }

    /// Says that this much more of the model is on the device, where it counts by itself.
    void fill(std::uint64_t bytes);

   private:
    Placement& placement_;
    std::size_t index_ = 0;
    std::uint64_t bytes_;
  };

 private:
  [[nodiscard]] std::vector<Memory> survey() const;
  void trim() const;
  [[noreturn]] void refuse(const std::string& model, std::uint64_t bytes, std::size_t index,
                           Memory memory) const;

  const Options options_;
  std::mutex mutex_;
  std::vector<std::uint64_t> promised_;  ///< By device.
};

}  // namespace tercet
