#include "party/store/catalogue.h"

#include <algorithm>

#include "party/serve/joint_call.h"

namespace tercet {

void require_shared_for(const v1::ModelHeader& header, Protocol protocol) {
  std::vector<Protocol> protocols = read_protocols(header);
  if (std::ranges::count(protocols, protocol) > 0) return;
  const std::string shared = protocol_names(protocols);
  protocols.push_back(protocol);
  fail(Reason::no_model, "model \"", header.name(), "\" was not shared for the protocol ",
       protocol_name(protocol), " (it was for: ", shared,
       "). Choose from those with --protocol, or have its owner share it again with `tercet model share "
       "--protocol ",
       protocol_names(protocols, ","), "`.");
}

/// The sole right to change a model. An owner needs it at all three parties before committing at any, so
/// two owners cannot each win at some.
class Catalogue::Claim {
 public:
  /// It may not be held.
  Claim(Catalogue& catalogue, std::string name, std::try_to_lock_t /*unused*/)
      : catalogue_(catalogue), name_(std::move(name)) {
    check_model_name(name_);
    // An upload that was just given up may still be letting go.
    constexpr std::chrono::seconds kPatience(2);
    std::unique_lock lock(catalogue_.mutex_);
    held_ = catalogue_.released_.wait_for(lock, kPatience,
                                          [&] { return catalogue_.claimed_.insert(name_).second; });
  }

  Claim(Catalogue& catalogue, std::string name) : Claim(catalogue, std::move(name), std::try_to_lock) {
    if (held_) return;
    fail(ErrorKind::refused, "model \"", name_,
         "\" is being shared or refreshed right now. Try again when that is done.");
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  ~Claim() {
    const std::lock_guard lock(catalogue_.mutex_);
    if (held_) catalogue_.claimed_.erase(name_);
    catalogue_.released_.notify_all();
  }

  [[nodiscard]] bool held() const { return held_; }

 private:
  Catalogue& catalogue_;
  std::string name_;
  bool held_ = false;
};

Catalogue::Catalogue(const std::filesystem::path& data_folder, int party, ModelLoader& loader,
                     int most_loaded)
    : store_(data_folder, party), loader_(loader), most_loaded_(most_loaded) {}

Verdict Catalogue::settle(JointCall& joint, const std::string& name, std::optional<int> lost) {
  // Several parties may call for this at once.
  const privacy::JointLock locked(settling_, joint.peers(), name, [&] { joint.check(); });
  const Claim claim(*this, name, std::try_to_lock);
  const Standing standing = claim.held() ? store_.standing(name) : Standing{.busy = true};
  Verdict verdict = tercet::settle(joint, standing, lost);
  const std::lock_guard lock(mutex_);
  store_.carry_out(name, verdict);
  if (verdict.apply) forget(name);
  return verdict;
}

/// An empty name stands for all.
void Catalogue::convene_if_unsettled(const std::string& name) const {
  if (!convene_) return;
  for (const std::string& each : store_.unsettled()) {
    if (name.empty() || each == name) convene_(each);
  }
}

std::set<std::string> Catalogue::names() const {
  std::set<std::string> all = store_.names();
  all.merge(store_.unsettled());
  return all;
}

v1::DescribeReply Catalogue::describe(const v1::DescribeRequest& request) {
  const bool all = request.name().empty();
  if (!all) check_model_name(request.name());
  convene_if_unsettled(request.name());
  v1::DescribeReply reply;
  for (const std::string& name : all ? store_.names() : std::set{request.name()}) {
    v1::ModelEntry entry;
    try {
      const std::shared_ptr<const ShareFile> file = store_.find(name);
      if (!file) continue;
      if (request.with_card()) entry.set_card(read_card_json(file->header(), file->parts()));
      *entry.mutable_header() = file->header();
      entry.set_stored_bytes(file->size());
    } catch (const Error& error) {
      store_.close(name);
      entry.mutable_header()->set_name(name);
      entry.set_problem(error.what());
    }
    *reply.add_models() = std::move(entry);
  }
  return reply;
}

bool Catalogue::unload_idle() {
  std::shared_ptr<Loaded> idle;  // Freed after the lock is.
  const std::lock_guard lock(mutex_);
  const auto found =
      std::find_if(loaded_.rbegin(), loaded_.rend(), [](const auto& each) { return each.use_count() == 1; });
  if (found == loaded_.rend()) return false;
  idle = *found;
  loaded_.remove(idle);
  return true;
}

std::shared_ptr<const SharedModel> Catalogue::load(const v1::ModelHeader& header, const PartSource& source,
                                                   Protocol protocol) {
  return loader_.load(header, source, protocol, [this] { return unload_idle(); });
}

void Catalogue::forget(const std::string& name) {
  loaded_.remove_if([&](const auto& each) { return each->name == name; });
  evicted_.remove_if([&](const Evicted& each) { return each.name == name || each.place.expired(); });
}

/// The place of a sharing and protocol among the loaded models. Any other sharing of that name loses its own.
std::shared_ptr<Catalogue::Loaded> Catalogue::make_newest(const v1::ModelHeader& header, Protocol protocol) {
  std::shared_ptr<Loaded> place;
  const auto gives_way = [&](const std::shared_ptr<Loaded>& each) {
    if (each->name != header.name()) return false;
    if (each->sharing != header.sharing()) return true;
    if (each->protocol == protocol) place = each;
    return each->protocol == protocol;
  };
  loaded_.remove_if(gives_way);
  evicted_.remove_if([&](const Evicted& each) {
    const std::shared_ptr<Loaded> held = each.place.lock();
    return !held || gives_way(held);
  });
  if (!place) {
    place = std::make_shared<Loaded>();
    place->name = header.name();
    place->sharing = header.sharing();
    place->protocol = protocol;
  }
  loaded_.push_front(place);
  if (loaded_.size() > most_loaded_) {
    evicted_.push_back({loaded_.back()->name, loaded_.back()});
    loaded_.pop_back();
  }
  return place;
}

std::shared_ptr<const SharedModel> Catalogue::get(const std::string& name, const std::string& sharing,
                                                  Protocol protocol) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const ShareFile> file = store_.find(name);
  if (!file) {
    fail(Reason::no_model, "it has no model \"", name, "\". Share it with `tercet model share`.");
  }
  if (file->header().sharing() != sharing) {
    fail(Reason::other_sharing, "it holds another sharing of model \"", name,
         "\" than the request names. Open the model again.");
  }
  require_shared_for(file->header(), protocol);
  const std::shared_ptr<Loaded> place = make_newest(file->header(), protocol);
  lock.unlock();

