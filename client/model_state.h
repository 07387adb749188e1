#pragma once

#include "client/pipeline.h"
#include "tercet/client.h"

namespace tercet::sdk {

struct Model::State : Pipeline {
  using Pipeline::Pipeline;
};

/// A card in the SDK's terms.
ModelInfo describe(const ModelCard& card);

std::vector<std::int32_t> token_ids(const Tokenizer& tokenizer, std::string_view text,
                                    const TokenizeOptions& options);

}  // namespace tercet::sdk
