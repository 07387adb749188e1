// The C library's attention.

#include <cmath>
#include <numbers>

#include "core/error.h"
#include "gpu/c_api/call.h"
#include "gpu/floats/launch.h"
#include "gpu/tiled/launch.h"
#include "tercet/kernels.h"

using namespace tercet;
using namespace tercet::floats;

namespace {

constexpr int kMostTokens = 1 << 24;

/// The sizes of a call.
struct Sizes {
  Size batch;
  Size queries;
  Size keys;
  Size heads;
  Size key_heads;
  Size width;
  bool causal = false;

  /// Once they are known to be positive.
  void check(int widest) const {
    check_groups(heads.value, key_heads.value);
    require_at_most(width, widest);
    require_at_most(queries, kMostTokens);
    require_at_most(keys, kMostTokens);
    if (causal && queries.value > keys.value) {
      fail(ErrorKind::bad_input, "seq_q is ", queries.value, " and seq_k is ", keys.value,
           ", but causal queries are the last of the keys' tokens");
    }
  }

  void check_floats(Call& call, const float* q, const float* output) const {
    call.reads<float>(TERCET_NAMED(q), {batch, queries, heads, width});
    call.writes<float>(TERCET_NAMED(output), {batch, queries, heads, width});
    check(kWidestHead);
  }

  [[nodiscard]] AttentionShape shape() const {
    const auto scale = static_cast<float>(std::numbers::log2e / std::sqrt(width.value));
    return {batch.value, queries.value, keys.value, heads.value, key_heads.value, width.value, scale, causal};
  }
};

void check_halves(int head_dim, int dtype) {
  if (dtype != TERCET_KERNELS_FP16 && dtype != TERCET_KERNELS_BF16)
    fail(ErrorKind::bad_input, "dtype is ", dtype,
         ", and must be TERCET_KERNELS_FP16 or TERCET_KERNELS_BF16");
  if (head_dim % 8 != 0)
    fail(ErrorKind::bad_input, "head_dim is ", head_dim, ", and must be a multiple of 8");
  require_at_most(TERCET_NAMED(head_dim), kWidestTiledHead);
}

Halves halves_of(int dtype) {
  return dtype == TERCET_KERNELS_FP16 ? Halves::fp16 : Halves::bf16;
}

void check_noise(const SimulatedNoise& noise) {
  require_positive({"clip_norm", noise.clip});
  require_not_negative({"sigma", noise.sigma});
}

int attend_tiled(const char* function, const void* q, const void* k, const void* v, void* output,
                 int batch_size, int seq_q, int seq_k, int num_heads, int num_kv_heads, int head_dim,
                 int dtype, int causal, const SimulatedNoise* noise) {
  const Sizes sizes = {
      TERCET_NAMED(batch_size),   TERCET_NAMED(seq_q),    TERCET_NAMED(seq_k), TERCET_NAMED(num_heads),
      TERCET_NAMED(num_kv_heads), TERCET_NAMED(head_dim), causal != 0};
  const auto check = [&](Call& call) {
    const auto queries = {sizes.batch, sizes.queries, sizes.heads, sizes.width};
    const auto keys = {sizes.batch, sizes.keys, sizes.key_heads, sizes.width};
    call.uses_halves(TERCET_NAMED(q), queries, false);
    call.uses_halves(TERCET_NAMED(k), keys, false);
    call.uses_halves(TERCET_NAMED(v), keys, false);
    call.uses_halves(TERCET_NAMED(output), queries, true);
    sizes.check(kWidestTiledHead);
    check_halves(head_dim, dtype);
    if (noise != nullptr) check_noise(*noise);
  };
  return Call::run(function, check, [&] {
    launch(TiledAttend{q, k, v, output, sizes.shape(), halves_of(dtype),
                       noise != nullptr ? *noise : SimulatedNoise()});
  });
}

}  // namespace

int cuda_attention_prefill(const float* q, const float* k, const float* v, float* output, int batch_size,
                           int seq_q, int seq_k, int num_heads, int num_kv_heads, int head_dim) {
  const Sizes sizes = {TERCET_NAMED(batch_size),
                       TERCET_NAMED(seq_q),
                       TERCET_NAMED(seq_k),
                       TERCET_NAMED(num_heads),
                       TERCET_NAMED(num_kv_heads),
                       TERCET_NAMED(head_dim),
                       true};
  const auto check = [&](Call& call) {
    const auto keys = {sizes.batch, sizes.keys, sizes.key_heads, sizes.width};
    call.reads<float>(TERCET_NAMED(k), keys);
    call.reads<float>(TERCET_NAMED(v), keys);
    sizes.check_floats(call, q, output);
  };
  return Call::run(__func__, check, [&] { launch(Attend{q, k, v, output, sizes.shape()}); });
}

