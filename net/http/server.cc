#include "net/http/server.h"

#include <boost/asio/signal_set.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <list>
#include <thread>

#include "core/error.h"
#include "core/files.h"
#include "net/http/wire.h"

namespace tercet::http {
namespace {

namespace http = boost::beast::http;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kFirstHeadTime = 10s;
constexpr auto kIdleTime =
    75s;  // Longer than nginx keeps an idle connection, so that it is the one to close.
constexpr auto kTransferTime = 30s;
constexpr auto kDrainTime = 30s;

class HttpExchange final : public Exchange {
 public:
  HttpExchange(Wire& wire, boost::beast::flat_buffer& buffer, const ServerOptions& options,
               std::stop_token dropped)
      : wire_(wire), buffer_(buffer), options_(options), dropped_(std::move(dropped)) {
    parser_.header_limit(options.max_head_bytes);
    parser_.body_limit(std::numeric_limits<std::uint64_t>::max());  // It is set once the route is known.
  }

  /// Returns whether there is a request to handle.
  bool read_head() {
    ErrorCode error;
    http::read_header(wire_, buffer_, parser_, error);
    if (error && is_malformed(error) && options_.answers_malformed)
      reply(error == http::error::header_limit ? 431 : 400, "text/plain",
            "This is not a usable HTTP/1.1 request.\n");
    return !error;
  }

  /// Returns whether the connection can take another request.
  bool finish() {
    if (is_streaming_ && is_chunked()) write(http::make_chunk_last());
    return is_answered_ && keeps_alive();
  }

  [[nodiscard]] std::string method() const override { return std::string(parser_.get().method_string()); }
  [[nodiscard]] std::string header(const char* name) const override {
    return std::string(parser_.get()[name]);
  }
  [[nodiscard]] int descriptor() const override { return wire_.socket().descriptor(); }
  [[nodiscard]] std::stop_token dropped() const override { return dropped_; }
  [[nodiscard]] bool is_streaming() const override { return is_streaming_; }

  [[nodiscard]] std::string path() const override {
    const auto target = parser_.get().target();
    return std::string(target.substr(0, target.find('?')));
  }

  std::string read_body() override {
    ErrorCode error;
    if (parser_.content_length().value_or(0) > options_.max_body_bytes) error = http::error::body_limit;
    if (!error && boost::beast::iequals(parser_.get()[http::field::expect], "100-continue"))
      write(asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")));
    parser_.body_limit(options_.max_body_bytes);
    wire_.socket().allow(kTransferTime);
    if (!error && !parser_.is_done()) http::read(wire_, buffer_, parser_, error);
    if (error == http::error::body_limit) throw BodyTooLarge(options_.max_body_bytes);
    if (error && is_malformed(error)) throw BadBody("the body is malformed: " + error.message());
    if (error) throw CallerLeft();
    return std::move(parser_.get().body());
  }

  void reply(int status, std::string_view content_type, std::string body) override {
    http::response<http::string_body> response;
    response.result(status);
    response.set(http::field::content_type, std::string(content_type));
    if (status == 401) response.set(http::field::www_authenticate, "Bearer");
    if (status == 429 || status == 503) response.set(http::field::retry_after, "1");
    response.content_length(body.size());
    if (parser_.get().method() != http::verb::head) response.body() = std::move(body);
    send_head(response);
    write(asio::buffer(response.body()));
  }

  void send_event(std::string_view data) override {
    if (!std::exchange(is_streaming_, true)) {
      http::response<http::string_body> response;
      response.set(http::field::content_type, "text/event-stream");
      response.set("X-Accel-Buffering", "no");  // Or nginx would hold the events back.
      response.chunked(is_chunked());
      send_head(response);
    }
    const std::string event = concat("data: ", data, "\n\n");
    is_chunked() ? write(http::make_chunk(asio::buffer(event))) : write(asio::buffer(event));
  }

 private:
  static bool is_malformed(const ErrorCode& error) {
    return error.category() == make_error_code(http::error::bad_method).category() &&
           error != http::error::end_of_stream && error != http::error::partial_message;
  }

  /// A stream to an HTTP/1.0 caller, which nginx is by default, ends with its connection.
  [[nodiscard]] bool is_chunked() const { return parser_.get().version() >= 11; }

  [[nodiscard]] bool keeps_alive() const {
    return !options_.lifetime && parser_.is_done() && parser_.keep_alive() &&
           (!is_streaming_ || is_chunked());
  }

  void send_head(http::response<http::string_body>& response) {
    response.set(http::field::cache_control, "no-store");
    response.set(http::field::connection, keeps_alive() ? "keep-alive" : "close");
    const http::fields::writer head(response, 11, response.result_int());
    write(head.get());
    is_answered_ = true;
  }

  void write(const auto& buffers) {
    wire_.socket().allow(kTransferTime);
    ErrorCode error;
    asio::write(wire_, buffers, error);
    if (!error) return;
    shutdown(wire_.socket().descriptor(), SHUT_RDWR);
    throw CallerLeft();
  }

  Wire& wire_;
  boost::beast::flat_buffer& buffer_;
  const ServerOptions& options_;
  const std::stop_token dropped_;
  http::request_parser<http::string_body> parser_;
  bool is_answered_ = false;
  bool is_streaming_ = false;
};

struct Connection {
  enum class Stage { waiting, serving, ended };

