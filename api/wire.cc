#include "api/wire.h"

#include <algorithm>
#include <bit>

#include "core/digest.h"
#include "core/error.h"
#include "sharing/packed_bits.h"

namespace tercet {
namespace {

static_assert(std::endian::native == std::endian::little, "words are sent and stored as they lie in memory");

constexpr std::size_t kIdBytes = 16;
constexpr std::size_t kLongestName = 200;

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
  request.set_keep_cache(prompt.shape.is_kept);
  request.set_past_slots(prompt.shape.past_slots);
  request.set_draft(prompt.shape.draft);
  write_share(prompt.share, *request.mutable_input());
}

PromptShare read_prompt(const v1::DecodeRequest& request) {
  return {{.task = parse_task(request.task()),
           .prompt_tokens = request.prompt_tokens(),
           .new_tokens = request.new_tokens(),
           .sampling = {request.temperature(), request.top_k()},
           .is_kept = request.keep_cache(),
           .past_slots = request.past_slots(),
           .draft = request.draft()},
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

}  // namespace tercet
