#include "sharing/layout.h"

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet {

Buffer gather_words(Device& device, const Buffer& x, std::span<const std::array<std::size_t, 2>> axes) {
  ensure(axes.size() <= 4, "a gather has at most four axes");
  Gather kernel = {.in = x.data()};
  std::size_t count = 1;
  std::size_t last = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto [size, stride] = axes[i];
    count = element_count({count, size});
    ensure(stride <= kMaxElements, "a gather's stride is too long");
    last += (size - 1) * stride;
    kernel.axes[4 - axes.size() + i] = {static_cast<std::uint32_t>(size), static_cast<std::uint32_t>(stride)};
  }
  ensure(last < x.size(), "a gather reaches beyond its input");
  Buffer out = device.allocate(count);
  kernel.out = out.data();
  launch(device, kernel, count);
  return out;
}

Broadcast each_row(std::size_t width) {
  return {static_cast<std::uint32_t>(kMaxElements), static_cast<std::uint32_t>(width)};
}

Broadcast each_column(std::size_t width) {
  return {static_cast<std::uint32_t>(width), 1};
}

void check_broadcast(std::size_t large, std::size_t small, Broadcast broadcast) {
  const std::size_t needed =
      broadcast.span == 0 ? large : divide_up(large, broadcast.span) * broadcast.period;
  ensure(needed == small && needed > 0, "a tensor of ", small, " elements cannot be repeated over one of ",
         large);
}

}  // namespace tercet
