#pragma once

// From what a model does on public text to the Clipping of each noise structure.

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "privacy/query.h"

namespace tercet::privacy {

enum class Structure { gaussian, low_rank, sparse, attention_aware, block };

/// "gaussian", "low-rank", "sparse", "attention-aware" or "block". Throws bad_input, listing them.
Structure parse_structure(std::string_view name);
std::string_view structure_name(Structure structure);

/// What is known of one kind of result, logits or embeddings, from public text. Each clip is a quantile of
/// the length that those results have, less the centre, once a structure has mapped them.
struct VectorProfile {
  std::size_t width = 0;
  std::vector<double> centre;
  double clip = 0;

  std::vector<double> basis;       ///< The first principal directions, as rows.
  std::vector<double> rank_clips;  ///< For one direction, for two, and so on.
  std::size_t rank = 0;            ///< The default.

  std::vector<std::size_t> order;  ///< The values, from the one that varies most.
  std::vector<double> mask_clips;  ///< For the first of them, the first two, and so on.
  std::size_t kept = 0;            ///< The default.

  std::vector<double> weights;  ///< Their mean square is 1.
  double weighted_clip = 0;

  std::vector<double> block_clips;

  bool operator==(const VectorProfile&) const = default;
};

/// Throws bad_input, naming `place` and the field, unless the parts fit together.
void check_profile(const VectorProfile& profile, std::string_view place);

/// One block for each head where that divides the width, one for each value where the values are fewer,
/// and otherwise the greatest common divisor.
std::size_t count_blocks(std::size_t width, std::size_t heads);

struct StructureOptions {
  Structure structure = Structure::gaussian;
  std::optional<double> clip;       ///< Of the whole mapped vector. Needed unless there is a profile.
  std::optional<std::size_t> keep;  ///< The rank of `low_rank`, or how many values `sparse` keeps.
  std::size_t heads = 1;            ///< For count_blocks(), where there is no profile.
};

/// Without a profile, the subspace, mask, weights and blocks are fixed ones that depend on the width alone.
/// Equal arguments give equal bits. Throws bad_input, naming the option.
Clipping make_clipping(const StructureOptions& options, std::size_t width, const VectorProfile* profile);

}  // namespace tercet::privacy
