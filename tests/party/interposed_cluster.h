#pragma once

// Three real parties in the test's own process, of which any may be made to lie.

#include <functional>
#include <mutex>
#include <thread>

#include "client/cluster/cluster.h"
#include "party/party.h"
#include "tests/support/paths.h"

namespace tercet::test {

/// How a party departs from the protocol. Any part may be empty, and each is called from many threads.
struct Conduct {
  /// May change a message to a peer. `session` counts the sessions that the party has opened under this
  /// conduct, and `index` the session's messages to that peer, both from 0.
  std::function<void(int session, int to, std::size_t index, std::vector<std::byte>& message)> message{};

  /// May change an encoded reply to a client.
  std::function<void(std::string_view method, std::string& reply)> reply{};

  /// Serves a client's call, by calling `serve` or not. The client gets what it throws.
  std::function<void(std::string_view method, const std::function<void()>& serve)> call{};

  /// Sees each encoded message from a client.
  std::function<void(std::string_view method, const std::string& request)> request{};
};

/// A Conduct::reply that changes the replies of one method.
template <class Reply>
auto changing(std::string_view method, std::function<void(Reply&)> change) {
  return [method, change = std::move(change)](std::string_view called, std::string& bytes) {
    Reply reply;
    if (called != method || !reply.ParseFromString(bytes)) return;
    change(reply);
    bytes = reply.SerializeAsString();
  };
}

class InterposedCluster {
 public:
  /// Returns once all are ready.
  explicit InterposedCluster(const std::function<void(PartyConfig&)>& configure = {}) {
    const auto [first, second, third] = rpc::free_loopback_addresses();
    init_cluster(folder_.path(), {first.text(), second.text(), third.text()});
    for (int party = 0; party < kParties; ++party) {
      PartyConfig& config = configs_.at(party) =
          load_party_config(path(concat("party", party, "/party.toml")));
      config.device = DeviceChoice::cpu;
      if (configure) configure(config);
      restart(party);
    }
    await_ready();
  }

  void restart(int party) {
    const auto log = [this, party](LogLevel /*level*/, const std::string& line) {
      const std::lock_guard lock(mutex_);
      seats_.at(party).log += line + '\n';
    };
    parties_.at(party).reset();
    parties_.at(party) =
        std::make_unique<Party>(configs_.at(party), log,
                                Interposers{std::bind_front(&InterposedCluster::wrap, this, party),
                                            std::bind_front(&InterposedCluster::serve, this, party)});
  }

  void await_ready() const {
    const Cluster cluster(path("client.toml"));
    for (int attempt = 0; !std::ranges::all_of(cluster.status(), &PartyStatus::ready); ++attempt) {
      ensure(attempt < 600, "the parties never became ready");
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }

  /// For the sessions and calls that start from now on. An empty one makes the party honest again.
  void set_conduct(int party, Conduct conduct) {
    const std::lock_guard lock(mutex_);
    seats_.at(party).conduct = std::move(conduct);
    seats_.at(party).sessions = 0;
  }

  /// What the party has logged since this was last asked.
  std::string take_log(int party) {
    const std::lock_guard lock(mutex_);
    return std::exchange(seats_.at(party).log, {});
  }

  [[nodiscard]] std::filesystem::path path(const std::string& name) const { return folder_.path() / name; }

 private:
  struct Seat {
    Conduct conduct;
    int sessions = 0;
    std::string log;
  };

  class AlteredChannel final : public SessionChannel {
   public:
    AlteredChannel(std::unique_ptr<SessionChannel> inner, Conduct conduct, int number)
        : inner_(std::move(inner)), conduct_(std::move(conduct)), number_(number) {}

    void send(int to, SharedBytes message, std::uint32_t round) override {
      std::vector<std::byte> bytes(message.view().begin(), message.view().end());
      conduct_.message(number_, to, sent_.at(to)++, bytes);
      inner_->send(to, SharedBytes::copy_of(bytes), round);
    }
    std::uint32_t receive(int from, std::span<std::byte> message) override {
      return inner_->receive(from, message);
    }
    void throttle(int to) override { inner_->throttle(to); }
    void check() override { inner_->check(); }
    void finish() override { inner_->finish(); }
    Error abort(const std::exception& error) override { return inner_->abort(error); }

   private:
    std::unique_ptr<SessionChannel> inner_;
    Conduct conduct_;
    int number_;
    std::array<std::size_t, kParties> sent_{};
  };

  class AlteredCall final : public rpc::ServerCall {
   public:
    AlteredCall(rpc::ServerCall& inner, std::string_view method, const Conduct& conduct)
        : inner_(inner), method_(method), conduct_(conduct) {}

    bool write(const rpc::Pieces& message) override {
      if (!conduct_.reply) return inner_.write(message);
      std::string bytes = joined(message);
      conduct_.reply(method_, bytes);
      return inner_.write({SharedBytes::copy_of(std::as_bytes(std::span(bytes)))});
    }
    bool read(rpc::Pieces& message) override {
      const bool has_come = inner_.read(message);
      if (has_come && conduct_.request) conduct_.request(method_, joined(message));
      return has_come;
    }
    void expect(google::protobuf::MessageLite& message) override {
      inner_.expect(message);
      if (conduct_.request) conduct_.request(method_, message.SerializeAsString());
    }
    [[nodiscard]] const rpc::Identity& caller() const override { return inner_.caller(); }
    [[nodiscard]] bool cancelled() const override { return inner_.cancelled(); }
    void limit_writes(std::chrono::milliseconds patience) override { inner_.limit_writes(patience); }
    void limit_reads(std::chrono::milliseconds patience) override { inner_.limit_reads(patience); }

   private:
    static std::string joined(const rpc::Pieces& message) {
      std::string bytes;
      for (const SharedBytes& piece : message)
        bytes.append(reinterpret_cast<const char*>(piece.data.get()), piece.size);
      return bytes;
    }

    rpc::ServerCall& inner_;
    std::string_view method_;
    const Conduct& conduct_;
  };

  std::unique_ptr<SessionChannel> wrap(int party, std::unique_ptr<SessionChannel> channel) {
    const std::lock_guard lock(mutex_);
    Seat& seat = seats_.at(party);
    if (!seat.conduct.message) return channel;
    return std::make_unique<AlteredChannel>(std::move(channel), seat.conduct, seat.sessions++);
  }

  void serve(int party, std::string_view method, rpc::ServerCall& call, const Interposers::Handler& handle) {
    std::unique_lock lock(mutex_);
    const Conduct conduct = seats_.at(party).conduct;
    lock.unlock();
    AlteredCall altered(call, method, conduct);
    conduct.call ? conduct.call(method, [&] { handle(altered); }) : handle(altered);
  }

  const TemporaryFolder folder_;
  std::mutex mutex_;
  std::array<Seat, kParties> seats_;
  std::array<PartyConfig, kParties> configs_;
  std::array<std::unique_ptr<Party>, kParties> parties_;
};

}  // namespace tercet::test
