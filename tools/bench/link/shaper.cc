#include "tools/bench/link/shaper.h"

#include <algorithm>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <cstring>
#include <deque>
#include <list>
#include <mutex>
#include <optional>
#include <random>
#include <thread>

#include "core/error.h"
#include "net/rpc/mesh.h"

namespace tercet {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr int kEnds = kParties + 1;
constexpr std::size_t kLargestChunk = 256 << 10;
constexpr std::size_t kLargestRing = 256 << 20;

/// How far ahead of its link a connection reads, so that a thread that wakes late does not leave it idle.
constexpr Clock::duration kLookahead = 2ms;

/// A timer can be this late, so the end of a short message's delay is waited out awake. Without cores to
/// spare, a longer wait would hold up the parties more than a late timer does.
Clock::duration timer_error() {
  return rpc::affordable_spin_time() > 0us ? 400us : 150us;
}

/// A connection with more than this in flight carries a stream, whose timing matters less than its rate.
constexpr std::size_t kShortMessages = 4;
constexpr std::size_t kShortBytes = 128 << 10;

Clock::duration from_seconds(double seconds) {
  return std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(seconds));
}

/// The most that is read at once and arrives as one: about a millisecond's worth.
std::size_t chunk_size(const LinkShape& shape) {
  return std::clamp<std::size_t>(shape.bytes_per_second() / 1000, 1024, kLargestChunk);
}

/// The timetable of one direction of a link.
class Wire {
 public:
  struct Slot {
    Clock::time_point sent;  ///< When the last byte is on the wire,
    Clock::time_point due;   ///< and when it reaches the other end.
  };

  void shape(const LinkShape& shape) {
    const std::lock_guard lock(mutex_);
    shape_ = shape;
  }

  Slot book(Clock::time_point arrival, std::size_t bytes) {
    carried_ += bytes;
    const std::lock_guard lock(mutex_);
    if (!shape_) return {arrival, arrival};
    const double jitter = std::uniform_real_distribution(-1e-3, 1e-3)(random_) * shape_->jitter_ms;
    last_.sent = std::max(last_.sent, arrival) + from_seconds(bytes / shape_->bytes_per_second());
    last_.due = std::max(last_.due, last_.sent + from_seconds(shape_->one_way_seconds() + jitter));
    return last_;
  }

  [[nodiscard]] std::uint64_t carried() const { return carried_; }

 private:
  std::atomic<std::uint64_t> carried_ = 0;
  std::mutex mutex_;
  std::optional<LinkShape> shape_;
  Slot last_;
  std::minstd_rand random_{std::random_device()()};
};

/// One direction of one connection. It has a thread to itself, because copying bounds what one can relay.
class Pump {
 public:
  Pump(Wire& wire, const LinkShape& shape)
      : wire_(wire),
        chunk_(chunk_size(shape)),
        capacity_(std::min<std::size_t>(
            shape.bytes_per_second() * (shape.one_way_seconds() + shape.jitter_ms / 1e3) + 4 * chunk_,
            kLargestRing)),
        ring_(new std::byte[capacity_]) {}

  tcp::socket& source() { return source_; }
  [[nodiscard]] bool done() const { return done_; }

