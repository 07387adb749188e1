#include "party/store/placement.h"

#include <malloc.h>

#include "core/error.h"
#include "core/machine.h"
#include "core/memory_gauge.h"
#include "core/portable.h"

namespace tercet {

std::vector<Memory> Placement::survey() const {
  std::vector<Memory> all;
  for (const Device* device : options_.devices) {
    const GpuCard* card = card_of(*device);
    Memory memory = card != nullptr ? card->memory() : memory_for_tensors();
    if (const MemoryGauge* gauge = gauge_of(*device); gauge != nullptr && options_.most_bytes != 0)
      memory.narrow(options_.most_bytes, gauge->read().held);
    memory.free -= std::min(memory.free, promised_.at(all.size()));
    all.push_back(memory);
  }
  return all;
}

void Placement::trim() const {
  for (const Device* device : options_.devices) {
    if (const auto* gauged = dynamic_cast<const GaugedDevice*>(device)) gauged->trim();
  }
  malloc_trim(0);
}

void Placement::refuse(const std::string& model, std::uint64_t bytes, std::size_t index,
                       Memory memory) const {
  constexpr std::uint64_t kMebibyte = 1 << 20;
  if (options_.on_refusal) options_.on_refusal();
  fail(ErrorKind::refused, "model \"", model, "\" needs ", divide_up(bytes, kMebibyte),
       " MiB of memory, and ", options_.devices.size() == 1 ? "its device " : "the roomiest of its devices, ",
       options_.devices.at(index)->name(), options_.devices.size() == 1 ? "" : ",", " has ",
       memory.free / kMebibyte, " MiB free of ", memory.total / kMebibyte, ". Use a smaller model, or ",
       memory.total == options_.most_bytes ? "raise memory_mib under [limits] in its party.toml."
                                           : "give the party more memory.");
}

Placement::Room::Room(Placement& placement, const std::string& model, std::uint64_t bytes,
                      const MakeRoom& make_room)
    : placement_(placement), bytes_(bytes) {
  const std::lock_guard lock(placement_.mutex_);
  for (bool trimmed = false;; trimmed = true) {
    const std::vector<Memory> all = placement_.survey();
    index_ = std::ranges::max_element(all, {}, &Memory::free) - all.begin();
    if (all.at(index_).free >= bytes) break;
    // Nothing is unloaded for a model that an empty device could not hold.
    const bool could_fit = std::ranges::max(all, {}, &Memory::total).total >= bytes;
    if (!could_fit || (trimmed && !make_room())) placement_.refuse(model, bytes, index_, all.at(index_));
    placement_.trim();
  }
  placement_.promised_.at(index_) += bytes;
}

void Placement::Room::fill(std::uint64_t bytes) {
  const std::lock_guard lock(placement_.mutex_);
  bytes = std::min(bytes, bytes_);
  bytes_ -= bytes;
  placement_.promised_.at(index_) -= bytes;
}

}  // namespace tercet
