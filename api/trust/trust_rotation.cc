#include "api/trust/trust_rotation.h"

#include "core/disk.h"
#include "core/error.h"
#include "net/rpc/health.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

void check_accepted(const TrustFolder& folder, const rpc::Credentials& next) {
  for (int party = 0; party < kParties; ++party) {
    if (party == folder.party()) continue;
    const rpc::Endpoint endpoint = folder.trust().endpoint(party);
    if (endpoint.trust.empty())
      fail(ErrorKind::bad_input, "party ", party, " is not pinned yet. Pin it, or add --force.");
    try {
      rpc::ask_serving(*rpc::Connection(endpoint, next).call(rpc::kHealthMethod, std::chrono::seconds(20)));
    } catch (const Error& error) {
      fail(error, "the next key is not in use yet, since ", error.what(),
           " To switch all the same, add --force.");
    }
  }
}

}  // namespace

fs::path prepare_next_key(const TrustFolder& folder, std::chrono::days lifetime) {
  if (folder.key() == folder.certificate()) {
    fail(ErrorKind::bad_input, folder.file().string(),
         " has its key and its certificate in one file. Give each its own.");
  }
  fs::path certificate = rpc::next_file(folder.certificate());
  if (fs::exists(certificate)) return certificate;
  const rpc::Identity own = rpc::read_identity(folder.trust().credentials.certificate);
  const rpc::Credentials next = rpc::self_sign({.name = own.name, .party = own.party}, lifetime);
  // A lost key may be the very reason for this.
  if (!fs::exists(folder.key())) create_file(folder.key(), 0600);
  replace_file(rpc::next_file(folder.key()), next.key, folder.key());
  replace_file(certificate, next.certificate, folder.certificate());
  return certificate;
}

void switch_to_next_key(const TrustFolder& folder, bool force) {
  if (!fs::exists(rpc::next_file(folder.certificate()))) {
    fail(ErrorKind::bad_input, "there is no next key. Make one with `tercet ",
         folder.party() ? "operator" : "client", " rotate`.");
  }
  const bool begun = !fs::exists(rpc::next_file(folder.key()));
  const rpc::Credentials next = rpc::load_credentials(rpc::next_file(folder.certificate()),
                                                      begun ? folder.key() : rpc::next_file(folder.key()));
  if (!begun) {
    if (!force) check_accepted(folder, next);
    move_file(rpc::next_file(folder.key()), folder.key());
  }
  move_file(rpc::next_file(folder.certificate()), folder.certificate());
}

}  // namespace tercet