  /// Must precede both directions' start().
  void prepare() {
    source_.set_option(tcp::no_delay(true));
    source_.native_non_blocking(true);
    const int on = 1;
    setsockopt(source_.native_handle(), SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
  }

  void start(tcp::socket& sink) {
    thread_ = std::jthread([this, &sink] {
      relay(sink);
      shutdown(sink.native_handle(), SHUT_WR);
      done_ = true;
    });
  }

  /// Ends this direction's waiting, and the other's writing.
  void interrupt() {
    stopping_ = true;
    shutdown(source_.native_handle(), SHUT_RDWR);
    asio::post(events_, [] {});
  }

  void join() { thread_ = {}; }

 private:
  struct Chunk {
    std::span<const std::byte> bytes;
    Clock::time_point due;
  };

  void relay(tcp::socket& sink) {
    while (!stopping_ && (open_ || !chunks_.empty())) {
      const Clock::time_point now = Clock::now();
      const bool has_room = open_ && held_ < capacity_;
      const bool may_read = has_room && now >= read_after_;
      if (!chunks_.empty() && chunks_.front().due <= now) {
        deliver(sink);
      } else if (!may_read || !receive()) {
        Clock::time_point wake = has_room && !may_read ? read_after_ : Clock::time_point::max();
        if (!chunks_.empty())
          wake = std::min(wake, chunks_.front().due - (is_streaming() ? 0us : timer_error_));
        if (wake <= now) {
          std::this_thread::yield();
        } else {
          sleep(wake, may_read);
        }
      }
    }
  }

  [[nodiscard]] bool is_streaming() const { return held_ > kShortBytes || chunks_.size() > kShortMessages; }

  /// Blocks while the receiver does not read, which in turn holds up the sender. If the receiver has gone,
  /// the bytes are dropped, and the other direction tells the sender.
  void deliver(tcp::socket& sink) {
    const std::span<const std::byte> bytes = chunks_.front().bytes;
    error_code gone;
    asio::write(sink, asio::buffer(bytes.data(), bytes.size()), gone);
    held_ -= bytes.size();
    chunks_.pop_front();
  }

  /// Returns false if there is nothing to read yet.
  bool receive() {
    if (held_ == 0 || end_ == capacity_) end_ = 0;
    iovec space = {&ring_[end_], std::min({chunk_, capacity_ - held_, capacity_ - end_})};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control{};
    msghdr message = {
        .msg_iov = &space, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const ssize_t count = recvmsg(source_.native_handle(), &message, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    open_ = count > 0;
    if (!open_) return true;

    const auto size = static_cast<std::size_t>(count);
    const Wire::Slot slot = wire_.book(arrival(message), size);
    chunks_.push_back({{&ring_[end_], size}, slot.due});
    read_after_ = slot.sent - kLookahead;
    end_ += size;
    held_ += size;
    return true;
  }

  /// When the kernel got the bytes, if it says, so that the time to wake this thread is part of the delay.
  static Clock::time_point arrival(const msghdr& message) {
    const cmsghdr* stamp = CMSG_FIRSTHDR(&message);
    if (stamp == nullptr || stamp->cmsg_type != SCM_TIMESTAMPNS) return Clock::now();
    timespec time{};
    std::memcpy(&time, CMSG_DATA(stamp), sizeof time);
    const Clock::duration age = std::chrono::system_clock::now().time_since_epoch() -
                                std::chrono::seconds(time.tv_sec) - std::chrono::nanoseconds(time.tv_nsec);
    return Clock::now() - std::clamp(age, Clock::duration::zero(), kLookahead);
  }

  void sleep(Clock::time_point until, bool or_readable) {
    const auto nothing = [](const error_code&) {};
    timer_.expires_at(until);
    timer_.async_wait(nothing);
    if (or_readable) source_.async_wait(tcp::socket::wait_read, nothing);
    events_.run_one();
    timer_.cancel();
    source_.cancel();
    events_.run();
    events_.restart();
  }

  asio::io_context events_{1};
  tcp::socket source_{events_};
  asio::steady_timer timer_{events_};
  Wire& wire_;
  const Clock::duration timer_error_ = timer_error();
  const std::size_t chunk_;
  const std::size_t capacity_;
  const std::unique_ptr<std::byte[]> ring_;
  std::size_t end_ = 0;
  std::size_t held_ = 0;
  std::deque<Chunk> chunks_;
  Clock::time_point read_after_;
  bool open_ = true;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

/// One connection.
struct Relay {
  Relay(Wire& forth, Wire& back, const LinkShape& shape) : outward(forth, shape), homeward(back, shape) {}

  ~Relay() {
    for (Pump* pump : {&outward, &homeward}) pump->interrupt();
    for (Pump* pump : {&outward, &homeward}) pump->join();
  }

  Pump outward;
  Pump homeward;
};

/// Loopback's socket buffers grow to megabytes, and on a slow link a keep-alive would wait seconds behind
/// them. The sender's follows the size of a segment.
void limit_buffers(int socket, const LinkShape& shape) {
  constexpr int kLargestSegment = 32767;
  const auto chunk = static_cast<int>(chunk_size(shape));
  if (chunk > kLargestSegment) return;
  const int buffer = std::max(4 * chunk, 32 << 10);
  setsockopt(socket, IPPROTO_TCP, TCP_MAXSEG, &chunk, sizeof chunk);
  setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &buffer, sizeof buffer);
}

}  // namespace

struct Shaper::State {
  struct Entrance {
    int caller;
    int party;
    tcp::acceptor acceptor;
    tcp::endpoint target;
  };

  explicit State(const LinkShape& link) : shape(link) {
    for (int caller = 0; caller < kEnds; ++caller) {
      for (int party = 0; party < kParties; ++party) {
        if (caller == party) continue;
        entrances.push_back({caller, party, tcp::acceptor(events, {asio::ip::address_v4::loopback(), 0})});
        limit_buffers(entrances.back().acceptor.native_handle(), shape);
        await_caller(entrances.back());
      }
    }
    doorman = std::jthread([this] { events.run(); });
  }

  ~State() { events.stop(); }

  void await_caller(Entrance& entrance) {
    entrance.acceptor.async_wait(tcp::acceptor::wait_read, [this, &entrance](const error_code&) {
      relays.remove_if([](const Relay& relay) { return relay.outward.done() && relay.homeward.done(); });
      try {
        relays.splice(relays.end(), admit(entrance));
      } catch (const std::exception&) {
        // The party is not up. Its caller sees the connection close, and reports that or tries again.
        std::this_thread::yield();
      }
      await_caller(entrance);
    });
  }

  std::list<Relay> admit(Entrance& entrance) {
    std::list<Relay> made;
    Relay& relay = made.emplace_back(wires.at(entrance.caller * kEnds + entrance.party),
                                     wires.at(entrance.party * kEnds + entrance.caller), shape);
    entrance.acceptor.accept(relay.outward.source());
    const std::lock_guard lock(targets);
    relay.homeward.source().connect(entrance.target);
    relay.outward.prepare();
    relay.homeward.prepare();
    relay.outward.start(relay.homeward.source());
    relay.homeward.start(relay.outward.source());
    return made;
  }

  const LinkShape shape;
  std::array<Wire, kEnds * kEnds> wires;
  asio::io_context events{1};
  std::mutex targets;
  std::deque<Entrance> entrances;
  std::list<Relay> relays;
  std::jthread doorman;
};

Shaper::Shaper(const LinkShape& shape) try : state_(std::make_unique<State>(shape)) {
} catch (const boost::system::system_error& error) {
  fail(ErrorKind::internal, "the link shaper cannot listen on 127.0.0.1: ", error.what());
}

Shaper::~Shaper() = default;

Addresses Shaper::detour(int caller, const Addresses& parties) {
  Addresses dialled = parties;
  const std::lock_guard lock(state_->targets);
  for (State::Entrance& entrance : state_->entrances) {
    if (entrance.caller != caller) continue;
    const rpc::Address& party = parties.at(entrance.party);
    entrance.target = {asio::ip::make_address_v4(party.host), static_cast<std::uint16_t>(party.port)};
    dialled.at(entrance.party) = {"127.0.0.1", entrance.acceptor.local_endpoint().port()};
  }
  return dialled;
}

void Shaper::start_shaping() {
  for (Wire& wire : state_->wires) wire.shape(state_->shape);
}

std::vector<std::uint64_t> Shaper::carried() const {
  std::vector<std::uint64_t> bytes(state_->wires.size());
  std::transform(state_->wires.begin(), state_->wires.end(), bytes.begin(), std::mem_fn(&Wire::carried));
  return bytes;
}

}  // namespace tercet
