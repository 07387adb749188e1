#include "api/wire.h"

#include <algorithm>
#include <bit>

#include "core/digest.h"
#include "core/error.h"
#include "protocols/public_weight.h"
#include "sharing/packed_bits.h"

namespace tercet {
namespace {

static_assert(std::endian::native == std::endian::little, "words are sent and stored as they lie in memory");

constexpr std::size_t kIdBytes = 16;
constexpr std::size_t kLongestName = 200;
constexpr std::size_t kPartBytes = 1 << 20;

using Input = google::protobuf::RepeatedPtrField<v1::Component>;

void write_share(const ReplicatedShare& share, Input& input) {
  for (const Component& component : share) {
    v1::Component& written = *input.Add();
    written.set_seed(seed_bytes(component));
    written.mutable_words()->Add(component.words.begin(), component.words.end());
  }
}

ReplicatedShare read_share(const Input& input) {
  if (input.size() != 2) fail(ErrorKind::bad_input, "an input share must have two components");
  const auto read = [](const v1::Component& given) {
    return Component{read_seed(given.seed()), {given.words().begin(), given.words().end()}};
  };
  return {read(input[0]), read(input[1])};
}

std::vector<Modulus> moduli_for(std::span<const Protocol> protocols) {
  std::vector<Modulus> moduli;
  for (const Modulus modulus : {Modulus::ring, Modulus::mersenne}) {
    if (std::ranges::count(protocols, modulus, weight_modulus) > 0) moduli.push_back(modulus);
  }
  return moduli;
}

std::string schemes_for(std::span<const Protocol> protocols) {
  std::string names;
  for (const Modulus modulus : moduli_for(protocols))
    names += concat(names.empty() ? "" : ",", scheme_name(modulus));
  return names;
}

/// A tensor's `size` is only what a card claims, so its memory grows sixteenfold as its words arrive.
std::size_t next_size(std::size_t filled, std::size_t size) {
  while (size / 16 > std::max(filled, kPartBytes / sizeof(Word))) size /= 16;
  return size;
}

[[noreturn]] void wrong_number_of_words(const std::string& tensor) {
  fail(ErrorKind::bad_input, "tensor ", tensor, " has the wrong number of words");
}

}  // namespace

std::string seed_bytes(const Component& component) {
  if (!component.seed) return {};
  return {reinterpret_cast<const char*>(component.seed->expose_secret().data()), Key::kBytes};
}

std::optional<Key> read_seed(const std::string& bytes) {
  if (bytes.empty()) return std::nullopt;
  if (bytes.size() != Key::kBytes) fail(ErrorKind::bad_input, "a share's seed must have 32 bytes");
  return Key(std::as_bytes(std::span(bytes)).first<Key::kBytes>());
}

Protocol parse_wire_protocol(std::string_view name) try {
  return parse_protocol(name);
} catch (const Error&) {
  fail(ErrorKind::refused, "it does not run the protocol asked for (it runs: ", protocol_names(kProtocols),
       ")");
}

std::string protocol_suffix(Protocol protocol) {
  return protocol == Protocol::masked ? "" : concat(" under ", protocol_name(protocol));
}

std::vector<Modulus> moduli_of(const v1::ModelHeader& header) {
  return header.scheme() == kPublicScheme ? std::vector{Modulus::ring} : moduli_for(read_protocols(header));
}

void write_protocols(std::span<const Protocol> protocols, v1::ModelHeader& header, WeightKind kind) {
  header.set_scheme(kind == WeightKind::published ? kPublicScheme : schemes_for(protocols));
  header.clear_protocols();
  for (const Protocol each : kProtocols) {
    if (std::ranges::count(protocols, each) > 0) header.add_protocols(std::string(protocol_name(each)));
  }
  if (header.protocols_size() == 1 && header.protocols(0) == kMaskedProtocol) header.clear_protocols();
}

std::vector<Protocol> read_protocols(const v1::ModelHeader& header) {
  std::vector<Protocol> protocols;
  for (const std::string& name : header.protocols()) protocols.push_back(parse_protocol(name));
  if (protocols.empty()) protocols = {Protocol::masked};
  if (header.scheme() != kPublicScheme && header.scheme() != schemes_for(protocols)) {
    fail(ErrorKind::bad_input, "for ", protocol_names(protocols),
         ", a party stores only shares of the scheme ", schemes_for(protocols));
  }
  return protocols;
}

std::string common_part(v1::ModelHeader header) {
  header.clear_party();
  return header.SerializeAsString();
}

std::string random_id() {
  std::array<std::byte, kIdBytes> id{};
  random_bytes(id);
  return to_hex(id);
}

void check_id(std::string_view id) {
  if (id.size() != 2 * kIdBytes || id.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    fail(ErrorKind::bad_input, "the id of a session or a sharing must be 32 hexadecimal digits");
  }
}

void check_name(std::string_view name, std::string_view thing) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '.' || c == '/';
  };
  const std::string framed = concat('/', name, '/');
  if (name.size() > kLongestName || !std::all_of(name.begin(), name.end(), allowed) ||
      framed.find("//") != std::string::npos || framed.find("/.") != std::string::npos) {
    std::string shown(name.substr(0, kLongestName));
    std::replace_if(
        shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, '?');
    fail(ErrorKind::bad_input, '"', shown, "\" cannot name a ", thing, ". Use up to ", kLongestName,
         " letters, digits, '-', '_' and '.', in parts that '/' may join and that do not start with '.'.");
  }
}

