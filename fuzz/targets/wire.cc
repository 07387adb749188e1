// What arrives over the network: certificates, frames, requests, replies, cards with their plans, schedules
// and ledgers.

#include "api/wire.h"

#include <openssl/pem.h>

#include "api/privacy_wire.h"
#include "api/readings_wire.h"
#include "core/error.h"
#include "fuzz/cards.h"
#include "fuzz/targets/wire_seeds.h"
#include "net/rpc/frame.h"
#include "net/rpc/trust.h"
#include "party/schedule/messages.h"
#include "party/serve/bounded_request.h"
#include "party/serve/request_summary.h"
#include "privacy/ledger/entries.h"
#include "runtime/encode/shared_model.h"

namespace tercet::fuzz {
namespace {

/// Cut where its length says, since a message may arrive in any pieces.
rpc::Pieces in_pieces(const std::string& message) {
  const std::span bytes = std::as_bytes(std::span(message));
  const std::size_t step = 1 + bytes.size() % 7 * 16;
  rpc::Pieces pieces;
  for (std::size_t at = 0; at < bytes.size(); at += step)
    pieces.push_back(SharedBytes::copy_of(bytes.subspan(at, std::min(step, bytes.size() - at))));
  return pieces;
}

/// Both peers, which between them say `script`.
struct ScriptedPeers : Channel {
  explicit ScriptedPeers(std::string_view script) : script(script) {}

  void send(int /*to*/, SharedBytes /*message*/, std::uint32_t /*round*/) override {}
  void throttle(int /*to*/) override {}
  std::uint32_t receive(int /*from*/, std::span<std::byte> message) override {
    if (script.size() < message.size()) fail(ErrorKind::cheating, "a message has the wrong size");
    script.remove_prefix(script.copy(reinterpret_cast<char*>(message.data()), message.size()));
    return 0;
  }

