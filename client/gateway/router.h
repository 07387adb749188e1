#pragma once

#include <ctime>
#include <functional>

#include "client/gateway/call.h"

namespace tercet::gateway {

/// Checks who is calling, finds the route, and turns a failure into that API's error. Thread-safe.
class Router {
 public:
  /// With an empty `api_key`, it asks for none. `warn` hears of failures that are not the caller's.
  Router(Models& models, const Defaults& defaults, std::string api_key,
         std::function<void(const std::string&)> warn)
      : models_(models), defaults_(defaults), api_key_(std::move(api_key)), warn_(std::move(warn)) {}

  void handle(Exchange& exchange);

 private:
  struct Route;

  static const Route* find_route(const std::string& path);
  void authorise(const Exchange& exchange) const;
  Usage serve(Exchange& exchange, const Route* route);
  int answer_failure(Exchange& exchange, const Route* route, const std::exception& error);

  void list_models(Exchange& exchange);
  void show_health(Exchange& exchange);
  void show_metrics(Exchange& exchange);

  Models& models_;
  const Defaults defaults_;
  const std::string api_key_;
  const std::function<void(const std::string&)> warn_;
  const std::time_t started_ = std::time(nullptr);
  Metrics metrics_;
};

}  // namespace tercet::gateway