std::string card_digest(std::string_view card_json) {
  return to_hex(Sha256().add(card_json).finish());
}

void write_input(const BatchShare& batch, v1::RunRequest& request) {
  request.set_records(batch.records);
  request.set_tokens(batch.tokens);
  request.set_pooled_from(batch.pooled_from);
  write_share(batch.share, *request.mutable_input());
}

BatchShare read_input(const v1::RunRequest& request) {
  BatchShare batch = {request.records(), request.tokens(), read_share(request.input()),
                      request.pooled_from()};
  for (const Component& component : batch.share) {
    if (component.words.size() != (component.seed ? 0 : batch.words())) {
      fail(ErrorKind::bad_input, "the input share does not fit ", batch.records, " records of ", batch.tokens,
           " tokens");
    }
  }
  return batch;
}

void write_prompt(const PromptShare& prompt, v1::DecodeRequest& request) {
  request.set_task(std::string(task_name(prompt.shape.task)));
  request.set_prompt_tokens(prompt.shape.prompt_tokens);
  request.set_new_tokens(prompt.shape.new_tokens);
  request.set_temperature(prompt.shape.sampling.temperature);
  request.set_top_k(prompt.shape.sampling.top_k);
  write_share(prompt.share, *request.mutable_input());
}

PromptShare read_prompt(const v1::DecodeRequest& request) {
  return {{.task = parse_task(request.task()),
           .prompt_tokens = request.prompt_tokens(),
           .new_tokens = request.new_tokens(),
           .sampling = {request.temperature(), request.top_k()}},
          read_share(request.input())};
}

void write_values(const ResultShare& share, std::size_t first, std::size_t count, v1::DecodeReply& reply,
                  std::size_t copies) {
  const std::size_t outputs = share.words.size() / copies;
  const std::size_t fields = count * copies;
  std::vector<Word> packed(divide_up(fields * share.bits, 64));
  for (std::size_t copy = 0; copy < copies; ++copy) {
    for (std::size_t i = 0; i < count; ++i) {
      write_field(packed.data(), (copy * count + i) * share.bits, share.bits,
                  share.words.at(copy * outputs + first + i));
    }
  }
  reply.set_bits(share.bits);
  reply.set_fraction(share.fraction);
  reply.set_count(fields);
  reply.set_values(packed.data(), divide_up(fields * share.bits, 8));
}

ResultShare read_values(const v1::DecodeReply& reply) {
  const int bits = reply.bits();
  const std::size_t count = reply.count();
  if (bits < 1 || bits > 64 || count == 0 || reply.values().size() != divide_up(count * bits, 8)) {
    fail(ErrorKind::cheating, "a party's share of a result does not have its stated size");
  }
  std::vector<Word> packed(divide_up(count * bits, 64));
  std::copy(reply.values().begin(), reply.values().end(), reinterpret_cast<char*>(packed.data()));
  ResultShare share = {bits, reply.fraction(), std::vector<Word>(count)};
  for (std::size_t i = 0; i < count; ++i) share.words[i] = read_field(packed.data(), i * bits, bits);
  return share;
}

std::uint64_t input_bytes(const Input& input) {
  std::uint64_t bytes = 0;
  for (const v1::Component& each : input) bytes += each.seed().size() + each.words_size() * sizeof(Word);
  return bytes;
}

