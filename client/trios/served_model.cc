#include "client/trios/served_model.h"

#include "client/cluster/refusals.h"
#include "core/error.h"

namespace tercet {
namespace {

/// How long a trio that cannot run the model is left alone.
constexpr std::chrono::seconds kRest(10);

/// What tells two trios' models apart, or null.
const char* difference(const RemoteModel& one, const RemoteModel& other) {
  if (one.card_digest != other.card_digest) return "their cards differ";
  return one.tag == other.tag ? nullptr : "they were shared apart, so their weights may differ";
}

}  // namespace

ServedModel::ServedModel(Trios& trios, std::string name, Protocol protocol)
    : trios_(trios), name_(std::move(name)), protocol_(protocol), places_(trios.size()) {
  const auto open = [&](Attempt& attempt) {
    std::shared_ptr<const RemoteModel> model = find(attempt);
    if (first_) return;
    first_ = std::move(model);
    first_trio_ = attempt.trio;
  };
  trios.survey(trios.all(), open, [&] { return first_ != nullptr; });
}

std::vector<std::string> ServedModel::origins() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> origins;
  for (const Place& place : places_) {
    if (place.model) origins.push_back(place.model->origin);
  }
  return origins;
}

TrioSet ServedModel::holders() const {
  const std::lock_guard lock(mutex_);
  TrioSet holders = trios_.all();
  std::erase_if(holders,
                [&](std::size_t trio) { return TrioHealth::Clock::now() < places_[trio].lacks_until; });
  return holders.empty() ? trios_.all() : holders;
}

bool ServedModel::is_at(std::size_t trio, const Cluster& cluster) const try {
  const RemoteModel now = cluster.identify_model(name_, protocol_);
  if (now.card_digest.empty()) return false;  // The caller's grant is gone.
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<const RemoteModel>& known = places_[trio].model;
  return known ? now.origin == known->origin : difference(now, *first_) == nullptr;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::unavailable) throw;
  return false;
}

void ServedModel::pass_over(Attempt& attempt) {
  attempt.passes_over = true;
  const std::lock_guard lock(mutex_);
  places_[attempt.trio].lacks_until = TrioHealth::Clock::now() + kRest;
}

/// The card is fetched once. A digest shows whether any other trio or sharing has the same.
RemoteModel ServedModel::describe(Attempt& attempt) try {
  if (first_) {
    RemoteModel model = attempt.cluster.identify_model(name_, protocol_);
    if (!model.card_digest.empty()) return model;  // Or the caller has no grant there, which opening says.
  }
  return attempt.cluster.open_model(name_, protocol_);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::unavailable && error.reason() != Reason::overloaded) pass_over(attempt);
  throw;
}

std::shared_ptr<const RemoteModel> ServedModel::keep(std::size_t trio, RemoteModel model) {
  if (first_) model.card = first_->card;
  const std::lock_guard lock(mutex_);
  return places_[trio].model = std::make_shared<const RemoteModel>(std::move(model));
}

std::shared_ptr<const RemoteModel> ServedModel::find(Attempt& attempt) {
  if (const std::lock_guard lock(mutex_); places_[attempt.trio].model) return places_[attempt.trio].model;
  RemoteModel model = describe(attempt);
  if (const char* cause = first_ ? difference(model, *first_) : nullptr) {
    fail(Reason::other_model, '"', name_, "\" is one model at ", trios_.file(first_trio_), " and another at ",
         trios_.file(attempt.trio), ": ", cause,
         ". Give only one of the two, or share one checkpoint with both in one `tercet "
         "model share`.");
  }
  return keep(attempt.trio, std::move(model));
}

void ServedModel::serve(Attempt& attempt, const Work& work) {
  for (std::shared_ptr<const RemoteModel> model = find(attempt);;) {
    try {
      return work(attempt, *model);
    } catch (const Error& error) {
      if (error.reason() == Reason::no_model || error.kind() == ErrorKind::internal) pass_over(attempt);
      if (error.reason() != Reason::other_sharing) throw;
      RemoteModel now = describe(attempt);
      if (now.origin != model->origin) {
        throw followed_by(
            error,
            "It has been replaced by another model, which a gateway serves only once it is restarted.");
      }
      if (now.sharing == model->sharing) fail(ErrorKind::unavailable, error.what());
      // Only now is the refusal more than one party's word.
      attempt.is_last = false;
      model = keep(attempt.trio, std::move(now));
    }
  }
}

void ServedModel::request(const TrioSet& among, const Work& work, std::optional<std::size_t> preferred) {
  trios_.request(
      among, [&](Attempt& attempt) { serve(attempt, work); }, preferred);
}

BatchResult ServedModel::run(Task task, const TokenBatch& batch) {
  BatchResult result;
  request(holders(), [&](Attempt& attempt, const RemoteModel& model) {
    result = attempt.cluster.run(model, task, batch);
  });
  return result;
}

}  // namespace tercet
