#pragma once

#include <string>
#include <vector>

#include "net/http/exchange.h"

namespace tercet::gateway {

/// Who may call a gateway: whoever has its key, or without one the programs of its machine.
struct Access {
  std::string api_key;             ///< Empty for none.
  std::vector<std::string> hosts;  ///< Names by which it may be called without a key, besides loopback's.

  /// Each throws a Problem. The first is for every request, and passes all if there is a key.
  void refuse_web_pages(const http::Exchange& exchange) const;
  void require_key(const http::Exchange& exchange) const;
};

}  // namespace tercet::gateway
