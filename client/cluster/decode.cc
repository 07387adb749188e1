#include "client/cluster/decode.h"

#include <utility>

#include "party/wire.h"

namespace tercet {

Decoding::Decoding(Dialer& dialer, const RemoteModel& model, const Prompt& prompt)
    : config_(dialer.config()) {
  check_prompt(model.card, prompt);
  // Each attempt has its own session and shares.
  dialer.with_connections([&](const Connections& connections) { start(connections, model, prompt); });
  cost_.first = cost_.total;
}

void Decoding::start(const Connections& connections, const RemoteModel& model, const Prompt& prompt) {
  const std::string session = random_id();
  const std::array<PromptShare, kParties> shares = share_prompt(prompt);
  std::array<v1::DecodeRequest, kParties> requests;
  own_bytes_ = 0;
  for (int party = 0; party < kParties; ++party) {
    v1::DecodeRequest& request = requests.at(party);
    request.set_protocol(kMaskedProtocol);
    request.set_session(session);
    request.set_model(model.name);
    request.set_sharing(model.sharing);
    write_prompt(shares.at(party), request);
    own_bytes_ += input_bytes(request.input());
  }
  calls_ = std::make_unique<Calls>(connections, kDecodeMethod);
  read([&](int party, rpc::Call& call) { call.write_last(rpc::encode(requests.at(party))); });
}

void Decoding::read(const std::function<void(int, rpc::Call&)>& before) {
  std::array<v1::DecodeReply, kParties> replies;
  calls_->each([&](int party, rpc::Call& call) {
    if (before) before(party, call);
    v1::DecodeReply& reply = replies.at(party);
    call.expect(reply);
    if (reply.has_ended_at()) {
      fail(ErrorKind::unavailable, config_.parties.at(reply.ended_at() % kParties).text(),
           " lost its connection to the client, or is stopping");
    }
    shares_.at(party) = read_values(reply);
  });
  last_read_ = Clock::now();

  for (const v1::DecodeReply& reply : replies) own_bytes_ += reply.values().size();
  cost_.total = total_traffic(replies, own_bytes_);
}

const std::array<ResultShare, kParties>& Decoding::next() {
  kept_waiting_ = kept_waiting_ || Clock::now() - last_read_ > kReaderPatience;
  try {
    if (std::exchange(taken_, true)) read({});
  } catch (const Error& error) {
    if (!kept_waiting_ || error.kind() != ErrorKind::unavailable) throw;
    fail(ErrorKind::unavailable, "the results were left unread for over ", kReaderPatience.count(),
         " seconds, after which a party may drop a request. Read them as they come. (", error.what(), ")");
  }
  return shares_;
}

void Decoding::finish() {
  calls_->each([](int /*party*/, rpc::Call& call) { call.finish(); });
}

}  // namespace tercet
