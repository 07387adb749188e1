#include "api/trust/consent.h"

#include <sstream>

#include "core/digest.h"
#include "core/disk.h"
#include "core/error.h"
#include "core/files.h"

namespace tercet::upkeep {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::system_clock;

constexpr const char* kFile = "consent";
constexpr const char* kFormat = "tercet-consent-1";

std::string trust_digest(const rpc::Endpoint& seat) {
  return to_hex(Sha256().add(seat.trust).finish());
}

/// Empty if the consent holds.
std::string objection(const fs::path& file, const rpc::Endpoint& seat) {
  if (!fs::exists(file)) return "has not consented";
  std::istringstream fields(read_file(file));
  std::string format;
  int party = 0;
  std::string digest;
  std::time_t until = 0;
  if (!(fields >> format >> party >> digest >> until) || format != kFormat)
    return "has left an unreadable consent";
  if (party != seat.party) return concat("has consented only for party ", party);
  if (digest != trust_digest(seat)) return "consented while another certificate was pinned for it";
  return Clock::to_time_t(Clock::now()) < until ? "" : "gave a consent that has expired";
}

}  // namespace

void give_consent(const fs::path& data_folder, const rpc::Endpoint& seat, Clock::time_point until) {
  make_private_folder(data_folder);
  const Descriptor folder = lock_path(data_folder);
  const fs::path draft = data_folder / concat('.', kFile);
  fs::remove(draft);
  // It holds no secret, and the party may run as another user than its operator.
  write_all(create_file(draft, 0644),
            concat(kFormat, ' ', seat.party, ' ', trust_digest(seat), ' ', Clock::to_time_t(until), '\n'),
            draft);
  rename_durably(folder, draft, data_folder / kFile);
}

bool withdraw_consent(const fs::path& data_folder) {
  if (!fs::remove(data_folder / kFile)) return false;
  ensure(fsync(lock_path(data_folder).get()) == 0, "cannot write ", data_folder.string(), ": ",
         system_reason());
  return true;
}

void require_consent(const fs::path& data_folder, const rpc::Endpoint& seat) {
  const std::string cause = objection(data_folder / kFile, seat);
  if (cause.empty()) return;
  fail(ErrorKind::refused, "it takes no part in rebuilding party ", seat.party, ": its operator ", cause,
       ". Each of the three operators runs `tercet cluster consent --party ", seat.party,
       " --config party.toml` beside its own party.");
}

}  // namespace tercet::upkeep
