#include "party/meeting.h"

#include <algorithm>

#include "core/error.h"
#include "party/wire.h"
#include "privacy/release_plan.h"
#include "protocols/handshake.h"

namespace tercet {

Meeting::Meeting(int party, SessionChannel& channel, const std::string& session, Protocol protocol)
    : channel_(channel),
      peers_(party, channel),
      id_(session + protocol_suffix(protocol)),
      protocol_(protocol) {}

void Meeting::confirm(std::string_view request) {
  agree_on_keys(peers_, {.request = concat("tercet meeting 1 ", id_, ' ', request)});
}

std::array<std::string, kParties> Meeting::exchange(std::string_view own) {
  const std::array<int, 2> others = {next_party(peers_.self()), previous_party(peers_.self())};
  std::uint64_t size = own.size();
  for (const int other : others) {
    peers_.send(other, SharedBytes::copy_of(std::as_bytes(std::span(&size, 1))), Phase::online);
    if (size != 0) peers_.send(other, SharedBytes::copy_of(std::as_bytes(std::span(own))), Phase::online);
  }

  std::array<std::string, kParties> said;
  said.at(peers_.self()) = own;
  for (const int other : others) {
    peers_.receive(other, std::as_writable_bytes(std::span(&size, 1)));
    if (size > privacy::kMostRecords * sizeof(Digest)) {
      fail(ErrorKind::cheating, "party ", other, " sent a list that is longer than any collection");
    }
    said.at(other).resize(size);
    if (size != 0) peers_.receive(other, std::as_writable_bytes(std::span(said.at(other))));
  }
  return said;
}

bool Meeting::all_say(std::string_view own) {
  const std::string digest = to_hex(Sha256().add(own).finish());
  return std::ranges::count(exchange(digest), digest) == kParties;
}

}  // namespace tercet
