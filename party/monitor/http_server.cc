#include "party/monitor/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <list>
#include <thread>

#include "core/error.h"

namespace tercet {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

/// One more connection than this closes the oldest, so idle ones cannot keep a probe out.
constexpr std::size_t kMostConnections = 64;
constexpr std::chrono::seconds kPatience(10);
constexpr std::chrono::milliseconds kAfterFailedAccept(100);

/// One connection, for one request.
struct Exchange {
  explicit Exchange(tcp::socket accepted)
      : socket(std::move(accepted)), timer(socket.get_executor(), kPatience) {}

  void close() {
    error_code ignored;
    socket.close(ignored);  // NOLINT(bugprone-unused-return-value)
    timer.cancel();
  }

  tcp::socket socket;
  asio::steady_timer timer;
  boost::beast::flat_buffer buffer;
  http::request<http::empty_body> request;
  http::response<http::string_body> response;
};
using SharedExchange = std::shared_ptr<Exchange>;

void answer(const SharedExchange& exchange, http::status status, std::string text) {
  http::response<http::string_body>& response = exchange->response;
  response.result(status);
  response.keep_alive(false);
  response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
  response.content_length(text.size());
  if (exchange->request.method() != http::verb::head) response.body() = std::move(text);
  http::async_write(exchange->socket, response, [exchange](error_code, std::size_t) { exchange->close(); });
}

tcp::acceptor listen_on(asio::io_context& context, const rpc::Address& address) try {
  tcp::resolver resolver(context);
  return {context,
          resolver.resolve(address.host, std::to_string(address.port), tcp::resolver::passive)->endpoint()};
} catch (const boost::system::system_error& error) {
  fail(ErrorKind::bad_input, "cannot listen on ", address.text(), " for monitoring: ", error.code().message(),
       ". Choose another address under [monitoring].");
}

}  // namespace

class MonitorServer::State {
 public:
  State(const rpc::Address& listen, Pages pages)
      : pages_(std::move(pages)), acceptor_(listen_on(context_, listen)) {
    accept();
    thread_ = std::jthread([this] { context_.run(); });
  }

  ~State() { context_.stop(); }

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!error) {
        serve(std::make_shared<Exchange>(std::move(socket)));
        return accept();
      }
      pause_.expires_after(kAfterFailedAccept);
      pause_.async_wait([this](error_code) { accept(); });
    });
  }

  void serve(const SharedExchange& exchange) {
    open_.remove_if([](const SharedExchange& each) { return !each->socket.is_open(); });
    if (open_.size() == kMostConnections) open_.front()->close();
    open_.push_back(exchange);
    exchange->timer.async_wait([exchange](error_code) { exchange->close(); });
    http::async_read(
        exchange->socket, exchange->buffer, exchange->request,
        [this, exchange](error_code error, std::size_t) { error ? exchange->close() : route(exchange); });
  }

  void route(const SharedExchange& exchange) {
    const auto target = exchange->request.target();
    const auto path = target.substr(0, target.find('?'));
    const http::verb verb = exchange->request.method();
    if (verb != http::verb::get && verb != http::verb::head)
      return answer(exchange, http::status::method_not_allowed, "Use GET.\n");
    if (path == "/healthz") return answer(exchange, http::status::ok, "ok\n");
    if (path == "/metrics") return scrape(exchange);
    if (path != "/readyz")
      return answer(exchange, http::status::not_found, "Try /metrics, /healthz or /readyz.\n");
    const std::optional<std::string> problem = pages_.unready();
    answer(exchange, problem ? http::status::service_unavailable : http::status::ok,
           problem.value_or("ok") + '\n');
  }

  /// Scrapes that overlap share one reading, so no number of them builds up work.
  void scrape(const SharedExchange& exchange) {
    std::erase_if(scrapers_, [](const SharedExchange& each) { return !each->socket.is_open(); });
    scrapers_.push_back(exchange);
    if (std::exchange(reading_, true)) return;
    asio::post(reader_, [this] {
      asio::post(context_, [this, text = pages_.metrics()] {
        reading_ = false;
        for (const SharedExchange& each : std::exchange(scrapers_, {})) answer(each, http::status::ok, text);
      });
    });
  }

  const Pages pages_;
  asio::io_context context_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_{context_};
  std::list<SharedExchange> open_;  ///< The oldest first.
  std::vector<SharedExchange> scrapers_;
  bool reading_ = false;
  asio::thread_pool reader_{1};
  std::jthread thread_;
};

MonitorServer::MonitorServer(const rpc::Address& listen, Pages pages)
    : state_(std::make_unique<State>(listen, std::move(pages))) {}

MonitorServer::~MonitorServer() = default;

}  // namespace tercet
