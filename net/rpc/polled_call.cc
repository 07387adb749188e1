#include "net/rpc/polled_call.h"

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/support/async_stream.h>
#include <sys/resource.h>

#include <atomic>

#include "net/rpc/connection_state.h"
#include "net/rpc/grpc_support.h"
#include "net/rpc/listener.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

gpr_timespec deadline_after(std::chrono::milliseconds patience) {
  // gRPC rounds the present up to the next millisecond.
  if (patience <= 0ms) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(patience.count(), GPR_TIMESPAN));
}

/// It has a completion queue to itself. Each operation's tag is the flag that says that it is under way.
class GrpcPolledCall final : public PolledCall {
 public:
  GrpcPolledCall(std::shared_ptr<const Connection::State> connection, const char* method, const Pieces& first,
                 const std::stop_token& stop)
      : connection_(std::move(connection)), on_stop_(stop, [this] { cancel(); }) {
    context_.AddMetadata(kVersionKey, std::to_string(connection_->wire_version));
    context_.set_initial_metadata_corked(true);
    stream_.reset(grpc::internal::ClientAsyncReaderWriterFactory<grpc::ByteBuffer, grpc::ByteBuffer>::Create(
        connection_->channel.get(), &queue_, {method, grpc::internal::RpcMethod::BIDI_STREAMING}, &context_,
        /*start=*/true, nullptr));
    stream_->Write(to_buffer(first), begin(opening_));
  }

  ~GrpcPolledCall() override {
    cancel();
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
  }

  Result read(Pieces& message, std::chrono::milliseconds patience) override {
    if (!reading_ && !has_read_) {
      // A read that finds gRPC's buffer empty makes it send a window update, so the socket is emptied first.
      const bool was_interrupted = step(0ms) == &interrupting_;
      stream_->Read(&buffer_, begin(reading_));
      if (was_interrupted) patience = 0ms;
    }
    if (!has_read_ || opening_) step(patience);
    if (!has_read_ || opening_) return Result::nothing;  // write_last() needs the first write to be over.
    if (!read_well_) return Result::ended;
    has_read_ = false;
    const bool whole = to_pieces(buffer_, message);
    buffer_.Clear();
    if (!whole) cancel();
    return whole ? Result::message : Result::nothing;
  }

  void finish() override {
    for (Pieces unread; read(unread, 1h) != Result::ended;) {
    }
    grpc::Status status;
    for (stream_->Finish(&status, begin(finishing_)); finishing_;) step(1h);
    connection_->check(context_, status);
  }

  void interrupt() override {
    if (!interrupting_.exchange(true)) alarm_.Set(&queue_, deadline_after(0ms), &interrupting_);
  }

  void cancel() override { context_.TryCancel(); }

  void write_last(const Pieces& message) override {
    stream_->Write(to_buffer(message), grpc::WriteOptions().set_last_message(), begin(closing_));
  }

 private:
  using Flag = std::atomic<bool>;

  static void* begin(Flag& operation) {
    operation = true;
    return &operation;
  }

  /// Works on the socket until an operation ends, and returns that, or until patience does.
  const Flag* step(std::chrono::milliseconds patience) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, deadline_after(patience)) != grpc::CompletionQueue::GOT_EVENT)
      return nullptr;
    auto* operation = static_cast<Flag*>(tag);
    *operation = false;
    if (operation == &reading_) {
      has_read_ = true;
      read_well_ = ok;
    }
    return operation;
  }

  std::shared_ptr<const Connection::State> connection_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>> stream_;
  grpc::Alarm alarm_;
  grpc::ByteBuffer buffer_;
  Flag opening_ = false;
  Flag reading_ = false;
  Flag closing_ = false;
  Flag finishing_ = false;
  Flag interrupting_ = false;
  bool has_read_ = false;  ///< A read has ended, and read() has yet to say so.
  bool read_well_ = false;
  std::stop_callback<std::function<void()>> on_stop_;
};

/// Raises the soft limit as far as needed, if the hard one lets it.
bool may_open(rlim_t descriptors) {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
  if (limit.rlim_cur >= descriptors) return true;
  limit.rlim_cur = descriptors;
  return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

}  // namespace

std::unique_ptr<PolledCall> Connection::polled_call(const char* method, const Pieces& first,
                                                    const std::stop_token& stop) const {
  return std::make_unique<GrpcPolledCall>(state_, method, first, stop);
}

void prefer_separate_polling(const ServerLimits& limits) {
  // A connection has two descriptors, and a call one for each of its two threads that may wait.
  constexpr int kOfPeers = 2 * kMostOfAPeer;
  constexpr int kOthers = 2048;
  prepare_grpc(may_open(2 * (limits.connections + kOfPeers) + 2 * (limits.calls + kOfPeers) + kOthers));
}

}  // namespace tercet::rpc
