#pragma once

// Layers built from the functions and conversions, which send nothing of their own.

#include "protocols/cost.h"
#include "protocols/engine.h"
#include "protocols/masked/session.h"
#include "protocols/plan.h"

namespace tercet::masked {

struct NormFormats {
  Format input;
  Format squares;
  Format output;
};

/// Engine::norm() on rows of `width`. The result is an operand in the full ring, as several layers read
/// it.
Operand norm(Session& session, const Terms& x, std::size_t width, const NormOptions& options,
             const NormFormats& formats);
Cost norm_cost(std::size_t width, const NormOptions& options, const NormFormats& formats);  ///< For one row.

struct AttentionShape {
  std::size_t records = 0;
  std::size_t heads = 0;
  std::size_t queries = 0;
  std::size_t keys = 0;
  std::size_t head_width = 0;
};

struct AttentionFormats {
  Format query;
  Format key;
  Format value;
  Format scores;
  Format weights;
  Format output;
};

/// Engine::attention(). `present` is [records, keys]. The cost is for q, k and v in rings wide enough to
/// need no widening, which would add a round.
Masked attention(Session& session, const Terms& q, const Terms& k, const Terms& v, const Operand& present,
                 const AttentionShape& shape, const AttentionFormats& formats);
Cost attention_cost(const AttentionShape& shape, const AttentionFormats& formats);

/// Engine::mean() of `x`, which fits `input` and is in the full ring.
Masked mean(Session& session, const Operand& x, const Operand& present, const Shape& shape,
            const Format& input, const Format& output);
Cost mean_cost(const Shape& shape, const Format& input, const Format& output);

}  // namespace tercet::masked
