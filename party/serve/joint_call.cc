#include "party/serve/joint_call.h"

#include <algorithm>

#include "api/wire.h"
#include "privacy/release_plan.h"

namespace tercet {

JointCall::JointCall(int party, SessionChannel& channel, const std::string& session, Protocol protocol,
                     std::atomic<bool>* needs_caller)
    : channel_(channel),
      peers_(party, channel),
      id_(session + protocol_suffix(protocol)),
      protocol_(protocol),
      needs_caller_(needs_caller) {}

PairKeys JointCall::confirm(std::string_view request) {
  return agree_on_keys(peers_, {.request = concat("tercet meeting 1 ", id_, ' ', request)});
}

void JointCall::tell(int to, std::string_view message) {
  const std::uint64_t size = message.size();
  peers_.send(to, SharedBytes::copy_of(std::as_bytes(std::span(&size, 1))), Phase::online);
  if (size != 0) peers_.send(to, SharedBytes::copy_of(std::as_bytes(std::span(message))), Phase::online);
}

std::string JointCall::hear(int from) {
  std::uint64_t size = 0;
  peers_.receive(from, std::as_writable_bytes(std::span(&size, 1)));
  if (size > privacy::kMostRecords * sizeof(Digest)) {
    fail(ErrorKind::cheating, "party ", from, " sent a list that is longer than any collection");
  }
  std::string message(size, '\0');
  if (size != 0) peers_.receive(from, std::as_writable_bytes(std::span(message)));
  return message;
}

std::array<std::string, kParties> JointCall::exchange(std::string_view own) {
  const std::array<int, 2> others = {next_party(peers_.self()), previous_party(peers_.self())};
  for (const int other : others) tell(other, own);
  std::array<std::string, kParties> said;
  said.at(peers_.self()) = own;
  for (const int other : others) said.at(other) = hear(other);
  return said;
}

bool JointCall::all_say(std::string_view own) {
  const std::string digest = to_hex(Sha256().add(own).finish());
  return std::ranges::count(exchange(digest), digest) == kParties;
}

}  // namespace tercet
