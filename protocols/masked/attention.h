#pragma once

// Attention and pooling. Built from the functions and conversions, so they send nothing of their own.

#include "protocols/cost.h"
#include "protocols/engine.h"
#include "protocols/layer_formats.h"
#include "protocols/masked/session.h"
#include "sharing/masked/pages.h"

namespace tercet::masked {

struct AttentionShape {
  std::size_t records = 0;
  std::size_t heads = 0;
  std::size_t queries = 0;
  std::size_t keys = 0;
  std::size_t head_width = 0;
};

/// Engine::attention(). `present` is [records, keys], and any `bias` [queries, heads, keys]. The cost is for
/// q, k and v in rings wide enough to need no widening, which for q or k would add a round.
Masked attention(Session& session, const Terms& q, const Terms& k, const Terms& v, const Operand& present,
                 const AttentionShape& shape, const AttentionFormats& formats, const Operand& bias = {});
Cost attention_cost(const AttentionShape& shape, const AttentionFormats& formats,
                    LinkKind link = LinkKind::lan);

/// Engine::causal_attention(), on the tokens that `cache` was made for.
Masked causal_attention(Session& session, const Terms& q, const Terms& k, const Terms& v,
                        const PagedLayer& cache, const AttentionFormats& formats);

/// For the tokens of one sequence at `slots`.
Cost causal_attention_cost(std::span<const std::size_t> slots, std::size_t heads, const CacheShape& cache,
                           const AttentionFormats& formats, LinkKind link = LinkKind::lan);

/// Engine::mean() of `x`, which fits `input` and is in the full ring.
Masked mean(Session& session, const Operand& x, const Operand& present, const Shape& shape,
            const Format& input, const Format& output);
Cost mean_cost(const Shape& shape, const Format& input, const Format& output);

}  // namespace tercet::masked
