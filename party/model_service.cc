#include "party/model_service.h"

#include "party/bounded_request.h"
#include "party/ownership.h"
#include "party/readings_wire.h"
#include "protocols/meter/meter.h"

namespace tercet {
namespace {

using rpc::ServerCall;

}  // namespace

std::vector<MethodHandler> ModelService::methods() {
  return {{&kDescribeMethod, std::bind_front(&ModelService::describe, this)},
          {&kRunMethod, std::bind_front(&ModelService::run, this)}};
}

void ModelService::describe(ServerCall& call) {
  const auto request = read_request<v1::DescribeRequest>(call);
  v1::DescribeReply held = host_.catalogue.describe(request);
  v1::DescribeReply reply;
  for (v1::ModelEntry& entry : *held.mutable_models()) {
    const Thing model = Thing::model(entry.header().name());
    if (may_see(host_, call, model)) {
      *reply.add_models() = std::move(entry);
    } else if (!request.name().empty()) {
      if (request.with_card()) refuse_sight(call, model);
      // Those who use it through a collection need to know when a refresh has switched all three parties.
      v1::ModelHeader& header = *reply.add_models()->mutable_header();
      header.set_name(model.name);
      header.set_sharing(entry.header().sharing());
      header.set_origin(entry.header().origin());
    }
  }
  call.write(rpc::encode(reply));
}

void ModelService::run(ServerCall& call) {
  const auto request = read_request<v1::RunRequest>(call);
  require_run(host_, call, request.model(), request.metering());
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
  Admission::Ticket ticket(meeting.place());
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

}  // namespace tercet