  Connection(tcp::socket socket, std::optional<asio::ssl::context>& tls) : wire(std::move(socket), tls) {}
  ~Connection() { cut(); }

  void serve(const Handler& handle, const ServerOptions& options, const std::stop_token& dropped) {
    try {
      boost::beast::flat_buffer buffer(1 << 20);
      wire.socket().allow(kFirstHeadTime);
      for (bool goes_on = wire.shake_hands(); goes_on; wire.socket().allow(kIdleTime)) {
        stage = Stage::waiting;
        HttpExchange exchange(wire, buffer, options, dropped);
        if (!exchange.read_head()) break;
        if (stage.exchange(Stage::serving) == Stage::ended) break;
        handle(exchange);
        goes_on = exchange.finish();
      }
      wire.close();
    } catch (const std::exception&) {  // The caller has left, or the machine has nothing to answer it with.
      cut();
    }
    has_ended = true;
  }

  void cut() { shutdown(wire.socket().descriptor(), SHUT_RDWR); }

  /// Returns whether it was between requests.
  bool cut_if_waiting() {
    Stage expected = Stage::waiting;
    if (!stage.compare_exchange_strong(expected, Stage::ended)) return false;
    cut();
    return true;
  }

  Wire wire;
  const Clock::time_point opened = Clock::now();
  std::atomic<Stage> stage = Stage::waiting;
  std::atomic<bool> has_ended = false;
  std::jthread thread;
};

asio::ssl::context load_tls(const std::string& certificate, const std::string& key) {
  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
  // Without it, an encrypted key would be asked about on the terminal.
  tls.set_password_callback([](std::size_t, asio::ssl::context::password_purpose) { return std::string(); });
  ErrorCode error;
  if (tls.use_certificate_chain(asio::buffer(read_file(certificate)), error))
    fail(ErrorKind::bad_input, certificate, " is not a certificate in PEM: ", error.message());
  if (tls.use_private_key(asio::buffer(read_file(key)), asio::ssl::context::pem, error) ||
      SSL_CTX_check_private_key(tls.native_handle()) != 1) {
    fail(ErrorKind::bad_input, key, " is not the unencrypted PEM key of ", certificate);
  }
  return tls;
}

}  // namespace

struct Server::State {
  explicit State(const ServerOptions& given) : options(given) {
    if (options.certificate && options.key) tls = load_tls(*options.certificate, *options.key);
    ErrorCode error;
    const tcp::resolver::results_type found =
        tcp::resolver(events).resolve(options.host, concat(options.port), error);
    if (error) cannot_listen(error);
    const auto ipv4 = std::find_if(found.begin(), found.end(),
                                   [](auto& each) { return each.endpoint().address().is_v4(); });
    endpoint = (ipv4 != found.end() ? ipv4 : found.begin())->endpoint();
  }

