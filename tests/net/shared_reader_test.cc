#include "net/rpc/shared_reader.h"

#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "tests/support/eventually.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;
using test::eventually;

/// A message is known by its size.
class FakeCall final : public PolledCall {
 public:
  void arrive(std::size_t size) {
    change([&] { sizes_.push_back(size); });
  }

  /// The thread that sleeps in read(), if one does.
  std::thread::id sleeper() {
    const std::lock_guard lock(mutex_);
    return sleeper_;
  }

  Result read(Pieces& message, std::chrono::milliseconds patience) override {
    std::unique_lock lock(mutex_);
    EXPECT_EQ(sleeper_, std::thread::id()) << "two threads read at once";
    if (patience > 0ms) {
      sleeper_ = std::this_thread::get_id();
      changed_.wait_for(lock, patience, [&] { return ended_ || interrupted_ || !sizes_.empty(); });
      sleeper_ = {};
    }
    interrupted_ = false;
    if (ended_) return Result::ended;
    if (sizes_.empty()) return Result::nothing;
    message = {{nullptr, sizes_.front()}};
    sizes_.erase(sizes_.begin());
    return Result::message;
  }

  void interrupt() override {
    change([&] { interrupted_ = true; });
  }

  void cancel() override {
    change([&] { ended_ = true; });
  }

  void finish() override { ADD_FAILURE() << "finishing is for the call's owner"; }
  void write_last(const Pieces& /*message*/) override { ADD_FAILURE() << "writing is for the call's owner"; }

 private:
  void change(const std::function<void()>& edit) {
    const std::lock_guard lock(mutex_);
    edit();
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::size_t> sizes_;
  std::thread::id sleeper_;
  bool interrupted_ = false;
  bool ended_ = false;
};

/// Session number N waits for the message of size N. One of size 0 is refused.
class Reading : public testing::Test {
 protected:
  struct Session {
    Wakeup wakeup;
    std::atomic<std::thread::id> delivered_by;
    std::atomic<bool> waits = false;
  };

  std::jthread await(std::size_t number, std::chrono::hours spin = 0h) {
    Session& session = sessions.at(number);
    std::jthread thread([this, &session, spin] {
      const SharedReader::Clock::time_point now = SharedReader::Clock::now();
      EXPECT_TRUE(reader.await(session.wakeup, {now + spin, now + 1h}, [&] {
        session.waits = true;
        return session.delivered_by.load() != std::thread::id();
      }));
    });
    EXPECT_TRUE(eventually([&] { return session.waits.load(); }));
    return thread;
  }

  bool sleeps_in_read(const std::jthread& thread) {
    return eventually([&] { return call->sleeper() == thread.get_id(); });
  }

  bool delivers(const std::jthread& thread, std::size_t number) {
    call->arrive(number);
    return eventually([&] { return sessions.at(number).delivered_by.load() == thread.get_id(); });
  }

  std::array<Session, 4> sessions;
  const std::shared_ptr<FakeCall> call = std::make_shared<FakeCall>();
  SharedReader reader{call, [this](const Pieces& message) {
                        Session& session = sessions.at(total_size(message));
                        session.delivered_by = std::this_thread::get_id();
                        session.wakeup.signal();
                        return total_size(message) != 0;
                      }};
};

TEST_F(Reading, ASessionReadsItsOwnMessageWhetherItSleepsOrSpins) {
  EXPECT_TRUE(delivers(await(1), 1));
  EXPECT_TRUE(delivers(await(2, 1h), 2));
}

TEST_F(Reading, TheFirstToWaitReadsForOthersAndThenLeavesTheCallToTheNext) {
  const std::jthread first = await(1);
  const std::jthread second = await(2);
  const std::jthread third = await(3);
  EXPECT_TRUE(delivers(first, 2));
  EXPECT_TRUE(delivers(first, 1));
  EXPECT_TRUE(delivers(third, 3));
}

TEST_F(Reading, ASignalReachesASessionThatWaitsForTheSocket) {
  std::jthread session = await(1);
  EXPECT_TRUE(sleeps_in_read(session));
  sessions[1].delivered_by = std::this_thread::get_id();
  sessions[1].wakeup.signal();
  session.join();
}

TEST_F(Reading, TheBackgroundThreadReadsOnlyWhileNoSessionDoes) {
  const std::jthread background([&] { reader.read_to_end(); });
  EXPECT_TRUE(sleeps_in_read(background));
  const std::jthread session = await(1);
  // It steps back after the first message that it reads while the session waits.
  EXPECT_TRUE(eventually([&] {
    call->arrive(2);
    return sessions[2].delivered_by.load() == session.get_id();
  }));
  EXPECT_TRUE(delivers(session, 1));
  EXPECT_TRUE(delivers(background, 3));
  call->arrive(0);
}

}  // namespace
}  // namespace tercet::rpc
