// Sharing a checkpoint, and what it then offers.

#include <algorithm>

#include "client/checkpoint.h"
#include "client/checks.h"
#include "client/model_state.h"
#include "client/parties.h"
#include "client/trios/budgets.h"
#include "core/error.h"
#include "runtime/encode/shared_model.h"

namespace tercet::sdk {
namespace {

template <class Value>
bool has(const std::vector<Value>& values, Value value) {
  return std::ranges::count(values, value) > 0;
}

/// Those that the owner names, if any.
std::vector<tercet::Protocol> named_protocols(const ShareOptions& options) {
  std::vector<tercet::Protocol> protocols(options.protocols.size());
  std::ranges::transform(options.protocols, protocols.begin(), from_sdk);
  const tercet::Protocol weakest = from_sdk(options.weakest_protocol.value_or(Protocol::masked));
  const auto is_refused = [&](tercet::Protocol each) { return is_weaker(each, weakest); };
  if (!protocols.empty() && std::ranges::all_of(protocols, is_refused)) {
    fail(ErrorKind::bad_input, "nobody could run a model that is shared for ", protocol_names(protocols),
         " and allows nothing weaker than ", protocol_name(weakest), ". Share it with option `protocol` ",
         protocol_name(weakest), ".");
  }
  return protocols;
}

struct Present {
  Offer offer;    ///< That of the first trio that has the model, so that all trios get one card.
  TrioSet order;  ///< Those that have it come first, so that the same weights keep their tag.
};

Present look_for(Trios& trios, const std::string& name) {
  std::vector<std::optional<Offer>> offers(trios.size());
  const auto ask = [&](Attempt& attempt) { offers[attempt.trio] = attempt.cluster.offer_of(name); };
  TrioSet order = trios.all();
  trios.survey(order, ask, [] { return false; });
  std::ranges::stable_partition(order, [&](std::size_t trio) { return offers[trio].has_value(); });
  return {offers[order.front()].value_or(Offer()), order};
}

/// Beside the head, `embed` lets a few requests solve for it, and so does `score` for a decoder's last
/// matrix.
Task safest_task(const ModelCard& card) {
  for (const Task task : {Task::classify, Task::tag, Task::generate}) {
    if (card.offers(task)) return task;
  }
  return Task::embed;
}

/// The tasks of `card` that are `wanted`, in its order.
std::vector<Task> among(const ModelCard& card, const std::vector<Task>& wanted) {
  std::vector<Task> tasks = card.tasks;
  std::erase_if(tasks, [&](Task task) { return !has(wanted, task); });
  return tasks;
}

}  // namespace

ShareReport Client::State::share(const std::string& checkpoint, const std::string& name,
                                 const ShareOptions& options, const std::optional<Policy>& policy) const {
  Offer offer = {.protocols = named_protocols(options)};
  const std::filesystem::path path = find_checkpoint(checkpoint, reporter);
  const ModelCard card = read_card(path);
  if (policy) require_encoder(card, "a policy");
  for (const std::string& task : options.tasks) card.require(offer.tasks.emplace_back(parse_task(task)));
  // Every client will need this tokenizer, so the owner should be the one to hear that it is unusable.
  const Tokenizer tokenizer(card.tokenizer_files);
  Trios& receivers = trios();
  check_one_budget(receivers, policy);
  check_can_spread(receivers, name);

  const auto [present, order] = look_for(receivers, name);
  offer.tasks = among(card, offer.tasks.empty() ? present.tasks : offer.tasks);
  if (offer.tasks.empty())
    offer.tasks = is_remote() && !options.public_weights ? std::vector{safest_task(card)} : card.tasks;
  if (offer.protocols.empty()) {
    offer.protocols = present.protocols;
    if (options.weakest_protocol == Protocol::aby3) offer.protocols.push_back(tercet::Protocol::aby3);
    if (chosen_protocol || offer.protocols.empty()) offer.protocols.push_back(protocol());
  }

  tercet::Model model = load_with_plan(path, reporter, weight_kind(options.public_weights));
  model.card.tasks = offer.tasks;
  ShareReport report = {.model = describe(model.card)};
  for (const tercet::Protocol each : kProtocols) {
    if (!has(offer.protocols, each)) continue;
    check_protocol_fits(model.card, each);
    report.protocols.push_back(to_sdk(each));
  }
  std::optional<std::string> tag;
  // Each upload draws its own shares, so a party of one trio and a party of another learn nothing together.
  receivers.each(order, [&](Attempt& attempt) {
    Cluster& cluster = attempt.cluster;
    // An upload that is refused leaves the policy of the model that stays.
    const auto set_policies = [&] {
      if (options.weakest_protocol) cluster.set_weakest_protocol(name, from_sdk(*options.weakest_protocol));
      if (policy) cluster.set_policy(name, policy);
    };
    report.uploaded_bytes +=
        upload_model(cluster, name, model, reporter, offer.protocols, {options.replace, set_policies, &tag});
  });
  return report;
}

}  // namespace tercet::sdk
