// A party's share files, with the model parts that an upload has too, and the shares of the sharing library.

#include "party/store/share_file.h"

#include <fcntl.h>

#include "core/cpu_device.h"
#include "core/error.h"
#include "core/files.h"
#include "core/portable.h"
#include "fuzz/cards.h"
#include "fuzz/files.h"
#include "party/store/model_loader.h"
#include "tercet/sharing.h"

namespace tercet::fuzz {
namespace {

constexpr std::uint64_t kMostModelBytes = 64 << 10;

template <class Bytes>
std::string text_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(std::data(bytes)), std::span(bytes).size_bytes()};
}

bool is_small(const ModelCard& card) {
  std::uint64_t words = 0;
  for (const TensorInfo& tensor : list_tensors(card)) words += tensor.rows * tensor.columns;
  return words * sizeof words <= kMostModelBytes;
}

/// What the card calls for, with a seed and then words in each tensor.
void write_tensors(const ModelCard& card, const PartSink& sink) {
  if (!is_small(card)) return;
  for (const TensorInfo& tensor : list_tensors(card)) {
    const Component words = {.words = std::vector<std::uint64_t>(tensor.rows * tensor.columns)};
    write_tensor({tensor.name, tensor.rows, tensor.columns, {Component{Key(Digest{})}, words}}, sink);
  }
}

/// A file whose checksums hold, which no fuzzer would find. "start" is its first bytes, "header" a
/// ModelHeader that gets the digest of the next "card", "part" any ModelPart, and "tensors" all that the last
/// card calls for.
std::string assemble(const Input& input) {
  std::string file;
  Digest digest{};
  const auto add_record = [&](const std::string& part) {
    digest = Sha256().add(digest).add(part).finish();
    file += text_of(std::array{static_cast<std::uint32_t>(part.size())}) + part + text_of(digest);
  };
  const PartSink sink = [&](const v1::ModelPart& part) { add_record(part.SerializeAsString()); };
  v1::ModelPart header;
  v1::ModelPart card;
  for (const auto& [name, content] : input) {
    if (name == "start") file += content;
    if (name == "part") add_record(content);
    if (name == "header" && !header.mutable_header()->ParseFromString(content)) break;
    if (name == "tensors") write_tensors(card_from_json(card.card()), sink);
    if (name != "card") continue;
    header.mutable_header()->set_card_digest(card_digest(content));
    card.set_card(content);
    sink(header);
    sink(card);
  }
  return file;
}

void load(const ShareFile& file) {
  static const std::unique_ptr<Device> device = make_cpu_device();
  check_parts(file.header(), file.parts());
  if (!is_small(card_from_json(read_card_json(file.header(), file.parts())))) return;
  ModelLoader loader(0, *device, LinkKind::lan);
  for (const Protocol protocol : read_protocols(file.header()))
    (void)loader.load(file.header(), file.parts(), protocol, [] { return false; });
}

void read_share_file(const std::string& content) {
  static const test::TemporaryFolder folder;
  const std::filesystem::path path = folder.write("model.shares", content);
  try {
    load(ShareFile(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path));
  } catch (const Error& error) {
    // To a client, damage to a party's disk is an internal fault. It must name the file.
    if (std::string_view(error.what()).starts_with(path.string())) fail(ErrorKind::bad_input, error.what());
    throw;
  }
}

/// `content` lacks the checksum.
void read_library_share(const std::string& content) {
  static const sharing::Backend backend;
  const std::string whole = content + text_of(Sha256().add(content).finish());
  const sharing::Share share = backend.parse(std::as_bytes(std::span(whole)));
  ensure(text_of(share.expose_bytes()) == whole, "a share changed in being read");
}

void run(const Input& input) {
  if (input.size() == 1 && input[0].name == "library") return read_library_share(input[0].content);
  read_share_file(assemble(input));
}

Part part_with(const std::function<void(v1::ModelPart&)>& fill) {
  v1::ModelPart part;
  fill(part);
  return {"part", part.SerializeAsString()};
}

Part seal() {
  return part_with([](v1::ModelPart& part) {
    for (int i = 0; i < 2; ++i) part.mutable_seal()->add_salts(std::string(sizeof(Digest), 's'));
    for (int i = 0; i < 3; ++i) part.mutable_seal()->add_commitments(std::string(sizeof(Digest), 'c'));
  });
}

Input model(const ModelCard& card, std::uint32_t version, const std::vector<Protocol>& protocols,
            const Input& tensors = {{"tensors"}}) {
  v1::ModelHeader header;
  header.set_name("m");
  write_protocols(protocols, header);
  Input input = {{"start", "TERCETSH" + text_of(std::array{version})},
                 {"header", header.SerializeAsString()},
                 {"card", card_to_json(card)}};
  input.insert(input.end(), tensors.begin(), tensors.end());
  if (moduli_of(header).size() > 1) {
    input.push_back(part_with([](v1::ModelPart& part) { part.set_next_scheme(kMersenneScheme); }));
    input.push_back({"tensors"});
  }
  if (version >= 3) input.push_back(seal());
  input.push_back(part_with([](v1::ModelPart& part) { part.mutable_end(); }));
  return input;
}

Input library_share(const sharing::Share& share) {
  const std::string whole = text_of(share.expose_bytes());
  return {{"library", whole.substr(0, whole.size() - sizeof(Digest))}};
}

std::vector<Input> seeds() {
  using enum Protocol;
  Input tensors;
  write_tensors(small_decoder(), [&](const v1::ModelPart& part) {
    tensors.push_back({"part", part.SerializeAsString()});
  });
  const sharing::Backend backend;
  const sharing::Layout shamir = {sharing::Scheme::shamir, sharing::Domain::field61};
  return {model(small_encoder(), 1, {masked}),
          model(small_encoder(), 2, {aby3, bgw}),
          model(small_decoder(), 3, {masked, bgw}),
          model(small_decoder(), 3, {masked}, tensors),
          {{"start", read_file(sample("stored/version-1-gguf-party2.shares"))}},
          library_share(backend.split({1, 2})[0]),
          library_share(sharing::reshare(backend.split({3}, shamir)[0], shamir)[1])};
}

}  // namespace

const Target share_file = {run, seeds};

}  // namespace tercet::fuzz
