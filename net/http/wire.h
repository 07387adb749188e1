#pragma once

// The bytes of one caller's connection, as Asio's synchronous streams.

#include <poll.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <chrono>
#include <optional>

namespace tercet::http {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

/// A socket whose calls block, but only until a deadline.
class TimedSocket {
 public:
  // NOLINTBEGIN(readability-identifier-naming): Asio looks for these names.
  using executor_type = asio::ip::tcp::socket::executor_type;
  using lowest_layer_type = asio::ip::tcp::socket::lowest_layer_type;
  // NOLINTEND(readability-identifier-naming)

  explicit TimedSocket(asio::ip::tcp::socket socket) : socket_(std::move(socket)) {
    ErrorCode ignored;
    std::ignore = socket_.non_blocking(true, ignored);
    std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  }

  executor_type get_executor() { return socket_.get_executor(); }
  lowest_layer_type& lowest_layer() { return socket_.lowest_layer(); }
  int descriptor() { return socket_.native_handle(); }
  void allow(std::chrono::milliseconds time) { deadline_ = std::chrono::steady_clock::now() + time; }

  std::size_t read_some(const auto& buffers, ErrorCode& error) {
    return when_ready(POLLIN, error, [&] { return socket_.read_some(buffers, error); });
  }

  std::size_t write_some(const auto& buffers, ErrorCode& error) {
    return when_ready(POLLOUT, error, [&] { return socket_.write_some(buffers, error); });
  }

 private:
  std::size_t when_ready(short event, ErrorCode& error, const auto& transfer) {
    for (;;) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(deadline_ - std::chrono::steady_clock::now());
      if (left.count() <= 0) {
        error = asio::error::timed_out;
        return 0;
      }
      const std::size_t size = transfer();
      if (error != asio::error::would_block && error != asio::error::interrupted) return size;
      pollfd watched = {descriptor(), event};
      poll(&watched, 1, static_cast<int>(left.count()));
    }
  }

  asio::ip::tcp::socket socket_;
  std::chrono::steady_clock::time_point deadline_;
};

/// That socket, under TLS or not.
class Wire {
 public:
  Wire(asio::ip::tcp::socket socket, std::optional<asio::ssl::context>& tls) : socket_(std::move(socket)) {
    if (tls) tls_.emplace(socket_, *tls);
  }

  TimedSocket& socket() { return socket_; }

  bool shake_hands() {
    ErrorCode error;
    if (tls_) std::ignore = tls_->handshake(asio::ssl::stream_base::server, error);
    return !error;
  }

  /// Reads what is still coming for a moment. Closing at once could lose the caller its answer.
  void close() {
    socket_.allow(std::chrono::seconds(2));
    ErrorCode error;
    if (tls_) std::ignore = tls_->shutdown(error);
    shutdown(socket_.descriptor(), SHUT_WR);
    std::array<char, 1 << 14> unread{};
    do {
      socket_.read_some(asio::buffer(unread), error);
    } while (!error);
  }

  std::size_t read_some(const auto& buffers, ErrorCode& error) {
    return tls_ ? tls_->read_some(buffers, error) : socket_.read_some(buffers, error);
  }

  std::size_t write_some(const auto& buffers, ErrorCode& error) {
    return tls_ ? tls_->write_some(buffers, error) : socket_.write_some(buffers, error);
  }

  // Beast checks for the throwing forms, and never calls them here.
  std::size_t read_some(const auto& buffers);
  std::size_t write_some(const auto& buffers);

 private:
  TimedSocket socket_;
  std::optional<asio::ssl::stream<TimedSocket&>> tls_;
};

}  // namespace tercet::http
