#pragma once

// Attention and pooling. Built from the other sub-protocols, so they send nothing of their own. Each result
// is as its readers `need` it.

#include "protocols/cost.h"
#include "protocols/engine.h"
#include "protocols/layer_formats.h"
#include "protocols/masked/result_rings.h"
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
Terms attention(Session& session, const Terms& q, const Terms& k, const Terms& v, const Operand& present,
                const AttentionShape& shape, const AttentionFormats& formats, Need need,
                const Operand& bias = {});
Cost attention_cost(const AttentionShape& shape, const AttentionFormats& formats, Need need,
                    LinkKind link = LinkKind::lan);

/// Engine::causal_attention(), on the tokens that `cache` was made for. That is on the device, wherever the
/// rest is.
Terms causal_attention(Session& session, const Terms& q, const Terms& k, const Terms& v,
                       const PagedLayer& cache, const AttentionFormats& formats, Need need);

/// For the tokens of one sequence at `slots`.
Cost causal_attention_cost(std::span<const std::size_t> slots, std::size_t heads, const CacheShape& cache,
                           const AttentionFormats& formats, Need need, LinkKind link = LinkKind::lan);

/// Engine::mean() of `x`, which fits `input` and is in the full ring.
Terms mean(Session& session, const Operand& x, const Operand& present, const Shape& shape,
           const Format& input, const Format& output, Need need);
Cost mean_cost(const Shape& shape, const Format& input, const Format& output, Need need);

}  // namespace tercet::masked
