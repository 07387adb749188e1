#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "api/methods.h"
#include "api/party.pb.h"
#include "api/seal.h"
#include "protocols/protocol.h"
#include "runtime/encode/shared_model.h"

namespace tercet {

inline constexpr const char* kMaskedProtocol = "masked";

/// The protocol that a request names. Throws `refused` for one that this release does not run.
Protocol parse_wire_protocol(std::string_view name);

/// Ends whatever the parties compare or store and that depends on the protocol. It is empty for masked, as it
/// was in the releases that had no other.
std::string protocol_suffix(Protocol protocol);

/// In a header, for weights that every party has as they are. One copy serves every protocol.
inline constexpr const char* kPublicScheme = "public";

/// The moduli that a model's tensors come under, in the order of their parts. Public ones count as the
/// ring's.
std::vector<Modulus> moduli_of(const v1::ModelHeader& header);

/// Sets a header's protocols and scheme.
void write_protocols(std::span<const Protocol> protocols, v1::ModelHeader& header,
                     WeightKind kind = WeightKind::secret);

/// Throws bad_input if a protocol is unknown, or the header's scheme is not what they need.
std::vector<Protocol> read_protocols(const v1::ModelHeader& header);

/// What the three parties' headers of one sharing have alike, as a header's bytes.
std::string common_part(v1::ModelHeader header);

/// 128 random bits in hexadecimal: the id of a session or of a sharing.
std::string random_id();

/// Throws bad_input unless `id` could have come from random_id().
void check_id(std::string_view id);

/// Throws bad_input unless a `thing`, which is "model" or "collection", may have this name.
void check_name(std::string_view name, std::string_view thing);

inline void check_model_name(std::string_view name) {
  check_name(name, "model");
}

std::string card_digest(std::string_view card_json);

/// The three parties' RunRequests or DecodeRequests under a new session id, still without task or input.
template <class Request>
std::array<Request, kParties> requests_for(const std::string& model, const std::string& sharing,
                                           Protocol protocol = Protocol::masked) {
  Request request;
  request.set_protocol(std::string(protocol_name(protocol)));
  request.set_session(random_id());
  request.set_model(model);
  request.set_sharing(sharing);
  return {request, request, request};
}

/// What a party has sent the other two, into any reply that says so.
void write_traffic(const Traffic& traffic, auto& reply) {
  reply.set_bytes(traffic.bytes);
  reply.set_online_bytes(traffic.online_bytes);
  reply.set_rounds(traffic.rounds);
}

/// Empty for a component of words. read_seed() throws bad_input for the wrong size.
std::string seed_bytes(const Component& component);
std::optional<Key> read_seed(const std::string& bytes);

void write_input(const BatchShare& batch, v1::RunRequest& request);

/// Throws bad_input if the share does not fit the request's shape.
BatchShare read_input(const v1::RunRequest& request);

void write_prompt(const PromptShare& prompt, v1::DecodeRequest& request);

/// Leaves the shape, and whether the share fits it, unchecked.
PromptShare read_prompt(const v1::DecodeRequest& request);

/// Packs `count` of a share's outputs, from `first` on, to their width: from each of its `copies` in turn.
void write_values(const ResultShare& share, std::size_t first, std::size_t count, v1::DecodeReply& reply,
                  std::size_t copies = 1);

/// Throws `cheating` if the reply is malformed.
ResultShare read_values(const v1::DecodeReply& reply);

/// The bytes of an input's seeds and words, which is what counts as traffic.
std::uint64_t input_bytes(const google::protobuf::RepeatedPtrField<v1::Component>& input);

/// The whole words that these bytes hold.
std::vector<std::uint64_t> to_words(std::span<const std::byte> bytes);

/// The parts of a model go to, and come from, the network or a file.
using PartSink = std::function<void(const v1::ModelPart&)>;
using PartSource = std::function<void(v1::ModelPart&)>;

void write_tensor(const TensorShare& tensor, const PartSink& sink);

/// Goes on with the last tensor, if that was written with words still to come.
void write_words(std::span<const std::uint64_t> words, const PartSink& sink);

/// Reads the part after `header`. Throws bad_input unless it is the card that the header describes.
std::string read_card_json(const v1::ModelHeader& header, const PartSource& source);

/// Reads the parts after the card, and checks them against `expected` before it allocates. A public tensor
/// must have its digest.
class TensorReader {
 public:
  TensorReader(std::vector<TensorInfo> expected, PartSource source);

  /// Nothing once the end, or `next_scheme`, has been read. Throws bad_input.
  std::optional<TensorShare> next();

  /// Once next() has given nothing: the scheme that follows, or empty at the end.
  [[nodiscard]] const std::string& next_scheme() const { return part_.next_scheme(); }

  /// At the end: the model's seal, if it has one.
  [[nodiscard]] const std::optional<Seal>& seal() const { return seal_; }

 private:
  std::vector<std::uint64_t> read_words(std::size_t count, const std::string& tensor);
  void read_words(std::span<std::byte> words, const std::string& tensor);

  std::vector<TensorInfo> expected_;
  PartSource source_;
  v1::ModelPart part_;
  std::size_t next_ = 0;
  std::optional<Seal> seal_;
};

}  // namespace tercet
