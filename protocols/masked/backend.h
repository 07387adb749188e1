#pragma once

#include "protocols/backend.h"

namespace tercet::masked {

class Session;

std::unique_ptr<const Backend> make_backend(const ProtocolTraits& traits);

/// A run of one of that backend's models, in a session that the caller owns. Its engine is a MaskedEngine.
std::unique_ptr<BackendRun> open_run(const LoadedModel& model, Session& session);

/// The helper runs its part of a request ahead, and the evaluators keep what it deals.
const Preprocessor& dealing_ahead();

}  // namespace tercet::masked
