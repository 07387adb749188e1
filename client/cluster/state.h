#pragma once

#include "client/cluster/calls.h"
#include "client/cluster/cluster.h"

namespace tercet {

struct Cluster::State : Dialer {
  using Dialer::Dialer;

  /// Returns `request()`. If that throws `cheating` under aby3, the parties are told first, for their logs.
  auto watched(Protocol protocol, const auto& request) const try {
    return request();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cheating && detects_cheating(protocol)) complain();
    throw;
  }

  /// Gives up on a party that fails or does not answer soon.
  void complain() const;
};

}  // namespace tercet
