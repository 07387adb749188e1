// The C library's products, rotary embedding and norm.

#include <cmath>

#include "core/error.h"
#include "gpu/c_api/call.h"
#include "gpu/floats/launch.h"
#include "tercet/kernels.h"

using namespace tercet;
using namespace tercet::floats;

namespace {

int multiply(const char* function, int batch_size, int M, int N, int K, const float* A, const float* B,
             float* C) {
  const auto check = [&](Call& call) {
    call.reads<float>(TERCET_NAMED(A), {TERCET_NAMED(batch_size), TERCET_NAMED(M), TERCET_NAMED(K)});
    call.reads<float>(TERCET_NAMED(B), {TERCET_NAMED(batch_size), TERCET_NAMED(K), TERCET_NAMED(N)});
    call.writes<float>(TERCET_NAMED(C), {TERCET_NAMED(batch_size), TERCET_NAMED(M), TERCET_NAMED(N)});
  };
  return Call::run(function, check, [&] { launch(Product{A, B, C, M, N, K, batch_size}); });
}

int rotate(const char* function, float* q, float* k, int batch_size, int seq_len, int num_heads,
           int num_kv_heads, int head_dim, float freq_base, bool adjacent) {
  const auto check = [&](Call& call) {
    const Size batch = TERCET_NAMED(batch_size);
    const Size tokens = TERCET_NAMED(seq_len);
    call.writes<float>(TERCET_NAMED(q), {batch, tokens, TERCET_NAMED(num_heads), TERCET_NAMED(head_dim)});
    call.writes<float>(TERCET_NAMED(k), {batch, tokens, TERCET_NAMED(num_kv_heads), TERCET_NAMED(head_dim)});
    check_groups(num_heads, num_kv_heads);
    if (head_dim % 2 != 0) fail(ErrorKind::bad_input, "head_dim is ", head_dim, ", and must be even");
    require_positive(TERCET_NAMED(freq_base));
  };
  return Call::run(function, check, [&] {
    for (const auto& [x, heads] : {std::pair(q, num_heads), {k, num_kv_heads}})
      launch(Rotate{x, x, batch_size, seq_len, heads, head_dim, adjacent, /*first=*/0, nullptr, freq_base});
  });
}

}  // namespace

int cuda_gemm(int M, int N, int K, const float* A, const float* B, float* C) {
  return multiply(__func__, 1, M, N, K, A, B, C);
}

int cuda_gemm_batched(int batch_size, int M, int N, int K, const float* A, const float* B, float* C) {
  return multiply(__func__, batch_size, M, N, K, A, B, C);
}

int cuda_rope(float* q, float* k, int batch_size, int seq_len, int num_heads, int num_kv_heads, int head_dim,
              float freq_base) {
  return rotate(__func__, q, k, batch_size, seq_len, num_heads, num_kv_heads, head_dim, freq_base, true);
}

int cuda_rope_neox(float* q, float* k, int batch_size, int seq_len, int num_heads, int num_kv_heads,
                   int head_dim, float freq_base) {
  return rotate(__func__, q, k, batch_size, seq_len, num_heads, num_kv_heads, head_dim, freq_base, false);
}

int cuda_rmsnorm(const float* input, const float* weight, float* output, int batch_size, int seq_len,
                 int hidden_dim, float eps) {
  const auto check = [&](Call& call) {
    const std::initializer_list<Size> sizes = {TERCET_NAMED(batch_size), TERCET_NAMED(seq_len),
                                               TERCET_NAMED(hidden_dim)};
    if (input == nullptr || input != output) call.reads<float>(TERCET_NAMED(input), sizes);
    call.reads<float>(TERCET_NAMED(weight), {TERCET_NAMED(hidden_dim)});
    call.writes<float>(TERCET_NAMED(output), sizes);
    require_not_negative(TERCET_NAMED(eps));
  };
  return Call::run(__func__, check, [&] {
    launch(Norm{input, output, batch_size * seq_len, hidden_dim, eps,
                std::sqrt(static_cast<float>(hidden_dim)), weight});
  });
}
