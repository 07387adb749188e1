#pragma once

#include <filesystem>
#include <string>

namespace tercet {

/// What the variables that Hugging Face's own tools read say.
struct HubSettings {
  std::filesystem::path cache;
  std::string endpoint;     ///< With no slash at its end.
  std::string token;        ///< Empty for none. For the endpoint alone.
  std::string authorities;  ///< A file of trusted certificates; empty for the system's.
  bool offline = false;
  long metadata_timeout_seconds = 0;
  long download_timeout_seconds = 0;  ///< For a transfer that has stalled.

  static HubSettings from_environment();
};

}  // namespace tercet
