#pragma once

// Layers built from the functions and conversions, which send nothing of their own.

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
/// it. Eight rounds.
Operand norm(Session& session, const Terms& x, std::size_t width, const NormOptions& options,
             const NormFormats& formats);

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

/// Engine::attention(). `present` is [records, keys]. Eleven rounds, and those of row_max().
Masked attention(Session& session, const Terms& q, const Terms& k, const Terms& v, const Operand& present,
                 const AttentionShape& shape, const AttentionFormats& formats);

/// Engine::mean() of `x`, which fits `input`. Five rounds, once `x` is an operand.
Masked mean(Session& session, const Terms& x, const Operand& present, const Shape& shape, const Format& input,
            const Format& output);

}  // namespace tercet::masked
