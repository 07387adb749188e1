#include "party/schedule/decode_service.h"

#include <algorithm>

#include "api/readings_wire.h"
#include "party/access/ownership.h"
#include "party/serve/bounded_request.h"

namespace tercet {
namespace {

using rpc::ServerCall;

/// A Decode call ends when its client takes no reply for this long, or has kept it paused for as long in all.
constexpr std::chrono::seconds kReaderPatience(60);

/// Sends a step's result in messages of whole rows, each of about a mebibyte at most unless a row is larger.
bool write_rows(ServerCall& call, const schedule::Delivery& delivery, std::size_t row, std::size_t copies) {
  constexpr std::size_t kMessageValues = 1 << 18;
  const std::size_t most = std::max(row, kMessageValues / row * row);
  const std::size_t size = delivery.share.words.size() / copies;
  v1::DecodeReply reply;
  write_traffic(delivery.traffic, reply);
  for (std::size_t first = 0; first < size; first += most) {
    write_values(delivery.share, first, std::min(most, size - first), reply, copies);
    if (delivery.readings && first + most >= size)
      write_readings(*delivery.readings, *reply.mutable_readings());
    if (!call.write(rpc::encode(reply))) return false;
  }
  return true;
}

/// What a client says to the leader after its request: how many tokens it wants so far.
class Wishes {
 public:
  explicit Wishes(ServerCall& call) : call_(call) {}

  /// A client that closes its side of the call wants all.
  std::size_t next() {
    const auto start = std::chrono::steady_clock::now();
    if (patience_.count() <= 0) return 0;
    call_.limit_reads(patience_);
    rpc::Pieces pieces;
    if (!call_.read(pieces)) return call_.cancelled() ? 0 : schedule::kAllResults;
    patience_ -= std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
    if (rpc::total_size(pieces) > kMostBytes)
      fail(ErrorKind::bad_input, "after its first message, a Decode call takes only a number of new tokens");
    v1::DecodeRequest wish;
    rpc::decode(pieces, wish);
    return std::max(0, wish.new_tokens());
  }

 private:
  static constexpr std::size_t kMostBytes = 16;

  ServerCall& call_;
  std::chrono::milliseconds patience_ = kReaderPatience;
};

}  // namespace

std::vector<MethodHandler> DecodeService::methods() {
  return {{&kDecodeMethod, std::bind_front(&DecodeService::decode, this)}};
}

void DecodeService::decode(ServerCall& call) {
  const auto request = read_request<v1::DecodeRequest>(call);
  require_run(context_, call, request.model(), request.metering());
  const CallTimer timer;
  call.limit_writes(kReaderPatience);
  Wishes wishes(call);
  const std::size_t wanted =
      context_.party == schedule::kLeader ? std::max<std::size_t>(1, wishes.next()) : schedule::kAllResults;
  const bool scoring = request.task() == task_name(Task::score);
  std::optional<Admission::Place> place;
  Protocol protocol = Protocol::masked;
  std::size_t row = 1;
  std::size_t tokens = 0;

  const auto enter = [&](const Admission::Check& check) {
    place.emplace(context_.admission, Admission::Queue::decoders, client_of(call), check);
  };
  const auto prepare = [&] {
    protocol = parse_wire_protocol(request.protocol());
    context_.policies.allow_protocol(request.model(), protocol);
    context_.policies.allow_exact_results(request.model());
    schedule::Request::Job job = {
        .prompt = read_prompt(request),
        .caller = {call.caller().fingerprint, read_metering(request.metering()), client_of(call),
                   has_role(call, kAdminRole), place->displaced()}};
    job.model = context_.catalogue.get(request.model(), request.sharing(), protocol);
    if (scoring) row = job.model->card().config.vocabulary;
    return job;
  };
  const auto deliver = [&](const schedule::Delivery& delivery) {
    const std::size_t count = delivery.share.words.size() / result_copies(protocol) / row;
    tokens += count;
    if (!scoring) metrics_.add(Metrics::Total::tokens, count);
    return write_rows(call, delivery, row, result_copies(protocol));
  };
  std::optional<int> left_at;
  try {
    left_at = scheduler_.serve({bound_session(call, request.session()),
                                prepare,
                                {[&] { return call.cancelled(); }, deliver, [&] { return wishes.next(); }},
                                enter,
                                wanted});
  } catch (const Error& error) {
    if (place && reason_of(error) == Reason::overloaded) place->refund();
    throw;
  }
  place.reset();

  // A client that wants no more, that leaves or that gave way is no failure, wherever that is seen first.
  if (left_at) {
    v1::DecodeReply reply;
    reply.set_ended_at(*left_at);
    call.write(rpc::encode(reply));
  }
  context_.log_deed(call, scoring ? "scored " : "generated ", tokens, " tokens with model ", request.model(),
                    scoring ? "" : concat(" after a prompt of ", request.prompt_tokens()),
                    protocol_suffix(protocol), timer.text());
}

}  // namespace tercet
