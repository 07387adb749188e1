#include "tools/gateway/models.h"

#include <algorithm>
#include <mutex>

#include "client/checks.h"
#include "client/model_state.h"
#include "client/together.h"
#include "core/error.h"
#include "tools/command/text.h"
#include "tools/gateway/problem.h"

namespace tercet::gateway {
namespace {

bool suits(const ModelCard& card, Use use) {
  if (use == Use::tag) return card.offers(Task::tag);
  if (use == Use::generate || use == Use::embed)
    return card.offers(use == Use::embed ? Task::embed : Task::generate);
  return card.offers(Task::classify) && (use == Use::classify || card.labels.size() == 1);
}

const char* verb(Use use) {
  return std::array{"generate text", "embed", "classify", "rerank", "tag"}.at(static_cast<std::size_t>(use));
}

/// A classifier can embed too, but a model that is made for that does it better.
bool suits_best(const ModelCard& card, Use use) {
  if (use == Use::embed) return suits(card, use) && card.tasks.size() == 1;
  return suits(card, use) && (use != Use::classify || card.labels.size() > 1);
}

}  // namespace

const ModelCard& NamedModel::card() const {
  return sdk::Internals::of(model).card();
}

Use NamedModel::main_use() const {
  for (const Use use : {Use::generate, Use::rerank, Use::classify, Use::tag}) {
    if (suits(card(), use)) return use;
  }
  return Use::embed;
}

Models::Models(sdk::Client client, const std::vector<std::string>& names,
               const std::vector<std::string>& aliases, std::optional<int> pad_to)
    : client_(std::move(client)), names_(names) {
  for (const std::string& alias : aliases) {
    const std::size_t equals = alias.find('=');
    const std::string name = alias.substr(0, equals);
    const std::string target = equals != std::string::npos ? alias.substr(equals + 1)
                               : names.size() == 1         ? names[0]
                                                           : "";
    if (name.empty() || std::ranges::count(names, target) == 0)
      fail(ErrorKind::bad_input, "--alias ", alias, " must be NAME=M, where M is given with --model");
    if (std::ranges::count(names, name) > 0 || !aliases_.emplace(name, target).second)
      fail(ErrorKind::bad_input, "two models would be called \"", name, '"');
  }
  for (const std::string& name : names) {
    if (!open_.emplace(name, client_.open(name)).second)
      fail(ErrorKind::bad_input, "--model ", name, " is given twice");
  }
  for (const auto& [name, model] : open_) check_pad_to(sdk::Internals::of(model).card(), pad_to);
  for (const auto& [name, model] : open_) sdk::Internals::of(model).runner().prepare();
}

std::vector<std::string> Models::names() const {
  std::vector<std::string> all = names_;
  for (const auto& [alias, name] : aliases_) all.push_back(alias);
  return all;
}

bool Models::is_given(const std::optional<std::string>& name) const {
  // Hugging Face's clients send these where their user names no model.
  return name && ((name != "dummy" && name != "tgi") || std::ranges::count(names(), *name) > 0);
}

NamedModel Models::find(const std::optional<std::string>& name) const {
  const std::string& wanted = is_given(name) ? *name : names_.front();
  const auto model = open_.find(aliases_.contains(wanted) ? aliases_.at(wanted) : wanted);
  if (model == open_.end()) {
    throw Problem(Cause::no_model,
                  concat("this gateway has no model \"", printable(wanted, 200),
                         "\" (it has: ", join(names(), ", "), "). Its --alias gives a model another name."),
                  "model");
  }
  return {wanted, model->second};
}

NamedModel Models::find(const std::optional<std::string>& name, Use use) const {
  if (is_given(name)) {
    NamedModel found = find(name);
    if (!suits(found.card(), use))
      throw Problem(Cause::wrong_model, concat("model \"", found.name, "\" cannot ", verb(use)), "model");
    return found;
  }
  for (const auto fits : {suits_best, suits}) {
    for (const std::string& each : names_) {
      if (NamedModel found = find(each); fits(found.card(), use)) return found;
    }
  }
  throw Problem(Cause::wrong_model, concat("this gateway has no model that can ", verb(use)));
}

Health Models::health() const {
  const sdk::Internals::ClientState& state = sdk::Internals::of(client_);
  if (!state.parties) return Health::ok;
  Trios& trios = state.trios();
  const Deadline deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  std::mutex mutex;
  std::set<std::string> unseen(names_.begin(), names_.end());
  std::atomic<bool> is_serving = false;
  std::stop_source all_seen;
  run_together(trios.size(), [&](std::size_t trio) {
    const Cancellable cancellable(all_seen.get_token());
    try {
      const Cluster cluster = trios.cluster(trio).until(deadline);
      cluster.check_health();
      for (const std::string& name : names_) {
        if (!sdk::Internals::of(find(name).model).runner().served().is_at(trio, cluster)) continue;
        const std::lock_guard lock(mutex);
        unseen.erase(name);
        if (unseen.empty()) all_seen.request_stop();
      }
      is_serving = true;
    } catch (const Error&) {
      return;
    } catch (const Cancelled&) {
      return;
    }
  });
  return unseen.empty() ? Health::ok : is_serving ? Health::lacks_model : Health::no_parties;
}

}  // namespace tercet::gateway
