#include "party/model_service.h"

#include <algorithm>

#include "party/bounded_request.h"
#include "party/overload.h"
#include "party/readings_wire.h"
#include "party/upkeep.pb.h"
#include "protocols/meter/meter.h"

namespace tercet {
namespace {

using rpc::ServerCall;

/// Room for the shares of kMaxBatchTokens, and of a million tokens.
constexpr RequestBounds kRunBounds = {.bytes = 1 << 20};
constexpr RequestBounds kDecodeBounds = {.bytes = 17 << 20};

/// A Decode call ends when its client takes no reply for this long.
constexpr std::chrono::seconds kReaderPatience(60);

/// Kernels are not constant-time, so only an owner of the weights may see how long each one took.
void check_metering(const ServerCall& call, std::uint32_t level) {
  if (read_metering(level) == Metering::trace) require_role(call, {kOwnerRole}, "trace a request");
}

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

}  // namespace

std::vector<rpc::Method> ModelService::methods() {
  return {{kDescribeMethod, std::bind_front(&ModelService::describe, this)},
          {kShareMethod, std::bind_front(&ModelService::share, this)},
          {kRemoveMethod, std::bind_front(&ModelService::remove, this)},
          {kRunMethod, std::bind_front(&ModelService::run, this)},
          {kDecodeMethod, std::bind_front(&ModelService::decode, this)}};
}

void ModelService::describe(ServerCall& call) {
  require_any_role(call, "list models");
  call.write(rpc::encode(host_.catalogue.describe(read_bounded<v1::DescribeRequest>(call))));
}

void ModelService::share(ServerCall& call) {
  require_role(call, {kOwnerRole}, "share a model");
  const CallTimer timer;
  v1::ShareAnswer answer;
  answer.set_takes_seal(true);
  const v1::ModelHeader header =
      host_.catalogue.receive([&](v1::ModelPart& part) { call.expect(part); },
                              [&] { call.write(rpc::encode(answer)); }, host_.policies.operators_weakest());
  host_.log_deed(call, "shared model ", header.name(),
                 header.protocols().empty() ? "" : " for " + protocol_names(read_protocols(header)),
                 timer.text());
}

void ModelService::remove(ServerCall& call) {
  require_role(call, {kOwnerRole}, "remove a model");
  const auto request = read_bounded<v1::RemoveRequest>(call);
  v1::RemoveReply reply;
  reply.set_existed(host_.catalogue.remove(request.name()));
  if (reply.existed()) host_.log_deed(call, "removed model ", request.name());
  call.write(rpc::encode(reply));
}

void ModelService::run(ServerCall& call) {
  require_role(call, {kClientRole}, "run a model");
  const auto request = read_bounded<v1::RunRequest>(call, kRunBounds);
  check_metering(call, request.metering());
  const CallTimer timer;
  v1::RunReply reply;
  host_.meet(call, request.protocol(), request.session(),
             [&](Meeting& meeting) { reply = compute(request, meeting); });
  call.write(rpc::encode(reply));
  host_.log_deed(call, "ran ", request.task(), " with model ", request.model(), " on ", request.records(),
                 " x ", request.tokens(), " tokens", protocol_suffix(parse_protocol(request.protocol())),
                 timer.text());
}

v1::RunReply ModelService::compute(const v1::RunRequest& request, Meeting& meeting) {
  Admission::Ticket ticket(host_.admission);
  host_.policies.allow_protocol(request.model(), meeting.protocol());
  host_.policies.allow_exact_results(request.model());
  const Task task = parse_task(request.task());
  const std::shared_ptr<const SharedModel> model =
      host_.catalogue.get(request.model(), request.sharing(), meeting.protocol());
  check_request(model->card(), task, request.records(), request.tokens(), request.pooled_from());
  const BatchShare input = read_input(request);
  if (meeting.leads()) ticket.wait_for_turn([&] { meeting.check(); });
  if (meeting.protocol() == Protocol::masked) return pool_.serve(request, model, input, meeting);

  const Metering metering = read_metering(request.metering());
  Meter meter(meeting.peers(), metering);
  const ResultShare result =
      model->run(meter.peers(), concat(meeting.id(), '/', request.sharing()), task, input, &meter);
  v1::RunReply reply = to_reply(result, meter.peers().traffic());
  if (metering != Metering::off) write_readings(meter.take(), *reply.mutable_readings());
  return reply;
}

void ModelService::decode(ServerCall& call) {
  require_role(call, {kClientRole}, "run a model");
  const auto request = read_bounded<v1::DecodeRequest>(call, kDecodeBounds);
  check_metering(call, request.metering());
  const CallTimer timer;
  call.limit_writes(kReaderPatience);
  const bool scoring = request.task() == task_name(Task::score);
  std::optional<Admission::Place> place;
  Protocol protocol = Protocol::masked;
  std::size_t row = 1;
  std::size_t tokens = 0;

  const auto enter = [&](const Admission::Check& check) {
    place.emplace(host_.admission, Admission::Queue::decoders, client_of(call), check);
  };
  const auto prepare = [&] {
    protocol = parse_wire_protocol(request.protocol());
    host_.policies.allow_protocol(request.model(), protocol);
    host_.policies.allow_exact_results(request.model());
    schedule::Request::Job job = {.prompt = read_prompt(request),
                                  .caller = {call.caller().fingerprint, read_metering(request.metering())}};
    job.model = host_.catalogue.get(request.model(), request.sharing(), protocol);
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
                                {[&] { return call.cancelled(); }, deliver},
                                enter});
  } catch (const Error& error) {
    if (place && says_try_later(error)) place->refund();
    throw;
  }
  place.reset();

  // Cancelling is how a client ends at a stop token, so it is no failure, wherever it is seen first.
  if (left_at) {
    v1::DecodeReply reply;
    reply.set_ended_at(*left_at);
    call.write(rpc::encode(reply));
  }
  host_.log_deed(call, scoring ? "scored " : "generated ", tokens, " tokens with model ", request.model(),
                 scoring ? "" : concat(" after a prompt of ", request.prompt_tokens()),
                 protocol_suffix(protocol), timer.text());
}

}  // namespace tercet
