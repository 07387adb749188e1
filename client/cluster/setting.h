#pragma once

#include "client/cluster/calls.h"

namespace tercet {

/// Has each party change something that it keeps in the clear. One party's failure does not stop the others.
/// With live connections, none changes while another is down.
void change_setting(Connections connections, const Method& method,
                    const google::protobuf::MessageLite& request);

}  // namespace tercet
