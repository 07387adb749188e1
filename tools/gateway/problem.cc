#include "tools/gateway/problem.h"

#include <array>

#include "core/error.h"
#include "tools/gateway/json.h"

namespace tercet::gateway {
namespace {

struct Terms {
  int openai_status;
  const char* type;
  const char* code;
  int tei_status;
  const char* tei_type;
};

constexpr const char* kInvalid = "invalid_request_error";
constexpr const char* kServer = "server_error";

/// In the order of Cause.
constexpr std::array<Terms, 16> kTerms = {{
    {400, kInvalid, nullptr, 400, "Validation"},
    {400, kInvalid, nullptr, 422, "Validation"},
    {400, kInvalid, "unsupported_parameter", 422, "Validation"},
    {400, kInvalid, nullptr, 400, "Empty"},
    {400, kInvalid, "context_length_exceeded", 413, "Validation"},
    {413, kInvalid, "request_too_large", 413, "Validation"},
    {400, kInvalid, "model_not_supported", 424, "Backend"},
    {404, kInvalid, "model_not_found", 404, "Validation"},
    {404, kInvalid, "unknown_url", 404, "Validation"},
    {405, kInvalid, "method_not_allowed", 405, "Validation"},
    {401, kInvalid, "invalid_api_key", 401, "Validation"},
    {403, "permission_error", nullptr, 403, "Backend"},
    {429, "rate_limit_error", "rate_limit_exceeded", 429, "Overloaded"},
    {503, kServer, "cluster_unavailable", 503, "Unhealthy"},
    {502, kServer, "cheating_detected", 424, "Backend"},
    {500, kServer, nullptr, 424, "Backend"},
}};

Cause cause_of(const Error& error) {
  switch (error.reason()) {
    case Reason::overloaded:
      return Cause::overloaded;
    case Reason::too_long:
      return Cause::too_long;
    case Reason::no_model:
    case Reason::other_sharing:
    case Reason::other_model:
      return Cause::unavailable;
    default:
      break;
  }
  switch (error.kind()) {
    case ErrorKind::bad_input:
      return Cause::invalid;
    case ErrorKind::unavailable:
      return Cause::unavailable;
    case ErrorKind::refused:
      return Cause::forbidden;
    case ErrorKind::cheating:
      return Cause::cheating;
    case ErrorKind::internal:
      break;
  }
  return Cause::internal;
}

Json or_null(const char* text) {
  return text != nullptr && *text != 0 ? Json(text) : Json();
}

}  // namespace

Problem Problem::of(const std::exception& error) {
  if (const auto* problem = dynamic_cast<const Problem*>(&error)) return *problem;
  const auto* known = dynamic_cast<const Error*>(&error);
  return {known != nullptr ? cause_of(*known) : Cause::internal, error.what()};
}

int Problem::status(Dialect dialect) const {
  const Terms& terms = kTerms.at(static_cast<std::size_t>(cause_));
  return dialect == Dialect::openai ? terms.openai_status : terms.tei_status;
}

std::string Problem::body(Dialect dialect) const {
  const Terms& terms = kTerms.at(static_cast<std::size_t>(cause_));
  if (dialect == Dialect::tei) return to_text({{"error", what()}, {"error_type", terms.tei_type}});
  return to_text({{"error",
                   {{"message", what()},
                    {"type", terms.type},
                    {"param", or_null(parameter_.what())},
                    {"code", or_null(terms.code)}}}});
}

}  // namespace tercet::gateway
