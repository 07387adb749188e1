#include "party/schedule/decode_service.h"

#include <algorithm>
#include <utility>

#include "api/readings_wire.h"
#include "party/access/ownership.h"
#include "party/serve/bounded_request.h"

namespace tercet {
namespace {

using rpc::ServerCall;

/// A Decode call ends when its client takes no reply for this long, or has kept it paused for as long in all.
constexpr std::chrono::seconds kReaderPatience(60);

/// What a client that drafts may take for each step, beside that.
constexpr std::chrono::seconds kDraftPatience(3);

/// Sends a step's result in messages of whole rows, each of about a mebibyte at most unless a row is larger.
bool write_rows(ServerCall& call, const schedule::Delivery& delivery, std::size_t row, std::size_t copies) {
  constexpr std::size_t kMessageValues = 1 << 18;
  const std::size_t most = std::max(row, kMessageValues / row * row);
  const std::size_t size = delivery.share.words.size() / copies;
  v1::DecodeReply reply;
  write_traffic(delivery.traffic, reply);
  reply.mutable_words()->Add(delivery.words.begin(), delivery.words.end());
  for (std::size_t first = 0; first < size; first += most) {
    write_values(delivery.share, first, std::min(most, size - first), reply, copies);
    if (delivery.readings && first + most >= size)
      write_readings(*delivery.readings, *reply.mutable_readings());
    if (!call.write(rpc::encode(reply))) return false;
  }
  return true;
}

/// What a client says to the leader after its request: how many results it wants so far.
class Wishes {
 public:
  Wishes(ServerCall& call, int draft)
      : call_(call), step_words_(SequenceShape{.draft = draft}.step_words()) {}

  /// A client that drafts begins with one result.
  std::size_t first() { return step_words_ > 0 ? results_ : std::max<std::size_t>(1, next().results); }

  /// A client that closes its side of the call wants all, unless it drafts.
  schedule::Wish next() {
    const auto start = std::chrono::steady_clock::now();
    if (step_words_ > 0)
      patience_ = std::min<std::chrono::milliseconds>(patience_ + kDraftPatience, kReaderPatience);
    if (patience_.count() <= 0) return {};
    call_.limit_reads(patience_);
    rpc::Pieces pieces;
    if (!call_.read(pieces)) return {call_.cancelled() || step_words_ > 0 ? 0 : schedule::kAllResults};
    patience_ -= std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
    if (rpc::total_size(pieces) > kMostBytes + step_words_ * sizeof(std::uint64_t))
      fail(ErrorKind::bad_input, "after its first message, a Decode call takes only a number of new tokens");
    v1::DecodeRequest wish;
    rpc::decode(pieces, wish);
    const std::size_t results = std::max(0, wish.new_tokens());
    if (step_words_ == 0 || results <= results_) return {results};
    if (results != ++results_ || std::cmp_not_equal(wish.words_size(), step_words_))
      fail(ErrorKind::bad_input, "a reply with drafts goes on one step at a time, with ", step_words_,
           " words for each");
    return {results, {wish.words().begin(), wish.words().end()}};
  }

 private:
  static constexpr std::size_t kMostBytes = 16;

  ServerCall& call_;
  const std::size_t step_words_;
  std::size_t results_ = 1;  ///< That a client which drafts has asked for.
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
  Wishes wishes(call, request.draft());
  const std::size_t wanted = context_.party == schedule::kLeader ? wishes.first() : schedule::kAllResults;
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
    if (request.past_slots() != 0) job.continues = bound_session(call, request.continues());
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