  const std::lock_guard loading(place->loading);
  try {
    if (!place->model) place->model = load(file->header(), file->parts(), protocol);
  } catch (const Error&) {
    store_.close(name);
    throw;
  }
  return {place, place->model.get()};  // It keeps its place alive.
}

std::shared_ptr<const SharedModel> Catalogue::find_loaded(const std::string& name,
                                                          const std::string& sharing) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Loaded> place;
  for (const auto& each : loaded_) {
    if (each->name == name && each->sharing == sharing && each->protocol == Protocol::masked) place = each;
  }
  lock.unlock();
  if (!place) return nullptr;
  const std::lock_guard loading(place->loading);
  return {place, place->model.get()};
}

void Catalogue::receive(const std::string& name,
                        const std::function<std::unique_ptr<ShareDraft>(Store&, const Load&)>& write) {
  const Claim claim(*this, name);
  store_.close(name);
  v1::ModelHeader loaded;
  std::shared_ptr<const SharedModel> model;
  // Loading as the parts arrive proves that the model is whole and fits the device, in the same pass.
  // Of several protocols any may go unused, so each is loaded by its first request.
  const std::unique_ptr<ShareDraft> draft =
      write(store_, [&](const v1::ModelHeader& header, const PartSource& source) {
        const std::vector<Protocol> protocols = read_protocols(header);
        if (protocols.size() > 1) return check_parts(header, source);
        model = load(header, source, protocols[0]);
        loaded = header;
      });
  if (!draft) return;
  const std::lock_guard lock(mutex_);
  store_.commit(*draft);
  forget(name);
  if (model) make_newest(loaded, read_protocols(loaded)[0])->model = std::move(model);
}

void Catalogue::rewrite(const std::string& name,
                        const std::function<std::unique_ptr<ShareDraft>(Store&)>& write) {
  receive(name, [&](Store& store, const Load& /*load*/) { return write(store); });
}

bool Catalogue::is_changing(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return claimed_.contains(name);
}

bool Catalogue::remove(const std::string& name, const std::function<void(Store&)>& check) {
  const Claim claim(*this, name);
  check(store_);
  const std::lock_guard lock(mutex_);
  forget(name);
  return store_.remove(name);
}

}  // namespace tercet
