// What an empty party hears from the survivors while it is rebuilt, and its operator's consent.

#include <deque>

#include "api/privacy_wire.h"
#include "api/trust/consent.h"
#include "api/wire.h"
#include "core/cpu_device.h"
#include "fuzz/cards.h"
#include "fuzz/files.h"
#include "party/upkeep/accounts.h"
#include "party/upkeep/collections.h"
#include "party/upkeep/models.h"

namespace tercet::fuzz {
namespace {

constexpr int kLost = 0;
constexpr const char* kName = "notes";

/// Parties 1 and 2. A part "1", "2" or "both" is the next thing that they say. At a part "echo", and past the
/// last part, they repeat what they were last told, which passes every comparison of digests.
class Survivors : public SessionChannel {
 public:
  explicit Survivors(const Input& input) {
    for (const Part& part : input) {
      for (const int party : {1, 2}) {
        if (part.name == concat(party) || part.name == "both")
          peers_.at(party).script.emplace_back(part.content);
        if (part.name == "echo") peers_.at(party).script.emplace_back();
      }
    }
  }

  void send(int to, SharedBytes message, std::uint32_t /*round*/) override {
    Peer& peer = peers_.at(to);
    if (std::exchange(peer.has_spoken, false)) peer.told.clear();
    peer.told.emplace_back(reinterpret_cast<const char*>(message.data.get()), message.size);
  }

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    Peer& peer = peers_.at(from);
    if (peer.saying.empty()) peer.speak(message.size() == sizeof(std::uint64_t));
    if (peer.saying.empty() || peer.saying.front().size() != message.size())
      fail(ErrorKind::cheating, "a message has the wrong size");
    peer.saying.front().copy(reinterpret_cast<char*>(message.data()), message.size());
    peer.saying.pop_front();
    return 0;
  }

  void throttle(int /*to*/) override {}
  void check() override {}
  void finish() override {}
  Error abort(const std::exception& error) override { return {ErrorKind::internal, error.what()}; }

 private:
  struct Peer {
    void speak(bool with_size) {
      has_spoken = true;
      if (script.empty()) script.emplace_back();
      if (const std::optional<std::string>& text = script.front()) {
        const std::uint64_t size = text->size();
        if (with_size) saying.emplace_back(reinterpret_cast<const char*>(&size), sizeof size);
        if (size != 0) saying.push_back(*text);
      } else {
        saying = std::exchange(told, {});
      }
      script.pop_front();
    }

    std::deque<std::optional<std::string>> script;
    std::deque<std::string> told;
    std::deque<std::string> saying;
    bool has_spoken = false;
  };

  std::array<Peer, kParties> peers_;
};

rpc::Endpoint seat() {
  return {.party = kLost, .trust = "pinned"};
}

/// The first part names the step.
void run(const Input& input) {
  if (input.empty()) return;
  const std::string& step = input[0].name;
  const test::TemporaryFolder folder;
  Survivors survivors(input);
  JointCall joint(kLost, survivors, "session", Protocol::aby3);
  v1::UpkeepReply reply;
  const upkeep::Recovery side = {{joint, reply, [](const std::string& /*notice*/) {}, true}, kLost};
  if (step == "consent") {
    folder.write("consent", input[0].content);
    upkeep::require_consent(folder.path(), seat());
  } else if (step == "policies") {
    Policies policies(folder.path(), Protocol::masked);
    upkeep::recover_policies(side, policies);
  } else if (step == "model") {
    static const std::unique_ptr<Device> device = make_cpu_device();
    ModelLoader loader(kLost, *device, LinkKind::lan);
    Catalogue catalogue(folder.path(), kLost, loader, 1);
    upkeep::recover_model(side, catalogue, kName);
  } else if (step == "collection") {
    collection::Store store(folder.path(), kLost);
    upkeep::recover_collection(side, store, kName);
  }
}

Part both(const google::protobuf::MessageLite& message) {
  return {"both", message.SerializeAsString()};
}

Input policies() {
  v1::Names names;
  names.add_names(kName);
  v1::PolicyReply policy;
  *policy.mutable_policy()->mutable_floor() = to_message(privacy::Promise{1, 1e-5});
  *policy.mutable_policy()->mutable_budget() = to_message(privacy::Promise{3, 1e-5});
  policy.set_weakest_protocol("aby3");
  return {{"policies"}, both(names), {"echo"}, both(policy)};
}

Input model() {
  const std::string card = card_to_json(small_decoder());
  v1::ModelHeader header;
  header.set_name(kName);
  header.set_sharing(std::string(32, '5'));
  header.set_card_digest(card_digest(card));
  write_protocols(std::array{Protocol::masked}, header);
  v1::Standing standing;
  standing.set_current("sharing");
  Input input = {{"model"}, both(standing), {"echo"}, both(header), {"echo"}, {"2", card}};
  for (const TensorInfo& tensor : list_tensors(small_decoder())) {
    input.insert(input.end(),
                 {{"2", std::string(Key::kBytes, 'k')},
                  {"1"},
                  {"1", std::string(sizeof(std::uint64_t) * tensor.rows * tensor.columns, 'w')}});
  }
  input.push_back(both(v1::SealPart()));
  return input;
}

Input collection_with_a_record() {
  const collection::Settings settings = {
      .name = kName, .id = "id", .model = "m", .budget = {3, 1e-5}, .layout = {.tokens = 8, .labels = true}};
  v1::CollectionEntry entry;
  write_settings(settings, entry);
  const collection::HeldRecord held = {{"zo\u00eb", "subject", "ada", "tag"}, {{{1, 2}, {1, 2}}}};
  const ShareDigests digests = held.digests(settings);
  const Seal seal = seal_as_owner({digests[0], digests[1], Digest{}})[kLost];
  const auto part_from = [&](const char* party, std::size_t side) {
    v1::RecordPart part;
    part.set_id(held.record.id);
    part.set_subject(held.record.subject);
    part.set_contributor(held.record.contributor);
    part.set_tag(held.record.tag);
    part.set_component(held.components.at(side).data(), std::span(held.components.at(side)).size_bytes());
    part.mutable_seal()->set_salt(seal.salts.at(side).data(), sizeof(Digest));
    part.mutable_seal()->set_commitments(seal.commitments.data(), sizeof seal.commitments);
    return Part{party, part.SerializeAsString()};
  };
  const Digest mark = held.record.mark();
  const Part marks = {"both", {reinterpret_cast<const char*>(mark.data()), mark.size()}};
  const Part echo = {"echo"};
  const Part nothing = {"both"};
  Input input = {{"collection"}, echo, echo, both(entry), echo, nothing};
  input.insert(input.end(), {nothing, echo});                 // Neither has set a damaged file aside.
  input.insert(input.end(), {nothing, echo, nothing, echo});  // It has no keys for ids.
  input.insert(input.end(), {nothing, echo, marks, echo, part_from("2", 0), part_from("1", 1)});
  return input;
}

std::vector<Input> seeds() {
  const std::string consent =
      concat("tercet-consent-1 0 ", to_hex(Sha256().add(seat().trust).finish()), " 99999999999\n");
  return {{{"consent", consent}}, policies(), model(), collection_with_a_record()};
}

}  // namespace

const Target recovery = {run, seeds};

}  // namespace tercet::fuzz
