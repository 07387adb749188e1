#pragma once

#include <span>

#include "models/card.h"
#include "tercet/privacy.h"

namespace tercet::sdk {

/// classify_noised() or embed_noised(), for the records at the indices `left`. The sink gets places in
/// `left`. `written` has those whose results earlier runs kept, in the order in which these came.
Cost resume_noised(const Model& model, Task task, const std::vector<Record>& records,
                   std::span<const std::size_t> left, std::span<const std::size_t> written,
                   const Noise& noise, const Sink<Noised>& sink, const RunOptions& options);

}  // namespace tercet::sdk
