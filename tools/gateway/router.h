#pragma once

#include <ctime>
#include <functional>

#include "tools/gateway/access.h"
#include "tools/gateway/call.h"

namespace tercet::gateway {

/// Checks who is calling, finds the route, and turns a failure into that API's error. Thread-safe.
class Router {
 public:
  /// `warn` hears of failures that are not the caller's.
  Router(Models& models, const Defaults& defaults, Access access,
         std::function<void(const std::string&)> warn)
      : models_(models), defaults_(defaults), access_(std::move(access)), warn_(std::move(warn)) {}

  void handle(http::Exchange& exchange);

 private:
  struct Route;

  static const Route* find_route(const std::string& path);
  Usage serve(http::Exchange& exchange, const Route* route);
  int answer_failure(http::Exchange& exchange, const Route* route, const std::exception& error);

  void list_models(http::Exchange& exchange);
  void show_health(http::Exchange& exchange);
  void show_metrics(http::Exchange& exchange);

  Models& models_;
  const Defaults defaults_;
  const Access access_;
  const std::function<void(const std::string&)> warn_;
  const std::time_t started_ = std::time(nullptr);
  Metrics metrics_{/*shows_usage=*/!access_.api_key.empty()};
  Followers followers_;
};

}  // namespace tercet::gateway
