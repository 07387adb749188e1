#include "party/monitor/pages.h"

#include "core/error.h"

namespace tercet {

MonitorServer::MonitorServer(const rpc::Address& listen, Pages pages)
    : pages_(std::move(pages)),
      server_({.host = listen.host,
               .port = listen.port,
               .max_head_bytes = 8 << 10,
               .max_connections = 64,
               .lifetime = std::chrono::seconds(10),
               .answers_malformed = false}) {
  try {
    server_.listen();
  } catch (const Error& error) {
    fail(error, error.what(), ". Choose another address under [monitoring].");
  }
  reader_ = std::jthread([this](const std::stop_token& stop) { read_when_wanted(stop); });
  acceptor_ = std::jthread([this](const std::stop_token& stop) {
    server_.run([this](http::Exchange& exchange) { answer(exchange); }, stop);
  });
}

void MonitorServer::answer(http::Exchange& exchange) {
  const auto reply = [&](int status, std::string text) {
    exchange.reply(status, "text/plain; version=0.0.4; charset=utf-8", std::move(text));
  };
  const std::string path = exchange.path();
  if (exchange.method() != "GET" && exchange.method() != "HEAD") return reply(405, "Use GET.\n");
  if (path == "/healthz") return reply(200, "ok\n");
  if (path == "/metrics") return reply(200, scrape(exchange.dropped()));
  if (path != "/readyz") return reply(404, "Try /metrics, /healthz or /readyz.\n");
  const std::optional<std::string> problem = pages_.unready();
  reply(problem ? 503 : 200, problem.value_or("ok") + '\n');
}

/// Scrapes that overlap share one reading, so no number of them builds up work.
std::string MonitorServer::scrape(const std::stop_token& dropped) {
  std::unique_lock lock(mutex_);
  is_wanted_ = true;
  changed_.notify_all();
  if (!changed_.wait(lock, dropped, [&, seen = readings_] { return readings_ > seen; }))
    throw http::CallerLeft();
  return metrics_;
}

void MonitorServer::read_when_wanted(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return is_wanted_; })) {
    lock.unlock();
    std::string text = pages_.metrics();
    lock.lock();
    metrics_ = std::move(text);
    is_wanted_ = false;
    ++readings_;
    changed_.notify_all();
  }
}

}  // namespace tercet
