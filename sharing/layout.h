#pragma once

// Rearranging and repeating words, whatever form of share they are.

#include <array>
#include <span>

#include "core/device.h"
#include "sharing/local_kernels.h"

namespace tercet {

/// Up to four axes, each a size and a stride. The last varies fastest.
Buffer gather_words(Device& device, const Buffer& x, std::span<const std::array<std::size_t, 2>> axes);

/// A row of `width` repeated over all rows; one value for each row of `width`.
Broadcast each_row(std::size_t width);
Broadcast each_column(std::size_t width);

/// Throws unless a tensor of `small` elements can be repeated so over one of `large`.
void check_broadcast(std::size_t large, std::size_t small, Broadcast broadcast);

}  // namespace tercet
