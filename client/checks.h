#pragma once

// What several of the SDK's calls check before any party starts. All throw bad_input.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "models/card.h"
#include "tercet/client.h"

namespace tercet {

/// ModelCard::require(), which also says whether the model is of the wrong kind or its owner withheld `task`.
void require_task(const ModelCard& card, Task task);

/// `feature` is such as "a collection".
void require_encoder(const ModelCard& card, std::string_view feature);

void check_batch_tokens(int batch_tokens);

void check_pad_to(const ModelCard& card, std::optional<int> pad_to);

/// `feature` is such as "a collection".
void refuse_chunks(const sdk::RunOptions& options, std::string_view feature);

void refuse_pairs(std::span<const sdk::Record> records, std::string_view call);

/// What an error calls a record.
std::string record_name(std::span<const sdk::Record> records, std::size_t index);

}  // namespace tercet
