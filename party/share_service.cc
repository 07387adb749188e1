#include "party/share_service.h"

#include <algorithm>

#include "party/access/disk_share.h"
#include "party/collection/agreement.h"
#include "party/serve/bounded_request.h"
#include "party/store/same_model.h"
#include "party/store/seal_check.h"

namespace tercet {
namespace {

/// Nothing if it is damaged.
std::optional<ModelCard> card_in(const ShareFile& file) try {
  return card_from_json(read_card_json(file.header(), file.parts()));
} catch (const Error&) {
  return std::nullopt;
}

void acknowledge(rpc::ServerCall& call) {
  call.write({});
}

}  // namespace

/// One party's side of a Share call, until the model is staged.
class ShareService::Upload {
 public:
  Upload(const ShareService& service, rpc::ServerCall& call, const v1::ShareRequest& request, Store& store,
         UploadRoom& room)
      : service_(service),
        context_(service.context_),
        call_(call),
        store_(store),
        room_(room),
        header_(request.header()),
        may_replace_(request.replace()),
        given_tag_(request.has_tag() ? std::optional(request.tag()) : std::nullopt) {}

  std::unique_ptr<ShareDraft> stage(JointCall& joint, const Catalogue::Load& load) {
    check_protocols();
    header_.clear_sharing();
    header_.clear_origin();
    header_.set_tag(given_tag_.value_or(""));
    if (!header_.tag().empty()) check_id(header_.tag());
    joint.confirm(concat("share ", given_tag_.has_value(), ' ', common_part(header_)));
    header_.set_sharing(collection::draw_id(joint));
    // The header is written first, so it has the likelier identity until the test has been made.
    const std::shared_ptr<const ShareFile> seen = find_readable(store_, name());
    header_ = continuing(seen ? &seen->header() : nullptr);
    draft_ = store_.begin(header_);
    acknowledge(call_);
    load(header_, [&](v1::ModelPart& part) { receive(part, seen.get()); });

    // Under --local, another command may have shared it meanwhile.
    const std::shared_ptr<const ShareFile> old = find_readable(store_, name());
    require_name(context_, call_, name(), "replace");
    seal_check_.finish(joint, name());
    check_schemes(joint, draft_->read());
    const Comparison found =
        compare_models(joint, old.get(), draft_->read(),
                       {.may_grow = may_grow(old.get()), .is_trial = context_.access.is_trial()});
    if (found.same) {
      keep_identity(old.get(), model_identity(*found.same));
    } else if (found.needs_recovery && !may_replace_) {
      fail(ErrorKind::refused, "a party has lost its share of model \"", name(),
           "\", and under aby3 the other two are not trusted to say that these are the same weights. Refill "
           "it "
           "with `tercet cluster recover`, or give --replace to make this a new model.");
    } else {
      // One that two parties have lost is of no use to its collections.
      allow_replacing(found.is_held ? old.get() : nullptr);
    }
    set_header(continuing(found.same ? &*found.same : nullptr));
    joint.confirm("accepted " + common_part(header_));
    const bool is_first = !is_name_used(context_, name());
    claim_name(context_, call_, name(), "replace",
               [&](v1::AccessEntry& entry) { entry.set_provisional(is_first); });
    draft_->stage();
    return std::move(draft_);
  }

  [[nodiscard]] const std::string& tag() const { return header_.tag(); }

 private:
  [[nodiscard]] const std::string& name() const { return header_.name(); }

  /// The header of this upload if it has the weights of `same`, or new ones if that is null.
  [[nodiscard]] v1::ModelHeader continuing(const v1::ModelHeader* same) const {
    v1::ModelHeader header = header_;
    header.set_origin(same != nullptr ? model_identity(*same) : "");
    header.set_tag(given_tag_.value_or(same != nullptr ? same->tag() : header.sharing()));
    return header;
  }

  [[nodiscard]] bool may_grow(const ShareFile* old) const {
    return old != nullptr &&
           context_.access.find(Thing::model(name())).narrowed() != model_identity(old->header());
  }

  void check_protocols() const {
    const Protocol weakest = context_.policies.operators_weakest();
    if (!std::ranges::all_of(read_protocols(header_),
                             [&](Protocol each) { return is_weaker(each, weakest); }))
      return;
    fail(ErrorKind::refused, "its operator's policy allows no protocol weaker than ", protocol_name(weakest),
         ", so nobody could run these shares. Share the model with option `protocol` ",
         protocol_name(weakest), ".");
  }

  /// A card that differs is enough to refuse, which spares the owner the upload.
  void receive(v1::ModelPart& part, const ShareFile* old) {
    call_.expect(part);
    if (!std::exchange(is_sealed_, part.has_seal()) && part.has_end())
      fail(ErrorKind::bad_input, "the upload ends without its seal");
    room_.take(part.ByteSizeLong());
    draft_->append(part);
    seal_check_.add(part);
    if (old == nullptr || !part.has_card() || card_digest(part.card()) == old->header().card_digest()) return;
    const std::optional<ModelCard> card = card_in(*old);
    if (card && !is_same_card(*card, card_from_json(part.card()), may_grow(old))) allow_replacing(old);
  }

