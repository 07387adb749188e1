#include "party/noised_service.h"

#include "api/privacy_wire.h"
#include "party/access/client_account.h"
#include "party/access/ownership.h"
#include "party/collection/resharing.h"
#include "party/serve/bounded_request.h"
#include "privacy/release.h"

namespace tercet {
namespace {

using Rule = Policies::Rule;

std::string fingerprint(const std::optional<Rule>& rule) {
  if (!rule) return {};
  const privacy::Promise budget = rule->budget.value_or(privacy::Promise());
  return concat(std::hexfloat, rule->floor.epsilon, ' ', rule->floor.delta, ' ', budget.epsilon, ' ',
                budget.delta);
}

std::string describe(const privacy::Promise& promise) {
  return concat("epsilon ", promise.epsilon, " and delta ", promise.delta);
}

/// A policy reserves its name for whoever sets it.
void change_policy(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
                   const std::function<void()>& change) {
  check_model_name(model);
  claim_name(context, call, model, "change the policy of");
  try {
    change();
  } catch (const Error&) {
    release_name(context, call, model);
    throw;
  }
  release_name(context, call, model);
}

}  // namespace

std::vector<MethodHandler> NoisedService::methods() {
  return {{&kRunNoisedMethod, std::bind_front(&NoisedService::run, this)},
          {&kSetPolicyMethod, std::bind_front(&NoisedService::set_policy, this)},
          {&kSetWeakestProtocolMethod, std::bind_front(&NoisedService::set_weakest_protocol, this)},
          {&kGetPolicyMethod, std::bind_front(&NoisedService::get_policy, this)}};
}

void NoisedService::run(rpc::ServerCall& call) {
  const auto message = read_request<v1::NoisedRequest>(call);
  const v1::RunRequest& request = message.run();
  const std::string& name = request.model();
  require_run(context_, call, name, 0);
  const CallTimer timer;
  v1::NoisedReply reply;
  context_.serve_jointly(call, request.protocol(), request.session(), [&](JointCall& joint) {
    Admission::Ticket ticket(joint.place());
    policies_.allow_protocol(name, joint.protocol());
    if (!message.request_id().empty()) check_label(message.request_id(), "the request id");
    const Task task = parse_task(request.task());
    const privacy::Query query = read_query(message.query());
    const std::optional<Rule> rule = policies_.find(name);
    const std::shared_ptr<const SharedModel> model =
        context_.catalogue.get(name, request.sharing(), joint.protocol());
    const privacy::Charge charge = plan_release(model->card(), task, request.tokens(), query).charge();
    if (rule && !privacy::within(charge, rule->floor)) {
      fail(ErrorKind::refused, "the policy of model \"", name,
           "\" needs more noise: each record may have at ", "most ", describe(rule->floor),
           ". Lower option `epsilon` or option `delta`.");
    }
    check_request(model->card(), task, request.records(), request.tokens(), request.pooled_from());
    BatchShare input = read_input(request);

    joint.confirm(concat("noised ", name, ' ', request.sharing(), ' ', to_hex(query.digest())));
    if (!joint.all_say(fingerprint(rule))) {
      fail(ErrorKind::refused, "the parties hold different policies for model \"", name,
           "\". Its owner must set the policy again.");
    }
    privacy::Release release = {.session = joint.id(),
                                .check = [&] { joint.check(); },
                                .outlast_caller = [&] { joint.outlast_caller(); },
                                .protocol = joint.protocol()};
    if (rule) {
      const std::string& client = identity_of(call);
      release.account = {.ledger = &context_.ledger,
                         .name = client_account(context_.ledger, name, client),
                         .budget = budget_of(name, *rule),
                         .title = concat("client \"", client, "\" of model \"", name, '"'),
                         .overflows = true};
      release.request_id = message.request_id();
      release.parameters = Sha256()
                               .add(query.digest())
                               .add(concat(name, ' ', task_name(task), ' ', input.shape(), ' ',
                                           protocol_name(joint.protocol())))
                               .finish();
      release.on_copied = [&](std::size_t entries) { context_.log_copied(entries, release.account->title); };
    }
    release.prepare = [&] {
      // The account comes before the turn to compute, so whoever has a turn waits for no account.
      if (joint.leads()) ticket.wait_for_turn(release.check);
      return privacy::Prepared{model->noised(task, std::move(input), query),
                               static_cast<std::uint64_t>(request.records())};
    };
    privacy::Released released = privacy::release(joint.peers(), release);
    if (released.repeated) collection::pad_afresh(joint, released.share);
    reply = to_reply(released, joint.peers().traffic());
  });
  call.write(rpc::encode(reply));
  context_.log_deed(call, reply.repeated() ? "fetched the answer of " : "ran ", request.task(),
                    " with model ", name, " on ", request.records(), " x ", request.tokens(),
                    " tokens with a noised ", message.query().statistic(), " at ",
                    describe(read_promise(message.query().promise())),
                    protocol_suffix(parse_protocol(request.protocol())), timer.text());
}

void NoisedService::set_policy(rpc::ServerCall& call) {
  const auto request = read_request<v1::PolicyRequest>(call);
  if (request.has_policy()) {
    const privacy::Promise floor = read_promise(request.policy().floor());
    privacy::check_promise(floor);
    if (!request.policy().has_budget()) fail(ErrorKind::bad_input, kFloorNeedsBudget);
    const privacy::Promise budget = read_promise(request.policy().budget());
    change_policy(context_, call, request.model(), [&] {
      policies_.set(request.model(), Rule{floor, budget});
    });
    context_.log_deed(call, "gave model ", request.model(), " a floor of ", describe(floor),
                      ", and a budget of ", describe(budget));
  } else {
    change_policy(context_, call, request.model(), [&] { policies_.set(request.model(), std::nullopt); });
    context_.log_deed(call, "lifted the policy of model ", request.model());
  }
  call.write({});
}

void NoisedService::set_weakest_protocol(rpc::ServerCall& call) {
  const auto request = read_request<v1::WeakestProtocolRequest>(call);
  const Protocol weakest = parse_wire_protocol(request.protocol());
  change_policy(context_, call, request.model(), [&] { policies_.set_weakest(request.model(), weakest); });
  context_.log_deed(call, "made ", request.protocol(), " the weakest protocol of model ", request.model());
  call.write({});
}

void NoisedService::get_policy(rpc::ServerCall& call) {
  const auto request = read_request<v1::PolicyRequest>(call);
  const Thing model = Thing::model(request.model());
  if (is_name_used(context_, model.name) && !may_see(context_, call, model)) refuse_sight(call, model);
  v1::PolicyReply reply;
  if (const std::optional<Rule> rule = policies_.find(request.model())) {
    *reply.mutable_policy()->mutable_floor() = to_message(rule->floor);
    if (rule->budget) *reply.mutable_policy()->mutable_budget() = to_message(*rule->budget);
  }
  reply.set_weakest_protocol(std::string(protocol_name(policies_.owners_weakest(request.model()))));
  *reply.mutable_spending() = to_message(
      context_.ledger.spending(client_account(context_.ledger, request.model(), call.caller().name)));
  call.write(rpc::encode(reply));
}

}  // namespace tercet
