#include "tools/gateway/router.h"

#include <algorithm>
#include <charconv>

#include "client/cost.h"
#include "core/error.h"
#include "tools/gateway/caller_watch.h"
#include "tools/gateway/json.h"

namespace tercet::gateway {
namespace {

constexpr std::string_view kModelsPath = "/v1/models";
constexpr int kCallerLeft = 499;

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char value = 0;
    const bool is_escape = text[at] == '%' && digits.size() == 2 &&
                           std::from_chars(digits.begin(), digits.end(), value, 16).ptr == digits.end();
    decoded += is_escape ? static_cast<char>(value) : text[at];
    if (is_escape) at += 2;
  }
  return decoded;
}

std::string read_body(http::Exchange& exchange) try {
  return exchange.read_body();
} catch (const http::BodyTooLarge& error) {
  throw Problem(Cause::too_large,
                concat("the body is larger than the gateway's --max-body-bytes of ", error.limit));
} catch (const http::BadBody& error) {
  throw Problem(Cause::malformed, error.what());
}

}  // namespace

/// It runs a model for a POST, or else shows something for a GET.
struct Router::Route {
  std::string_view path;
  Dialect dialect;
  void (*run)(Call&) = nullptr;
  void (Router::*show)(http::Exchange&) = nullptr;
};

const Router::Route* Router::find_route(const std::string& path) {
  using enum Dialect;
  static constexpr std::array<Route, 10> kRoutes = {{{kModelsPath, openai, nullptr, &Router::list_models},
                                                     {"/v1/completions", openai, complete},
                                                     {"/v1/chat/completions", openai, chat},
                                                     {"/v1/embeddings", openai, create_embeddings},
                                                     {"/", tei, run_main_task},
                                                     {"/predict", tei, predict},
                                                     {"/embed", tei, embed},
                                                     {"/rerank", tei, rerank},
                                                     {"/health", tei, nullptr, &Router::show_health},
                                                     {"/metrics", tei, nullptr, &Router::show_metrics}}};
  if (path.starts_with(concat(kModelsPath, '/'))) return &kRoutes.front();
  const auto* found = std::ranges::find(kRoutes, path, &Route::path);
  return found == kRoutes.end() ? nullptr : found;
}

void Router::list_models(http::Exchange& exchange) {
  const std::string wanted = percent_decoded(exchange.path()).substr(kModelsPath.size());
  Json list = Json::array();
  for (const std::string& name : models_.names()) {
    list.push_back({{"id", name}, {"object", "model"}, {"created", started_}, {"owned_by", "tercet"}});
    if (wanted == '/' + name) return exchange.reply(200, kJsonType, to_text(list.back()));
  }
  if (wanted.size() > 1)
    throw Problem(Cause::no_model, "this gateway has no such model. See /v1/models.", "model");
  exchange.reply(200, kJsonType, to_text({{"object", "list"}, {"data", list}}));
}

void Router::show_health(http::Exchange& exchange) {
  // This route needs no key, so it does not say where the parties are, or name a model.
  const Health health = models_.health();
  if (health == Health::no_parties)
    throw Problem(Cause::unavailable, "the parties are not serving. See `tercet cluster status`.");
  if (health == Health::lacks_model) {
    throw Problem(Cause::unavailable,
                  "the parties no longer have a model that this gateway serves. See `tercet model list`, and "
                  "restart the gateway if the model was replaced.");
  }
  exchange.reply(200, kJsonType, R"({"status":"ok"})");
}

void Router::show_metrics(http::Exchange& exchange) {
  exchange.reply(200, "text/plain; version=0.0.4", metrics_.text());
}

Usage Router::serve(http::Exchange& exchange, const Route* route) {
  access_.refuse_web_pages(exchange);
  if (route == nullptr || route->show != &Router::show_health) access_.require_key(exchange);
  if (route == nullptr) {
    throw Problem(Cause::no_route,
                  "this gateway has no such route. An OpenAI client's base URL ends in /v1, and "
                  "docs/gateway.md lists the routes.");
  }
  const std::string method = exchange.method();
  if (route->run != nullptr ? method != "POST" : method != "GET" && method != "HEAD")
    throw Problem(Cause::wrong_method,
                  concat(route->path, " takes ", route->run != nullptr ? "POST" : "GET"));
  if (route->run == nullptr) {
    (this->*route->show)(exchange);
    return {};
  }
  const std::string body = read_body(exchange);
  const CallerWatch watch(exchange.descriptor());
  Call call = {exchange, Parameters::parse(body), models_, defaults_, followers_};
  // Hugging Face's clients put the options there.
  if (route->dialect == Dialect::tei) call.parameters.flatten("parameters");
  route->run(call);
  return call.usage;
}

int Router::answer_failure(http::Exchange& exchange, const Route* route, const std::exception& error) try {
  if (dynamic_cast<const Cancelled*>(&error) != nullptr ||
      dynamic_cast<const http::CallerLeft*>(&error) != nullptr)
    return kCallerLeft;
  const Dialect dialect = route != nullptr ? route->dialect : Dialect::openai;
  const Problem problem = Problem::of(error);
  if (problem.status(Dialect::openai) >= 500 && route != nullptr && route->run != nullptr)
    warn_(concat(route->path, " failed: ", problem.what()));
  exchange.is_streaming() ? exchange.send_event(problem.body(dialect))
                          : exchange.reply(problem.status(dialect), kJsonType, problem.body(dialect));
  return problem.status(dialect);
} catch (const http::CallerLeft&) {
  return kCallerLeft;
}

void Router::handle(http::Exchange& exchange) {
  const Route* route = find_route(exchange.path());
  const Stopwatch stopwatch;
  metrics_.begin();
  Usage usage;
  int status = 200;
  try {
    usage = serve(exchange, route);
  } catch (const std::exception& error) {
    status = answer_failure(exchange, route, error);
  }
  metrics_.end(std::string(route != nullptr ? route->path : "other"), status, stopwatch.seconds(), usage);
  if (status == kCallerLeft) throw http::CallerLeft();
}

}  // namespace tercet::gateway
