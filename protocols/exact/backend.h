#pragma once

#include "protocols/backend.h"

namespace tercet::exact {

class Scheme;

/// Over make_scheme(), or with no protocol over make_clear_scheme().
std::unique_ptr<const Backend> make_backend(std::optional<Protocol> protocol, const ProtocolTraits& traits);

/// A run of one of that backend's models, on a scheme that the caller owns. Its engine is an ExactEngine.
std::unique_ptr<BackendRun> open_run(const LoadedModel& model, Scheme& scheme);

}  // namespace tercet::exact
