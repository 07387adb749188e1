#pragma once

// The ability of a backend to do part of a request to an encoder before the input is known.

#include "protocols/backend.h"

namespace tercet {

/// What is dealt ahead travels and is held in blocks of this size.
inline constexpr std::size_t kDealingBlockBytes = std::size_t{1} << 20;

/// Gives one block, or throws if there is no room for it.
using BlockSource = std::function<std::shared_ptr<std::byte>()>;

/// All that is public of a request.
struct FutureRequest {
  Shape ids;
  std::vector<std::string> tables;  ///< Those in which the ids, and then any type ids, are looked up.
  std::size_t outputs = 0;
  std::function<ResultShare(BackendRun&, const std::function<Inputs()>& input, Meter*)> compute;
};

/// One party's preprocessing for one request.
class Preprocessed {
 public:
  virtual ~Preprocessed() = default;

  /// Does the rest, once. `setup` has fresh keys.
  virtual ResultShare finish(const LoadedModel& model, RunSetup setup, const FutureRequest& request,
                             const BatchShare& batch) = 0;
};

class Preprocessor {
 public:
  virtual ~Preprocessor() = default;

  [[nodiscard]] virtual std::unique_ptr<Preprocessed> prepare(const LoadedModel& model, RunSetup setup,
                                                              const FutureRequest& request,
                                                              const BlockSource& blocks) const = 0;
};

/// A channel on top of a request's own, which counts what passes.
class RelayChannel : public Channel {
 public:
  explicit RelayChannel(Peers& peers) : peers_(peers) {}

  void send(int to, SharedBytes message, std::uint32_t /*round*/) override {
    peers_.send(to, std::move(message), Phase::online);
  }

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    peers_.receive(from, message);
    return 0;
  }

  void bundle(const std::function<void()>& sends) override { peers_.bundle(sends); }
  void throttle(int to) override { peers_.throttle(to); }

 private:
  Peers& peers_;
};

}  // namespace tercet