  [[noreturn]] void cannot_listen(const ErrorCode& error) const {
    fail(ErrorKind::bad_input, "cannot listen on ", options.host, " port ", options.port, ": ",
         error.message());
  }

  void admit(tcp::socket socket, const Handler& handle) try {
    forget_ended();
    if (options.lifetime && connections.size() == options.max_connections) connections.pop_front();
    const auto is_open = [](const Connection& each) { return each.stage != Connection::Stage::ended; };
    if (std::cmp_greater_equal(std::ranges::count_if(connections, is_open), options.max_connections) &&
        std::ranges::none_of(connections, &Connection::cut_if_waiting)) {
      return;
    }
    std::list<Connection> made;
    Connection& connection = made.emplace_back(std::move(socket), tls);
    connection.thread =
        std::jthread([&](const std::stop_token& dropped) { connection.serve(handle, options, dropped); });
    connections.splice(connections.end(), made);
  } catch (const std::system_error&) {  // There is no thread for it, so it is closed.
    return;
  }

  void accept(const Handler& handle) {
    acceptor.async_accept([&](const ErrorCode& error, tcp::socket socket) {
      if (!acceptor.is_open()) return;
      error ? std::this_thread::sleep_for(10ms) : admit(std::move(socket), handle);
      accept(handle);
    });
  }

  void forget_ended() {
    connections.remove_if([&](const Connection& each) {
      return each.has_ended || (options.lifetime && each.opened + *options.lifetime <= Clock::now());
    });
  }

  void take_one_event() {
    Clock::time_point end = Clock::now() + 1s;
    if (options.lifetime && !connections.empty())
      end = std::min(end, connections.front().opened + *options.lifetime);
    events.run_one_until(end);
    forget_ended();
  }

  ServerOptions options;
  asio::io_context events;
  std::optional<asio::ssl::context> tls;
  tcp::endpoint endpoint;
  tcp::acceptor acceptor{events};
  std::list<Connection> connections;  ///< The oldest first.
};

Server::Server(const ServerOptions& options) : state_(std::make_unique<State>(options)) {}

Server::~Server() = default;

std::string Server::url() const {
  return concat(state_->tls ? "https://" : "http://", state_->acceptor.local_endpoint());
}

bool Server::is_loopback() const {
  return state_->endpoint.address().is_loopback();
}

void Server::listen() try {
  state_->acceptor = tcp::acceptor(state_->events, state_->endpoint);
  fcntl(state_->acceptor.native_handle(), F_SETFD, FD_CLOEXEC);  // Local parties must not keep the port.
} catch (const boost::system::system_error& error) {
  state_->cannot_listen(error.code());
}

void Server::run(const Handler& handle, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [&] { state_->events.stop(); });
  state_->accept(handle);
  while (!stop.stop_requested()) state_->take_one_event();
  state_->connections.clear();
}

void Server::run_until_signal(const Handler& handle, const std::function<void()>& ready) {
  State& state = *state_;
  asio::signal_set signals(state.events, SIGINT, SIGTERM);
  bool is_signalled = false;
  const auto note_signal = [&](const ErrorCode& error, int /*signal*/) { is_signalled = !error; };
  signals.async_wait(note_signal);
  state.accept(handle);
  ready();
  while (!is_signalled) state.take_one_event();

  state.acceptor.close();
  is_signalled = false;
  signals.async_wait(note_signal);
  const auto deadline = Clock::now() + kDrainTime;
  while (!is_signalled && !state.connections.empty() && Clock::now() < deadline) {
    std::ranges::for_each(state.connections, &Connection::cut_if_waiting);
    state.events.run_for(20ms);
    state.forget_ended();
  }
  std::ranges::for_each(state.connections, &Connection::cut);
  state.connections.clear();
}

}  // namespace tercet::http