int cuda_attention_decode(const float* q, const float* k_cache, const float* v_cache, float* output,
                          int batch_size, int cache_len, int num_heads, int num_kv_heads, int head_dim) {
  const Sizes sizes = {TERCET_NAMED(batch_size),   {"", 1},
                       TERCET_NAMED(cache_len),    TERCET_NAMED(num_heads),
                       TERCET_NAMED(num_kv_heads), TERCET_NAMED(head_dim)};
  const auto check = [&](Call& call) {
    const auto keys = {sizes.batch, sizes.keys, sizes.key_heads, sizes.width};
    call.reads<float>(TERCET_NAMED(k_cache), keys);
    call.reads<float>(TERCET_NAMED(v_cache), keys);
    sizes.check_floats(call, q, output);
  };
  return Call::run(__func__, check, [&] { launch(Decode{{q, k_cache, v_cache, output, sizes.shape()}}); });
}

int cuda_attention_decode_paged(const float* q, const float* k_pages, const float* v_pages,
                                const int* page_table, const int* cache_lens, float* output, int batch_size,
                                int num_pages, int page_size, int pages_per_seq, int num_heads,
                                int num_kv_heads, int head_dim) {
  Sizes sizes = {TERCET_NAMED(batch_size),         {"", 1},
                 {"pages_per_seq * page_size", 0}, TERCET_NAMED(num_heads),
                 TERCET_NAMED(num_kv_heads),       TERCET_NAMED(head_dim)};
  const auto check = [&](Call& call) {
    const std::initializer_list<Size> pages = {TERCET_NAMED(num_pages), TERCET_NAMED(page_size),
                                               sizes.key_heads, sizes.width};
    call.reads<float>(TERCET_NAMED(k_pages), pages);
    call.reads<float>(TERCET_NAMED(v_pages), pages);
    call.reads<int>(TERCET_NAMED(page_table), {sizes.batch, TERCET_NAMED(pages_per_seq)});
    call.reads<int>(TERCET_NAMED(cache_lens), {sizes.batch});
    sizes.keys.value =
        static_cast<int>(Call::count("a sequence", {TERCET_NAMED(pages_per_seq), TERCET_NAMED(page_size)}));
    sizes.check_floats(call, q, output);
  };
  return Call::run(__func__, check, [&] {
    launch(
        Decode{{q, k_pages, v_pages, output, sizes.shape(), cache_lens}, page_table, page_size, num_pages});
  });
}

int cuda_attention_tiled(const void* q, const void* k, const void* v, void* output, int batch_size, int seq_q,
                         int seq_k, int num_heads, int num_kv_heads, int head_dim, int dtype, int causal) {
  return attend_tiled(__func__, q, k, v, output, batch_size, seq_q, seq_k, num_heads, num_kv_heads, head_dim,
                      dtype, causal, nullptr);
}

int cuda_attention_tiled_simulate_noise(const void* q, const void* k, const void* v, void* output,
                                        int batch_size, int seq_q, int seq_k, int num_heads, int num_kv_heads,
                                        int head_dim, int dtype, int causal, float clip_norm, float sigma,
                                        uint64_t seed) {
  const SimulatedNoise noise = {clip_norm, sigma, seed};
  return attend_tiled(__func__, q, k, v, output, batch_size, seq_q, seq_k, num_heads, num_kv_heads, head_dim,
                      dtype, causal, &noise);
}

int cuda_simulate_noise(void* rows, int num_rows, int head_dim, int dtype, float clip_norm, float sigma,
                        uint64_t seed) {
  const ClipAndNoise step = {rows, num_rows, head_dim, halves_of(dtype), {clip_norm, sigma, seed}};
  const auto check = [&](Call& call) {
    call.uses_halves(TERCET_NAMED(rows), {TERCET_NAMED(num_rows), TERCET_NAMED(head_dim)}, true);
    check_halves(head_dim, dtype);
    check_noise(step.noise);
  };
  return Call::run(__func__, check, [&] { launch(step); });
}
