#pragma once

#include "client/privacy/collection_state.h"

namespace tercet::sdk {

/// Throws `refused`, naming each term of the collection that the contributor has not accepted. Otherwise
/// notes under $TERCET_HOME which collection this name stands for.
void require_consent(const Client& client, const RemoteCollection& collection, const Consent& consent);

}  // namespace tercet::sdk
