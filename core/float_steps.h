#pragma once

// The cleartext engine's kernels, as their arguments. Pointers are to row-major tensors on the GPU, none of
// which has 2^31 elements. Every size is positive.

#include <variant>

namespace tercet::floats {

inline constexpr int kWidestHead = 256;

/// c = a · b, where c is [batch, rows, columns].
struct Product {
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;
  int rows = 0;
  int columns = 0;
  int depth = 0;
  int batch = 1;
  bool b_transposed = false;
};

/// Row i of `out` is row `chosen`[i] of `table`. Without `chosen`, it is row (i mod period) · stride.
struct Gather {
  const float* table = nullptr;
  float* out = nullptr;
  int rows = 0;
  int width = 0;
  const int* chosen = nullptr;
  int period = 1;
  int stride = 1;
};

/// out[i] = a[i] + b[i mod period], or their product. `out` may be `a`.
struct Combine {
  const float* a = nullptr;
  const float* b = nullptr;
  float* out = nullptr;
  int count = 0;
  int period = 0;
  bool multiplies = false;
};

struct Activate {
  enum class Function { gelu, gelu_tanh, silu, relu, tanh };

  const float* x = nullptr;
  float* out = nullptr;
  int count = 0;
  Function function = Function::relu;
};

/// Each row x becomes x ⊙ gain + bias, less x · centre if there is a centre.
struct Rescale {
  const float* x = nullptr;
  float* out = nullptr;
  int rows = 0;
  int width = 0;
  const float* gain = nullptr;
  const float* bias = nullptr;
  const float* centre = nullptr;
};

/// Each row x becomes length · x / sqrt(|x|² + width · epsilon), times any `gain`. Zero stays zero. `out` may
/// be `x`.
struct Norm {
  const float* x = nullptr;
  float* out = nullptr;
  int rows = 0;
  int width = 0;
  float epsilon = 0;
  float length = 0;
  const float* gain = nullptr;
};

/// A tensor [records, tokens, width], of which each record's first `lengths` tokens count.
struct Padded {
  const float* x = nullptr;
  const int* lengths = nullptr;
  int records = 0;
  int tokens = 0;
  int width = 0;
};

struct Mean {
  Padded in;
  float* out = nullptr;
  int first = 0;  ///< The first token that counts, whatever the length.
};

struct ClearPadding {
  Padded in;
  float* out = nullptr;
};

/// Turns pair i of each head of token t by (first + t) · frequencies[i] radians. `out` may be `x`.
struct Rotate {
  const float* x = nullptr;  ///< [batch, tokens, heads, width]
  float* out = nullptr;
  int batch = 0;
  int tokens = 0;
  int heads = 0;
  int width = 0;
  bool adjacent = false;  ///< Pair i is columns 2i and 2i + 1, and not i and i + width / 2.
  int first = 0;
  const double* frequencies = nullptr;
  double base = 0;  ///< Without `frequencies`, they are base^(-2i / width).
};

/// The queries are [batch, queries, heads, width]. Keys and values are [batch, keys, key_heads, width].
struct AttentionShape {
  int batch = 0;
  int queries = 0;
  int keys = 0;
  int heads = 0;
  int key_heads = 0;
  int width = 0;
  float scale = 1;      ///< A key's weight is 2^(scale · q · k).
  bool causal = false;  ///< The queries are the last tokens of the keys, and none sees a later one.
};

struct Attend {
  const float* q = nullptr;
  const float* k = nullptr;
  const float* v = nullptr;
  float* out = nullptr;
  AttentionShape shape;
  const int* lengths = nullptr;  ///< How many of each record's keys count; by default all.
  const float* bias = nullptr;   ///< [heads, 2 · reach + 1], added to the scores. See offset_column().
  int reach = 0;
};

/// Attend, for one query in each record and with no bias. A record whose length or page is out of range gives
/// NaN.
struct Decode : Attend {
  /// If there is a table, [batch, keys / page_size], then k and v are [pages, page_size, key_heads, width].
  const int* page_table = nullptr;
  int page_size = 0;
  int pages = 0;
};

using Step = std::variant<Product, Gather, Combine, Activate, Rescale, Norm, Mean, ClearPadding, Rotate,
                          Attend, Decode>;

}  // namespace tercet::floats
