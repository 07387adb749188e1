/* libtercet_kernels: transformer kernels on cleartext floats, for C and whatever can call it. They give no
 * privacy.
 *
 * Tensors are row-major, on the calling thread's current GPU, and have fewer than 2^31 elements. A call
 * queues its work on CUDA's default stream and returns. Calls are thread-safe, and a repeated call gives the
 * same bits.
 */

#ifndef TERCET_KERNELS_H
#define TERCET_KERNELS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* What each function returns. Later versions may add higher codes. */
enum {
  TERCET_KERNELS_OK = 0,
  TERCET_KERNELS_BAD_ARGUMENT = 1, /* Nothing was launched. Checked first, but for where a pointer leads. */
  TERCET_KERNELS_NO_GPU = 2,
  TERCET_KERNELS_FAULT = 3 /* Such as a lack of memory, or an earlier kernel's fault. */
};

/* Why the calling thread's last call failed, or "" if it did not. Valid until its next call. */
const char* tercet_kernels_last_error(void);

/* ---- Products, on cuBLAS ---- */

/* C[M, N] = A[M, K] B[K, N]. */
int cuda_gemm(int M, int N, int K, const float* A, const float* B, float* C);

/* The same for batch_size matrices, which lie one after another in each of A, B and C. */
int cuda_gemm_batched(int batch_size, int M, int N, int K, const float* A, const float* B, float* C);

/* ---- Rotary embedding, in place ----
 *
 * q is [batch_size, seq_len, num_heads, head_dim], and k the same with num_kv_heads. At position p, from 0,
 * pair i of each head turns by p * freq_base^(-2i / head_dim) radians. */

/* Pair i is columns 2i and 2i + 1. */
int cuda_rope(float* q, float* k, int batch_size, int seq_len, int num_heads, int num_kv_heads, int head_dim,
              float freq_base);

/* Pair i is columns i and i + head_dim / 2. */
int cuda_rope_neox(float* q, float* k, int batch_size, int seq_len, int num_heads, int num_kv_heads,
                   int head_dim, float freq_base);

/* ---- Attention: softmax(q k / sqrt(head_dim)) v ----
 *
 * q and output are [batch_size, seq_q, num_heads, head_dim]. k and v are [batch_size, seq_k, num_kv_heads,
 * head_dim]. Head h reads key head h / (num_heads / num_kv_heads). A sequence has at most 2^24 tokens. */

/* Causal: the queries are the last seq_q of the seq_k tokens. head_dim is at most 256. */
int cuda_attention_prefill(const float* q, const float* k, const float* v, float* output, int batch_size,
                           int seq_q, int seq_k, int num_heads, int num_kv_heads, int head_dim);

/* One query for each sequence, which sees all cache_len tokens. */
int cuda_attention_decode(const float* q, const float* k_cache, const float* v_cache, float* output,
                          int batch_size, int cache_len, int num_heads, int num_kv_heads, int head_dim);

/* The same on k_pages and v_pages, [num_pages, page_size, num_kv_heads, head_dim]. Sequence b has
 * cache_lens[b] tokens, and token t is in page page_table[b * pages_per_seq + t / page_size]. Both arrays are
 * on the GPU, so a length or a needed page that is out of range cannot be refused: that sequence's output is
 * NaN. */
int cuda_attention_decode_paged(const float* q, const float* k_pages, const float* v_pages,
                                const int* page_table, const int* cache_lens, float* output, int batch_size,
                                int num_pages, int page_size, int pages_per_seq, int num_heads,
                                int num_kv_heads, int head_dim);

enum { TERCET_KERNELS_FP16 = 1, TERCET_KERNELS_BF16 = 2 };

/* On tensor cores, from compute capability 8.0. All four tensors have the type `dtype` and start on 16 bytes.
 * head_dim is a multiple of 8, up to 128. `causal` is 1 for prefill's mask, and 0 for none. */
int cuda_attention_tiled(const void* q, const void* k, const void* v, void* output, int batch_size, int seq_q,
                         int seq_k, int num_heads, int num_kv_heads, int head_dim, int dtype, int causal);

/* ---- A simulation of noise ----
 *
 * For trying clip norms and noise levels. Anyone with the seed can remove this noise, and nothing accounts
 * for it. It supports no claim of privacy. */

/* cuda_attention_tiled(). Then each row of head_dim numbers is shortened to a length of at most clip_norm,
 * and each number gets Gaussian noise of standard deviation sigma. */
int cuda_attention_tiled_simulate_noise(const void* q, const void* k, const void* v, void* output,
                                        int batch_size, int seq_q, int seq_k, int num_heads, int num_kv_heads,
                                        int head_dim, int dtype, int causal, float clip_norm, float sigma,
                                        uint64_t seed);

/* The same clipping and the same noise, in place, on `num_rows` rows of an output that is already there. */
int cuda_simulate_noise(void* rows, int num_rows, int head_dim, int dtype, float clip_norm, float sigma,
                        uint64_t seed);

/* ---- Norm ---- */

/* Each row x of [batch_size, seq_len, hidden_dim] becomes weight * x / sqrt(mean(x^2) + eps). `output` may be
 * `input`. */
int cuda_rmsnorm(const float* input, const float* weight, float* output, int batch_size, int seq_len,
                 int hidden_dim, float eps);

/* ---- Sampling, from logits [batch_size, vocab_size] ----
 *
 * Of equal logits the earlier counts as larger, and NaN as the least. */

int cuda_greedy_sampling(const float* logits, int* output_tokens, int batch_size, int vocab_size);

/* Divides in place. */
int cuda_temperature_scaling(float* logits, int batch_size, int vocab_size, float temperature);

/* Draws from softmax(logits / temperature) over each row's top_k largest, or over all if it has fewer. The
 * seed and the row's number fix the draw, so give each step a new seed. */
int cuda_top_k_sampling(const float* logits, int* output_tokens, int batch_size, int vocab_size, int top_k,
                        float temperature, uint64_t seed);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
