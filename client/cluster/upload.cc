#include "client/cluster/upload.h"

#include <atomic>
#include <future>

#include "api/access.pb.h"
#include "api/wire.h"
#include "core/disk.h"
#include "models/tensors.h"
#include "protocols/public_weight.h"
#include "runtime/encode/share_weights.h"

namespace tercet {
namespace {

using Progress = std::function<void(std::uint64_t, std::uint64_t)>;

/// One component of a secret tensor is words, and two parties hold it. The rest are seeds.
constexpr std::uint64_t kSecretWordBytes = 2 * sizeof(Word);
constexpr std::uint64_t kPublicWordBytes = kParties * sizeof(Word);

std::uint64_t upload_size(const TensorInfo& tensor) {
  return tensor.digest.empty() ? kSecretWordBytes * tensor.rows * tensor.columns
                               : kPublicWordBytes * public_words(tensor.rows, tensor.columns, tensor.use);
}

void await_answer(int /*party*/, rpc::Call& call) {
  v1::Empty answer;
  call.expect(answer);
}

class Upload {
 public:
  /// Returns once all three parties have accepted the header.
  Upload(const Connections& connections, v1::ShareRequest request) : calls_(connections, kShareMethod) {
    request.set_session(random_id());
    calls_.each([&](int party, rpc::Call& call) {
      v1::ShareRequest own = request;
      own.mutable_header()->set_party(party);
      send(call, own);
      await_answer(party, call);
    });
  }

  /// Returns once all three parties have the model on their disks, with its tag.
  std::string transfer(const std::string& card, const Model& model, std::span<const Modulus> moduli,
                       const Progress& progress) {
    // A party that fails says why only in its answer, so the answers are awaited from the start.
    std::array<v1::ModelHeader, kParties> accepted;
    std::future<void> answers = std::async(std::launch::async, [&] {
      calls_.each([&](int party, rpc::Call& call) { call.expect(accepted.at(party)); });
    });
    try {
      v1::ModelPart part;
      part.set_card(card);
      send_to_all(part);
      send_tensors(model, moduli, progress);
      send_seals();
      part.mutable_end();
      send_to_all(part);
    } catch (...) {
      calls_.cancel();
      throw;
    }
    answers.get();
    if (std::ranges::count(accepted, accepted[0].tag(), &v1::ModelHeader::tag) != kParties)
      fail(ErrorKind::cheating, "the parties give the model different tags, so nothing was changed");
    return accepted[0].tag();
  }

  void commit() {
    v1::ModelPart part;
    part.mutable_commit();
    send_to_all(part);
    calls_.each([](int party, rpc::Call& call) {
      await_answer(party, call);
      call.finish();
    });
  }

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  void send(rpc::Call& call, const google::protobuf::MessageLite& part) {
    const rpc::Pieces pieces = rpc::encode(part);
    if (call.write(pieces)) bytes_ += rpc::total_size(pieces);
  }

  void send_to_all(const v1::ModelPart& part) {
    calls_.each([&](int /*party*/, rpc::Call& call) { send(call, part); });
  }

  void send_seals() {
    const std::array<Seal, kParties> seals =
        seal_as_owner({components_[0].finish(), components_[1].finish(), components_[2].finish()});
    calls_.each([&](int party, rpc::Call& call) {
      v1::ModelPart part;
      write_seal(seals.at(party), *part.mutable_seal());
      send(call, part);
    });
  }

  /// Each piece travels while the next is being split.
  void send_tensors(const Model& model, std::span<const Modulus> moduli, const Progress& progress) {
    std::uint64_t done = 0;
    std::uint64_t total = 0;
    for (const TensorInfo& tensor : list_tensors(model.card)) total += moduli.size() * upload_size(tensor);
    std::future<std::uint64_t> sending;
    const auto await_previous = [&] {
      if (sending.valid()) done += sending.get();
      if (progress) progress(done, total);
    };
    const auto start = [&](std::array<TensorShare, kParties> shares) {
      await_previous();
      for (int party = 0; party < kParties && !shares[0].clear; ++party)
        components_.at(party).add(shares.at(party).share[0]);
      sending = std::async(std::launch::async, [this, shares = std::move(shares)]() -> std::uint64_t {
        calls_.each([&](int party, rpc::Call& call) {
          write_tensor(shares.at(party), [&](const v1::ModelPart& part) { send(call, part); });
        });
        return shares[0].clear ? kPublicWordBytes * shares[0].clear->size() : 0;
      });
    };
    const auto send_words = [&](std::vector<std::uint64_t> words) {
      await_previous();
      sending = std::async(std::launch::async, [this, words = std::move(words)] {
        calls_.each([&](int party, rpc::Call& call) {
          // Party 2 gets no words, which leaves its thread free to hash them.
          if (party == 2) return components_[1].add_words(words);
          write_words(words, [&](const v1::ModelPart& part) { send(call, part); });
        });
        return kSecretWordBytes * words.size();
      });
    };
    for (const Modulus modulus : moduli) {
      if (modulus != moduli.front()) {
        v1::ModelPart part;
        part.set_next_scheme(scheme_name(modulus));
        send_to_all(part);
      }
      share_weights(model, {start, send_words}, modulus);
      await_previous();
    }
  }

  Calls calls_;
  std::array<ComponentDigest, kParties> components_;
  std::atomic<std::uint64_t> bytes_ = 0;
};

}  // namespace

std::uint64_t upload_model(Dialer& dialer, const std::string& name, const Model& model,
                           std::span<const Protocol> protocols, const Progress& progress,
                           const UploadOptions& options) {
  check_model_name(name);
  const std::string card = card_to_json(model.card);
  v1::ShareRequest request;
  request.set_replace(options.replace);
  if (options.tag != nullptr && *options.tag) request.set_tag(**options.tag);
  v1::ModelHeader& header = *request.mutable_header();
  header.set_name(name);
  write_protocols(protocols, header,
                  model.card.plan.has_public_weights() ? WeightKind::published : WeightKind::secret);
  header.set_architecture(model.card.architecture);
  header.set_card_digest(card_digest(card));

  const std::unique_ptr<Upload> upload = dialer.with_connections(
      [&](const Connections& connections) { return std::make_unique<Upload>(connections, request); });
  const std::string tag = upload->transfer(card, model, moduli_of(header), progress);
  if (options.tag != nullptr) *options.tag = tag;
  if (options.before_commit) options.before_commit();
  const auto& lock_folder = dialer.config().lock_folder;
  const Descriptor lock = lock_folder ? lock_path(*lock_folder) : Descriptor();
  upload->commit();
  return upload->bytes();
}

}  // namespace tercet
