#include "net/rpc/call_table.h"

#include "net/rpc/listener.h"

namespace tercet::rpc {

CallTable::Place::Place(CallTable& table, const Identity& caller, std::function<void()> cancel)
    : table_(table), caller_(caller), cancel_(std::move(cancel)) {
  const std::lock_guard lock(table.mutex_);
  int own = 0;
  int clients = 0;
  for (const Place* each : table.places_) {
    own += each->caller_.key_digest == caller.key_digest ? 1 : 0;
    clients += each->caller_.party ? 0 : 1;
  }
  given_ =
      caller.party ? own < kMostOfAPeer : own < table.limits_.client_calls && clients < table.limits_.calls;
  if (given_) table.places_.push_back(this);
}

CallTable::Place::~Place() {
  const std::lock_guard lock(table_.mutex_);
  table_.places_.remove(this);
}

void CallTable::cancel_overdue() {
  const std::lock_guard lock(mutex_);
  for (const Place* each : places_) {
    if (each->reading.overdue() || each->writing.overdue()) each->cancel_();
  }
}

}  // namespace tercet::rpc
