#include "fuzz/targets/wire_seeds.h"

#include <openssl/pem.h>

#include "api/privacy_wire.h"
#include "api/readings_wire.h"
#include "fuzz/cards.h"
#include "net/rpc/certificates.h"
#include "net/rpc/frame.h"
#include "privacy/ledger/entries.h"

namespace tercet::fuzz {
namespace {

using privacy::Query;
using privacy::Statistic;

constexpr privacy::Promise kPromise = {1, 1e-5};

template <class Value>
std::string in_memory(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Part frame(const rpc::Frame& frame) {
  Part part = {"frame"};
  for (const SharedBytes& piece : rpc::encode_frame(frame))
    part.content.append(reinterpret_cast<const char*>(piece.data.get()), piece.size);
  return part;
}

Part certificate(const rpc::Identity& identity) {
  const std::string pem = rpc::issue(rpc::make_authority(), identity).certificate;
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  unsigned char* der = nullptr;
  long size = 0;
  PEM_bytes_read_bio(&der, &size, nullptr, "CERTIFICATE", text.get(), nullptr, nullptr);
  Part part = {"certificate", {der, der + size}};
  OPENSSL_free(der);
  return part;
}

v1::RunRequest run_request(const char* task) {
  v1::RunRequest request = requests_for<v1::RunRequest>("a/model", "sharing")[0];
  request.set_task(task);
  write_input(share_batch({.records = 1, .tokens = 2, .ids = {1, 2}, .type_ids = {0, 0}, .lengths = {2}})[0],
              request);
  return request;
}

Part noised(const char* task, const Query& query) {
  v1::NoisedRequest request;
  *request.mutable_run() = run_request(task);
  *request.mutable_query() = to_message(query);
  return {kRunNoisedMethod.name, request.SerializeAsString()};
}

Part release(const Query& query) {
  v1::ReleaseRequest request;
  request.mutable_call()->set_name("notes");
  *request.mutable_query() = to_message(query);
  return {kReleaseMethod.name, request.SerializeAsString()};
}

Part decode() {
  v1::DecodeRequest request = requests_for<v1::DecodeRequest>("model", "sharing")[0];
  const SequenceShape shape = {.prompt_tokens = 2, .new_tokens = 1, .sampling = {0.5, 2}};
  write_prompt(share_prompt({shape, {1}, {0}})[0], request);
  return {kDecodeMethod.name, request.SerializeAsString()};
}

Part creation() {
  v1::CreateRequest request;
  *request.mutable_settings() = to_message("model", kPromise, {8, true, true, true, 2});
  return {kCreateCollectionMethod.name, request.SerializeAsString()};
}

Part addition() {
  v1::AddRequest request;
  *request.mutable_batch() = run_request("embed");
  request.add_names()->set_id("zo\u00eb");
  return {kAddRecordsMethod.name, request.SerializeAsString()};
}

Part reply() {
  v1::DecodeReply reply;
  write_values({.bits = 20, .fraction = 8, .words = {1, 2, 3, 4}}, 0, 4, reply);
  Readings readings = {.spans = {{.name = "send", .start = 1, .end = 2, .peer = 1}}};
  readings.operators["linear"].calls = 1;
  write_readings(readings, *reply.mutable_readings());
  return {"reply", reply.SerializeAsString()};
}

/// One peer has two entries, and the other none.
Part ledger() {
  const privacy::Entry debit = {.charge = {0.125, 0, 6}, .records = 19};
  const privacy::Entry opening = {.opens = debit.id()};
  return {"ledger", in_memory(debit.id()) + in_memory(std::uint64_t{2}) +
                        in_memory(privacy::Entries().position()) + in_memory(std::uint64_t{0}) +
                        in_memory(debit) + in_memory(opening)};
}

}  // namespace

std::vector<Input> wire_seeds() {
  const Part encoder = {"card", card_to_json(small_encoder())};
  const privacy::Clipping projected = {
      .clips = {1}, .centre = {0, 1, 0, 1}, .basis = {1, 0, 0, 0, 0, 1, 0, 0}};
  const privacy::Clipping weighted = {.clips = {1, 2}, .weights = {1, 2, 1, 0.5}};
  const Part state = noised("embed", {.statistic = Statistic::state, .promise = kPromise});
  const Part mean = release({.statistic = Statistic::mean, .promise = kPromise, .clipping = weighted});
  return {{frame({.kind = rpc::Frame::Kind::data,
                  .session = "s",
                  .sequence = 1,
                  .size = 32,
                  .payload = {SharedBytes::copy_of(Digest{})}})},
          {frame(rpc::Frame::abort("s", Error(ErrorKind::refused, "why")))},
          {{kRunMethod.name, run_request("classify").SerializeAsString()}},
          {noised("embed", {.promise = kPromise, .clipping = projected})},
          {noised("classify", {.statistic = Statistic::label, .promise = kPromise})},
          {certificate({.name = "ada", .roles = {"client"}})},
          {certificate({.name = "party 1", .party = 1})},
          {state},
          {mean},
          {release({.statistic = Statistic::labels, .promise = kPromise})},
          {release({.statistic = Statistic::terms, .promise = kPromise, .term_cap = 4})},
          {release(
              {.statistic = Statistic::attention, .promise = kPromise, .clipping = {{1}}, .query_ids = {1}})},
          {decode()},
          {creation()},
          {addition()},
          {reply()},
          {ledger()},
          {{"schedule", in_memory(std::array<std::uint64_t, 12>{1, 1, 7, 8, 1, 1, 1, 0, 3, 7, 8, 9})}},
          {encoder, state, mean},
          {{"card", card_to_json(small_decoder())}, decode()}};
}

}  // namespace tercet::fuzz
