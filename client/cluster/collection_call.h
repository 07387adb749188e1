#pragma once

#include "api/privacy_wire.h"

namespace tercet {

/// Under a new session id.
inline v1::CollectionCall call_for(const std::string& name, const std::string& id, Protocol protocol) {
  check_name(name, "collection");
  v1::CollectionCall call;
  call.set_protocol(std::string(protocol_name(protocol)));
  call.set_session(random_id());
  call.set_name(name);
  call.set_id(id);
  return call;
}

}  // namespace tercet
