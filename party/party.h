#pragma once

#include <functional>
#include <memory>
#include <string>

#include "party/config.h"

namespace tercet {

enum class LogLevel { info, warning };

/// Gets one line at a time, from any thread. No line holds a secret.
using Log = std::function<void(LogLevel, const std::string&)>;

/// One of the three servers. It serves from its construction to its destruction.
class Party {
 public:
  /// Throws bad_input if the device, the data folder or the address cannot be used.
  Party(const PartyConfig& config, Log log);

  /// Fails the requests in progress, and waits for the steps that they are computing.
  ~Party();

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace tercet
