#include "gpu/tiled/halves.cuh"

namespace tercet::floats {
namespace {

constexpr int kThreads = 256;

/// Each of a row's `Lines` threads has one line of it, or none.
template <Halves Type, int Lines>
__global__ void __launch_bounds__(kThreads) clip_and_noise(ClipAndNoise step) {
  if constexpr (kHasHalves) {
    const unsigned row = blockIdx.x * (kThreads / Lines) + threadIdx.x / Lines;
    const unsigned line = threadIdx.x % Lines;
    const unsigned lines = step.width / kLineWidth;
    const bool present = row < step.rows && line < lines;
    Line* place = static_cast<Line*>(step.x) + row * lines + line;
    const Line own = present ? *place : Line{};
    const float2 pairs[] = {unpack<Type>(own.x), unpack<Type>(own.y), unpack<Type>(own.z),
                            unpack<Type>(own.w)};
    float squares = 0;
    for (const float2 pair : pairs) squares += pair.x * pair.x + pair.y * pair.y;
    const float factor = clip_factor(step.noise, across_lanes<Lines>(squares, Sum()));
    const auto word = [&](int i) { return pack<Type>(factor * pairs[i].x, factor * pairs[i].y); };
    if (present)
      *place = add_lines<Type>({word(0), word(1), word(2), word(3)}, draw_line<Type>(step.noise, row, line));
  }
}

template <int Lines>
void launch_with(const ClipAndNoise& step) {
  const auto kernel =
      step.type == Halves::fp16 ? clip_and_noise<Halves::fp16, Lines> : clip_and_noise<Halves::bf16, Lines>;
  require_halves(kernel);
  start(kernel, divide_up(step.rows, kThreads / Lines), kThreads, step);
}

}  // namespace

void launch(const ClipAndNoise& step) {
  step.width <= 64 ? launch_with<64 / kLineWidth>(step) : launch_with<kWidestTiledHead / kLineWidth>(step);
}

}  // namespace tercet::floats