  void allow_replacing(const ShareFile* old) const {
    service_.require_unused(old, "replaced");
    if (may_replace_ || !store_.names().contains(name())) return;
    if (old != nullptr && (old->header().scheme() == kPublicScheme) != (header_.scheme() == kPublicScheme)) {
      const bool was_public = old->header().scheme() == kPublicScheme;
      fail(ErrorKind::bad_input, "model \"", name(), "\" has ", was_public ? "public" : "secret",
           " weights. To keep them so, ", was_public ? "give" : "leave out",
           " option `public_weights`. To change that, give option `replace`.");
    }
    fail(ErrorKind::bad_input, "there is a model \"", name(),
         "\" already, and this one differs from it in its weights or its card, or brings back a task that it "
         "has dropped. Choose another "
         "option `name`, or give option `replace`.");
  }

  /// The same weights may come with other tasks and protocols, but not without those that a collection needs.
  void keep_identity(const ShareFile* old, const std::string& identity) const {
    if (old == nullptr || model_identity(old->header()) != identity) return;
    const ShareFile fresh = draft_->read();
    const ModelCard card = card_from_json(read_card_json(header_, fresh.parts()));
    for (const collection::Settings& user : users_of(context_, service_.collections_, old->header())) {
      try {
        require_shared_for(header_, user.protocol);
        check_layout(card, user.layout);
      } catch (const Error&) {
        fail(ErrorKind::refused, user.title(), " uses model \"", name(),
             "\", and needs a task or a protocol that would be lost. Leave out option `tasks` and option "
             "`protocol`.");
      }
    }
    if (!has_more_tensors(card_in(*old).value_or(card), card)) return;
    context_.access.update(Thing::model(name()),
                           [&](v1::AccessEntry& entry) { entry.set_narrowed(identity); });
  }

  /// Each record's checksum covers the header, so another header takes a copy.
  void set_header(const v1::ModelHeader& header) {
    if (common_part(header) == common_part(header_)) return;
    header_ = header;
    const ShareFile written = draft_->read();
    draft_.reset();
    draft_ = store_.begin(header_);
    const PartSource parts = written.parts();
    for (v1::ModelPart part; !part.has_end(); draft_->append(part)) parts(part);
  }

  const ShareService& service_;
  const PartyContext& context_;
  rpc::ServerCall& call_;
  Store& store_;
  UploadRoom& room_;
  v1::ModelHeader header_;
  const bool may_replace_;
  bool is_sealed_ = false;  ///< Whether the last part was the seal.
  SealCheck seal_check_;
  const std::optional<std::string> given_tag_;
  std::unique_ptr<ShareDraft> draft_;
};

ShareService::ShareService(const PartyContext& context, collection::Store& collections)
    : context_(context), collections_(collections) {
  pin_stored_collections(context, collections);
}

std::vector<MethodHandler> ShareService::methods() {
  return {{&kShareMethod, std::bind_front(&ShareService::share, this)},
          {&kRemoveMethod, std::bind_front(&ShareService::remove, this)}};
}

void ShareService::require_unused(const ShareFile* model, const char* fate) const {
  if (model == nullptr) return;
  const std::vector<collection::Settings> users = users_of(context_, collections_, model->header());
  if (users.empty()) return;
  fail(ErrorKind::refused, users[0].title(), " uses model \"", model->header().name(),
       "\", so that cannot be ", fate,
       ". Delete the collection first, or share a new model under another name.");
}

void ShareService::share(rpc::ServerCall& call) {
  const CallTimer timer;
  const auto request = read_request<v1::ShareRequest>(call);
  const v1::ModelHeader& header = request.header();
  // This comes before any comparison, which would tell a stranger whether it has guessed the weights.
  require_name(context_, call, header.name(), "replace");
  UploadRoom room(context_, call, header.name(), collections_.file().parent_path(), uploads_);
  context_.catalogue.receive(header.name(), [&](Store& store, const Catalogue::Load& load) {
    Upload upload(*this, call, request, store, room);
    std::unique_ptr<ShareDraft> draft;
    // An identity must hold against a party that cheats, whatever protocol the model is for.
    context_.serve_jointly(
        call, std::string(protocol_name(Protocol::aby3)), request.session(),
        [&](JointCall& joint) { draft = upload.stage(joint, load); }, Admission::Queue::upkeep);
    v1::ModelHeader accepted;
    accepted.set_tag(upload.tag());
    call.write(rpc::encode(accepted));
    v1::ModelPart part;
    call.expect(part);
    if (!part.has_commit()) fail(ErrorKind::bad_input, "the upload went on past the end of the model");
    return draft;
  });
  if (const Thing thing = Thing::model(header.name()); context_.access.find(thing).provisional())
    context_.access.update(thing, &v1::AccessEntry::clear_provisional);
  acknowledge(call);
  context_.log_deed(call, "shared model ", header.name(),
                    header.protocols().empty() ? "" : " for " + protocol_names(read_protocols(header)),
                    timer.text());
}

void ShareService::remove(rpc::ServerCall& call) {
  const auto request = read_request<v1::RemoveRequest>(call);
  require_name(context_, call, request.name(), "remove");
  v1::RemoveReply reply;
  reply.set_existed(context_.catalogue.remove(request.name(), [&](Store& store) {
    // Someone may have taken the name while this call waited for it.
    require_name(context_, call, request.name(), "remove");
    require_unused(find_readable(store, request.name()).get(), "removed");
  }));
  release_name(context_, call, request.name());
  if (reply.existed()) context_.log_deed(call, "removed model ", request.name());
  call.write(rpc::encode(reply));
}

}  // namespace tercet