std::vector<std::uint64_t> to_words(std::span<const std::byte> bytes) {
  std::vector<std::uint64_t> words(bytes.size() / sizeof(std::uint64_t));
  std::copy_n(bytes.begin(), words.size() * sizeof(std::uint64_t),
              reinterpret_cast<std::byte*>(words.data()));
  return words;
}

void write_tensor(const TensorShare& tensor, const PartSink& sink) {
  v1::ModelPart part;
  v1::TensorHeader& header = *part.mutable_tensor();
  header.set_name(tensor.name);
  header.set_rows(tensor.rows);
  header.set_columns(tensor.columns);
  if (tensor.clear) {
    sink(part);
    return write_words(*tensor.clear, sink);
  }
  for (const Component& component : tensor.share) header.add_seeds(seed_bytes(component));
  sink(part);

  for (const Component& component : tensor.share) write_words(component.words, sink);
}

void write_words(std::span<const std::uint64_t> words, const PartSink& sink) {
  v1::ModelPart part;
  const std::span bytes = std::as_bytes(words);
  for (std::size_t offset = 0; offset < bytes.size(); offset += kPartBytes) {
    part.mutable_words()->assign(reinterpret_cast<const char*>(&bytes[offset]),
                                 std::min(kPartBytes, bytes.size() - offset));
    sink(part);
  }
}

std::string read_card_json(const v1::ModelHeader& header, const PartSource& source) {
  v1::ModelPart part;
  source(part);
  if (!part.has_card() || card_digest(part.card()) != header.card_digest()) {
    fail(ErrorKind::bad_input, "the card of model \"", header.name(), "\" does not match its digest");
  }
  return std::move(*part.mutable_card());
}

TensorReader::TensorReader(std::vector<TensorInfo> expected, PartSource source)
    : expected_(std::move(expected)), source_(std::move(source)) {}

std::optional<TensorShare> TensorReader::next() {
  const auto is_over = [&] { return part_.has_end() || !part_.next_scheme().empty(); };
  if (is_over()) return std::nullopt;
  source_(part_);
  if (next_ == expected_.size()) {
    if (part_.has_seal()) {
      seal_ = read_seal(part_.seal());
      source_(part_);
      if (!part_.has_end()) fail(ErrorKind::bad_input, "the model goes on after its seal");
    }
    if (!is_over()) fail(ErrorKind::bad_input, "the model has more tensors than its card describes");
    return std::nullopt;
  }

  const TensorInfo& info = expected_[next_++];
  const v1::TensorHeader header = part_.tensor();
  if (header.name() != info.name || header.rows() != info.rows || header.columns() != info.columns ||
      header.seeds_size() != (info.digest.empty() ? 2 : 0)) {
    fail(ErrorKind::bad_input, "the model's card calls for tensor ", info.name, " of ", info.rows, " by ",
         info.columns, " next, but something else came");
  }
  TensorShare tensor = {info.name, info.rows, info.columns};
  if (!info.digest.empty()) {
    tensor.clear = std::make_shared<const std::vector<Word>>(
        read_words(public_words(info.rows, info.columns, info.use), info.name));
    check_public(tensor, info.use, info.digest);
  }
  for (int index = 0; index < header.seeds_size(); ++index) {
    Component& component = tensor.share.at(index);
    component.seed = read_seed(header.seeds(index));
    if (!component.seed) component.words = read_words(info.rows * info.columns, info.name);
  }
  return tensor;
}

std::vector<Word> TensorReader::read_words(std::size_t count, const std::string& tensor) {
  std::vector<Word> words;
  while (words.size() < count) {
    const std::size_t filled = words.size();
    words.resize(next_size(filled, count));
    read_words(std::as_writable_bytes(std::span(words).subspan(filled)), tensor);
  }
  if (!part_.words().empty()) wrong_number_of_words(tensor);
  return words;
}

/// What it does not take of a part stays in `part_`.
void TensorReader::read_words(std::span<std::byte> words, const std::string& tensor) {
  while (!words.empty()) {
    if (part_.words().empty()) source_(part_);
    const std::size_t taken = part_.words().copy(reinterpret_cast<char*>(words.data()), words.size());
    if (taken == 0) wrong_number_of_words(tensor);
    part_.mutable_words()->erase(0, taken);
    words = words.subspan(taken);
  }
}

}  // namespace tercet
