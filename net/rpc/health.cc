#include "net/rpc/health.h"

#include "net/rpc/health.pb.h"

namespace tercet::rpc {

using Response = v1::HealthCheckResponse;

Handler health_method(std::function<bool()> serving) {
  const auto check = [serving = std::move(serving)](ServerCall& call) {
    v1::HealthCheckRequest request;
    call.expect(request);
    Response response;
    if (request.service().empty() || request.service() == "tercet.v1.Party") {
      response.set_status(serving() ? Response::SERVING : Response::NOT_SERVING);
    } else {
      response.set_status(Response::SERVICE_UNKNOWN);
    }
    call.write(encode(response));
  };
  return {.name = kHealthMethod, .handle = check, .versioned = false};
}

bool ask_serving(Call& call) {
  call.write_last(encode(v1::HealthCheckRequest()));
  Response response;
  call.expect(response);
  call.finish();
  return response.status() == Response::SERVING;
}

bool is_serving(const Connection& connection, std::chrono::milliseconds patience) try {
  return ask_serving(*connection.call(kHealthMethod, patience));
} catch (const Error& error) {
  if (fault_of(error) == Fault::certificate) throw;
  return false;
}

}  // namespace tercet::rpc
