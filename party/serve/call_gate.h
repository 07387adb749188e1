#pragma once

#include <atomic>

#include "party/monitor/monitor.h"
#include "party/serve/client_load.h"
#include "party/serve/heap_trimmer.h"
#include "party/serve/party_context.h"

namespace tercet {

/// Stands around every call but the links. It turns away what a method's roles and bounds, the party's limits
/// or a drain forbid, tells the other parties of a refusal, and records how the call ended.
class CallGate {
 public:
  CallGate(const PartyContext& context, const PartyLimits& limits, Monitor& monitor, const Devices& devices)
      : context_(context),
        limits_(limits),
        monitor_(monitor),
        load_({}, std::bind_front(&Metrics::count_refusal, &monitor.metrics())),
        trimmer_(calls_, devices) {}

  [[nodiscard]] rpc::Handler guard(const MethodHandler& handler);

  /// From now on it takes only the other parties' calls, those for the status, and reports of cheating.
  void drain() { draining_ = true; }
  [[nodiscard]] bool draining() const { return draining_; }

  /// How many calls that a drain must wait for are in progress.
  [[nodiscard]] int calls() const { return calls_; }

 private:
  class CheckedCall;

  void serve(const MethodHandler& handler, rpc::ServerCall& call);
  void admit(const MethodHandler& handler, CheckedCall& checked);
  void check_size(const RequestSummary& request) const;
  void tell_peers(const Method& method, const CheckedCall& checked, const Error& error) const;

  const PartyContext& context_;
  const PartyLimits limits_;
  Monitor& monitor_;
  ClientLoad load_;
  std::atomic<bool> draining_ = false;
  std::atomic<int> calls_ = 0;
  HeapTrimmer trimmer_;
};

/// What a party that drains says of itself.
inline constexpr const char* kDraining = "it is draining before it stops, and takes no new requests";

}  // namespace tercet
