#pragma once

#include <utility>

#include "client/cancellation.h"
#include "tercet/client.h"

namespace tercet {

/// A client's callbacks, either of which may be missing.
class Reporter {
 public:
  explicit Reporter(sdk::ClientOptions options) : options_(std::move(options)) {}

  [[nodiscard]] bool hears_notices() const { return static_cast<bool>(options_.on_notice); }

  void notice(const std::string& text) const {
    if (options_.on_notice) options_.on_notice(text);
  }

  void progress(const sdk::Progress& progress) const {
    Cancellable::check();
    if (options_.on_progress) options_.on_progress(progress);
  }

 private:
  sdk::ClientOptions options_;
};

}  // namespace tercet
