#include "party/serve/call_gate.h"

#include "api/methods.h"
#include "net/rpc/mesh_channel.h"
#include "party/schedule/scheduler.h"
#include "party/serve/bounded_request.h"

namespace tercet {

/// A call whose first message is summarised and checked as the handler reads it.
class CallGate::CheckedCall final : public rpc::ServerCall {
 public:
  CheckedCall(const CallGate& gate, const Method& method, rpc::ServerCall& call)
      : gate_(gate), method_(method), call_(call) {}

  [[nodiscard]] const RequestSummary& request() const { return request_; }

  bool read(rpc::Pieces& message) override {
    if (!call_.read(message)) return false;
    if (std::exchange(first_, false)) {
      request_ = summarise_request(method_, message);
      if (share) share->hold(rpc::total_size(message));
      gate_.check_size(request_);
      check_bounds(message, method_.bounds);
    }
    return true;
  }

  void expect(google::protobuf::MessageLite& message) override { rpc::decode(read_next(*this), message); }
  bool write(const rpc::Pieces& message) override { return call_.write(message); }
  [[nodiscard]] const rpc::Identity& caller() const override { return call_.caller(); }
  [[nodiscard]] bool cancelled() const override { return call_.cancelled(); }
  void limit_writes(std::chrono::milliseconds patience) override { call_.limit_writes(patience); }
  void limit_reads(std::chrono::milliseconds patience) override { call_.limit_reads(patience); }

  std::optional<ClientLoad::Share> share;  ///< Of a client's call that the three serve together.

 private:
  const CallGate& gate_;
  const Method& method_;
  rpc::ServerCall& call_;
  RequestSummary request_;
  bool first_ = true;
};

rpc::Handler CallGate::guard(const MethodHandler& handler) {
  monitor_.metrics().declare_method(short_name(handler.method->name));
  return {handler.method->name, [this, handler](rpc::ServerCall& call) { serve(handler, call); }};
}

void CallGate::serve(const MethodHandler& handler, rpc::ServerCall& call) {
  const Method& method = *handler.method;
  const auto start = std::chrono::steady_clock::now();
  CheckedCall checked(*this, method, call);
  const auto record = [&](const Error* error) {
    monitor_.call_ended(
        {method.name, call.caller(), checked.request(), error, std::chrono::steady_clock::now() - start});
  };
  try {
    admit(handler, checked);
  } catch (const std::exception& thrown) {
    const Error error = rpc::attribute(context_.party, thrown);
    if (error.reason() == Reason::missing_role) monitor_.role_refused(method.name, call.caller());
    if (checked.share) checked.share->count_failure();
    tell_peers(method, checked, error);
    record(&error);
    throw;
  }
  record(nullptr);
}

void CallGate::admit(const MethodHandler& handler, CheckedCall& checked) {
  const Method& method = *handler.method;
  const auto handle = [&] {
    if (method.roles.front() != nullptr) {
      require_role(checked, method.roles, method.action);
    } else if (!checked.caller().party) {
      fail(ErrorKind::refused, "only a party may ", method.action);
    }
    handler.handle(checked);
  };
  if (checked.caller().party || method.load == Method::Load::none) return handle();
  if (method.outline.session.field != 0) checked.share.emplace(load_, client_of(checked));
  // It is counted before the look, so a drain that has seen no call will get none.
  ++calls_;
  trimmer_.count_call();
  std::unique_ptr<std::atomic<int>, decltype([](auto* calls) { --*calls; })> counted(&calls_);
  if (!draining_) return handle();

  counted.reset();
  monitor_.metrics().count_refusal("draining");
  if (checked.share) read_next(checked);  // For its session.
  fail(ErrorKind::unavailable, context_.mesh.endpoint(context_.party).text(), " is unavailable: ", kDraining);
}

void CallGate::check_size(const RequestSummary& request) const {
  const auto check = [&](std::int64_t amount, const char* things, int most, const char* key) {
    if (most == 0 || amount <= most) return;
    monitor_.metrics().count_refusal(key);
    fail(ErrorKind::refused, "the request has ", amount, things, ", and its ", key, " is ", most,
         ". Send less at a time, with ",
         request.new_tokens > 0 ? "option `max_tokens`." : "option `batch_tokens`.");
  };
  check(request.records, " records", limits_.max_batch, "max_batch");
  check(request.tokens + request.new_tokens, " tokens, with padding", limits_.max_tokens, "max_tokens");
}

/// Or they would wait for this party to join a request that it has turned away.
void CallGate::tell_peers(const Method& method, const CheckedCall& checked, const Error& error) const try {
  if (checked.request().session.empty() || context_.mesh.await_peers({})) return;
  const std::string id = bound_session(checked, checked.request().session);
  const bool decodes = method.load == Method::Load::batched;
  rpc::MeshChannel(context_.mesh, decodes ? schedule::admission_session(id) : joint_session(id)).abort(error);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  // The session was opened already, and they have heard through it, or its id is one that no party takes.
}

}  // namespace tercet
