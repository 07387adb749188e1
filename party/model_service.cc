#include "party/model_service.h"

#include "api/readings_wire.h"
#include "party/access/ownership.h"
#include "party/serve/bounded_request.h"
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
  v1::DescribeReply held = context_.catalogue.describe(request);
  v1::DescribeReply reply;
  for (v1::ModelEntry& entry : *held.mutable_models()) {
    const Thing model = Thing::model(entry.header().name());
    if (may_see(context_, call, model)) {
      entry.set_link(std::string(link_name(link_)));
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
  require_run(context_, call, request.model(), request.metering());
  const CallTimer timer;
  v1::RunReply reply;
  context_.serve_jointly(call, request.protocol(), request.session(),
                         [&](JointCall& joint) { reply = compute(request, joint); });
  call.write(rpc::encode(reply));
  context_.log_deed(call, "ran ", request.task(), " with model ", request.model(), " on ", request.records(),
                    " x ", request.tokens(), " tokens", protocol_suffix(parse_protocol(request.protocol())),
                    timer.text());
}

v1::RunReply ModelService::compute(const v1::RunRequest& request, JointCall& joint) {
  Admission::Ticket ticket(joint.place());
  context_.policies.allow_protocol(request.model(), joint.protocol());
  context_.policies.allow_exact_results(request.model());
  const Task task = parse_task(request.task());
  const std::shared_ptr<const SharedModel> model =
      context_.catalogue.get(request.model(), request.sharing(), joint.protocol());
  check_request(model->card(), task, request.records(), request.tokens(), request.pooled_from());
  const BatchShare input = read_input(request);
  if (joint.leads()) ticket.wait_for_turn([&] { joint.check(); });
  if (backend_of(joint.protocol()).preprocessor() != nullptr)
    return pool_.serve(request, model, input, joint);

  const Metering metering = read_metering(request.metering());
  Meter meter(joint.peers(), metering);
  const ResultShare result =
      model->run(meter.peers(), concat(joint.id(), '/', request.sharing()), task, input, &meter);
  v1::RunReply reply = to_reply(result, meter.peers().traffic());
  if (metering != Metering::off) write_readings(meter.take(), *reply.mutable_readings());
  return reply;
}

}  // namespace tercet
