#include "runtime/encode/shared_model.h"

#include <future>
#include <utility>

#include "core/error.h"
#include "models/graph/graph.h"
#include "protocols/meter/meter.h"
#include "runtime/collect/search.h"
#include "runtime/encode/requests.h"

namespace tercet {

void check_protocol_fits(const ModelCard& card, Protocol protocol) {
  backend_of(protocol).check_plan(card.plan);
}

SharedModel::SharedModel(ModelCard card, int party, const Device& device,
                         const std::function<std::optional<TensorShare>()>& next_tensor, LinkKind link,
                         Protocol protocol)
    : card_(std::move(card)),
      device_(device.fork()),
      link_(link),
      protocol_(protocol),
      loaded_(backend_of(protocol).load(card_.plan)) {
  ensure(party >= 0 && party < traits_of(protocol).parties, protocol_name(protocol), " has no party ", party);
  check_protocol_fits(card_, protocol);
  loaded_->foresee(graph_of(card_).readers());
  ComponentHasher hasher;
  std::future<void> hashing;
  for (const TensorInfo& expected : list_tensors(card_)) {
    std::optional<TensorShare> tensor = next_tensor();
    if (hashing.valid()) hashing.get();
    if (!tensor || tensor->name != expected.name || tensor->rows != expected.rows ||
        tensor->columns != expected.columns ||
        (tensor->clear != nullptr) != card_.plan.has_public_weights()) {
      fail(ErrorKind::bad_input, "the model's shares do not match its card: ", expected.name, " of ",
           expected.rows, " by ", expected.columns, " should come next");
    }
    loaded_->add(party, *device_, *tensor, expected.use);
    device_->wait();
    // It is hashed while the next is read, or on this thread if no other can be started.
    const auto hash = [&hasher, share = std::make_shared<ReplicatedShare>(std::move(tensor->share))] {
      hasher.add(std::exchange(*share, {}));
    };
    hashing = std::async(std::launch::async | std::launch::deferred, hash);
  }
  if (hashing.valid()) hashing.get();
  if (next_tensor()) fail(ErrorKind::bad_input, "the model has more shares than its card names");
  card_digest_ = to_hex(Sha256().add(card_to_json(card_)).finish());
  weight_digests_ = hasher.finish();
}

SharedModel::~SharedModel() = default;

Agenda SharedModel::agenda(std::string_view request, const ReplicatedShare& input) const {
  return {.request = request_under(protocol_, concat(link_name(link_), " ", card_digest_, " ", request)),
          .weights = weight_digests_,
          .input = ComponentHasher().add(input).finish()};
}

Agenda SharedModel::agenda(std::string_view context, Task task, const BatchShare& batch) const {
  check_request(card_, task, batch.records, batch.tokens, batch.pooled_from);
  return agenda(concat(task_name(task), " ", batch.shape(), " ", context), batch.share);
}

RunSetup SharedModel::setup(Peers& peers, const PairKeys& keys, Meter* meter) const {
  return {&peers, Meter::watch(meter, device_->fork()), keys, link_, meter};
}

ResultShare SharedModel::run(Peers& peers, std::string_view context, Task task, const BatchShare& batch,
                             Meter* meter) const {
  const PairKeys keys = agree_on_keys(peers, agenda(context, task, batch));
  return run_encoder(*loaded_->open(setup(peers, keys, meter)), card_, task, batch, meter);
}

privacy::Computation SharedModel::noised(Task task, BatchShare batch, const privacy::Query& query) const {
  check_request(card_, task, batch.records, batch.tokens, batch.pooled_from);
  const auto plan =
      std::make_shared<const privacy::ReleasePlan>(plan_release(card_, task, batch.tokens, query));
  privacy::Computation computation = {
      agenda(concat(plan->fingerprint(), " ", task_name(task), " ", batch.shape()), batch.share),
      plan->charge() * batch.records};
  computation.run = [this, plan, task, batch = std::move(batch)](Peers& peers,
                                                                 const privacy::ReleaseKeys& keys) {
    return run_noised(*loaded_->open(setup(peers, keys)), card_, task, batch, keys, *plan);
  };
  return computation;
}

RecordShares SharedModel::contribute(Peers& peers, std::string_view context, const RecordLayout& layout,
                                     const BatchShare& batch) const {
  check_layout(card_, layout);
  if (layout.searchable) {
    RecordLayout plain = layout;
    plain.searchable = false;
    return with_directions({peers, *device_, protocol_, context}, card_, plain,
                           contribute(peers, context, plain, batch));
  }
  check_request(card_, card_.tasks.front(), batch.records, batch.tokens, batch.pooled_from);
  if (batch.tokens != layout.tokens)
    fail(ErrorKind::bad_input, "this collection's records are padded to ", layout.tokens, " tokens, not ",
         batch.tokens);
  const std::string request = concat("contribute 1 ", layout.labels, layout.embedding, layout.terms, " ",
                                     batch.shape(), " ", context);
  const PairKeys keys = agree_on_keys(peers, agenda(request, batch.share));
  return make_records(*loaded_->open(setup(peers, keys)), traits_of(protocol_), card_, layout, batch);
}

void SharedModel::confirm(Peers& peers, std::string_view context, const PromptShare& prompt) const {
  check_sequence(card_, prompt.shape);
  // A party that found a wrong size only in a step would fail the whole batch.
  for (const Component& component : prompt.share) static_cast<void>(expand(component, prompt.words()));
  agree_on_keys(peers, agenda(concat(prompt.shape.canonical(), ' ', context), prompt.share));
}

}  // namespace tercet