  std::string_view script;
};

template <class Message>
Message read(const Part& part, int batch_field = 0) {
  const rpc::Pieces pieces = in_pieces(part.content);
  check_bounds(pieces, {.items = 64, .batch_field = batch_field});
  Message message;
  rpc::decode(pieces, message);
  return message;
}

void read_frame(const Part& part) {
  const rpc::Frame frame = rpc::decode_frame(in_pieces(part.content));
  const rpc::Frame again = rpc::decode_frame(rpc::encode_frame(frame));
  ensure(again.session == frame.session && again.offset == frame.offset &&
             rpc::total_size(again.payload) == rpc::total_size(frame.payload),
         "a frame changed in being sent on");
}

void check_run(const ModelCard& card, const v1::RunRequest& request) {
  parse_wire_protocol(request.protocol());
  check_id(request.session());
  check_model_name(request.model());
  check_request(card, parse_task(request.task()), request.records(), request.tokens());
  read_input(request);
}

/// Limits are enforced on the summary, so it must not understate what the request then asks for.
void check_summary(const Method& method, const Part& part, const v1::RunRequest& request) {
  const RequestSummary summary = summarise_request(method, in_pieces(part.content));
  ensure(summary.name == request.model() && summary.session == request.session() &&
             summary.tokens == std::int64_t{request.records()} * request.tokens(),
         "the summary is not that of the request");
}

/// Reads and checks a call's first message as a party does before it turns to its peers.
void read_request(const Part& part, const ModelCard& encoder, const ModelCard& decoder) {
  for (const Method* method : {&kDecodeMethod, &kShareMethod, &kAddRecordsMethod})
    (void)summarise_request(*method, in_pieces(part.content));
  if (part.name == kRunMethod.name) {
    const auto request = read<v1::RunRequest>(part);
    check_run(encoder, request);
    check_summary(kRunMethod, part, request);
  } else if (part.name == kDecodeMethod.name) {
    check_sequence(decoder, read_prompt(read<v1::DecodeRequest>(part)).shape);
  } else if (part.name == kRunNoisedMethod.name) {
    const auto request = read<v1::NoisedRequest>(part, v1::NoisedRequest::kRunFieldNumber);
    check_run(encoder, request.run());
    check_summary(kRunNoisedMethod, part, request.run());
    plan_release(encoder, parse_task(request.run().task()), request.run().tokens(),
                 read_query(request.query()));
  } else if (part.name == kCreateCollectionMethod.name) {
    const v1::CollectionSettings settings = read<v1::CreateRequest>(part).settings();
    privacy::check_promise(read_promise(settings.budget()));
    check_layout(encoder, read_layout(settings));
    record_words(encoder, read_layout(settings));
  } else if (part.name == kAddRecordsMethod.name) {
    const auto request = read<v1::AddRequest>(part, v1::AddRequest::kBatchFieldNumber);
    for (const v1::RecordName& name : request.names()) check_label(name.id(), "an id");
    check_request(encoder, Task::embed, request.batch().records(), request.batch().tokens());
    read_input(request.batch());
  } else if (part.name == kReleaseMethod.name) {
    const RecordLayout layout = {.tokens = 8, .labels = true, .embedding = true, .terms = true};
    check_layout(encoder, layout);
    plan_release(encoder, layout, read_query(read<v1::ReleaseRequest>(part).query()));
  }
}

void read_reply(const Part& part) {
  const auto reply = read<v1::DecodeReply>(part);
  read_readings(reply.readings(), {});
  const ResultShare share = read_values(reply);
  reconstruct(compare_copies({share, share, share}, share.bits % 2 == 0 ? Protocol::masked : Protocol::aby3));
}

void read_schedule(const Part& part) {
  ScriptedPeers script(part.content);
  Peers peers(1, script);
  schedule::receive_report(peers, 2);
  schedule::receive_plan(peers, 0);
}

void read_ledger(const Part& part) {
  ScriptedPeers script(part.content);
  Peers peers(1, script);
  privacy::Entries entries;
  privacy::reconcile(peers, entries);
  (void)entries.spending();
}

/// A stranger's, in DER. TLS has parsed it by then, and hands it over as PEM.
void read_certificate(const Part& part) {
  static const rpc::Trust trust = [] {
    const rpc::Credentials authority = rpc::make_authority();
    rpc::Trust made = {.credentials = rpc::issue(authority, {.name = "party 0", .party = 0}),
                       .client_trust = authority.certificate};
    for (rpc::Endpoint& party : made.parties) party.trust = authority.certificate;
    return made;
  }();
  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio(pem.get(), "CERTIFICATE", "", reinterpret_cast<const unsigned char*>(part.content.data()),
                std::ssize(part.content));
  char* text = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &text);
  const std::string certificate(text, text + size);
  rpc::read_identity(certificate);
  try {
    rpc::vet_caller(certificate, trust);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::refused) return;
  }
  fail(ErrorKind::internal, "a stranger's certificate was not refused");
}

ModelCard read_card(const std::string& json) {
  ModelCard card = card_from_json(json);
  const std::string written = card_to_json(card);
  ensure(card_to_json(card_from_json(written)) == written, "a card changed in being sent on");
  check_protocol_fits(card, Protocol::masked);
  return card;
}

/// A request is named by its method. It is for the model of the last "card", or else for a small one.
void run(const Input& input) {
  static const ModelCard encoder = small_encoder();
  static const ModelCard decoder = small_decoder();
  std::optional<ModelCard> card;
  for (const Part& part : input) {
    if (part.name == "card") card = read_card(part.content);
    if (part.name == "certificate") read_certificate(part);
    if (part.name == "frame") read_frame(part);
    if (part.name == "reply") read_reply(part);
    if (part.name == "schedule") read_schedule(part);
    if (part.name == "ledger") read_ledger(part);
    if (part.name.starts_with('/')) read_request(part, card ? *card : encoder, card ? *card : decoder);
  }
}

}  // namespace

const Target wire = {run, wire_seeds};

}  // namespace tercet::fuzz
