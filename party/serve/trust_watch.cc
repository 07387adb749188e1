#include "party/serve/trust_watch.h"

#include <utility>

#include "api/trust/trust_config.h"
#include "net/rpc/mesh.h"
#include "party/access/access.h"

namespace tercet {
namespace {

constexpr std::chrono::milliseconds kPeriod(500);

}  // namespace

TrustWatch::TrustWatch(const PartyConfig& config, Log log, rpc::Mesh& mesh, rpc::Server& server,
                       CertificateDates& dates, Access& access)
    : file_(config.file),
      party_(config.party),
      log_(std::move(log)),
      mesh_(mesh),
      server_(server),
      dates_(dates),
      access_(access),
      in_use_(config.trust_stamp),
      certificate_(config.credentials.certificate),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void TrustWatch::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  do {
    if (!file_.empty()) look();
    if (moving_links_ && mesh_.has_settled()) {
      moving_links_ = false;
      log_(LogLevel::info, "the links use the new certificate");
    }
    if (std::chrono::steady_clock::now() >= next_warning_) warn_of_expiry();
  } while (!never.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); }));
}

void TrustWatch::look() {
  const std::string stamp = trust_stamp(file_);
  const bool settled = std::exchange(last_seen_, stamp) == stamp;  // Or someone may still be writing.
  if (stamp == in_use_) complaint_.clear();
  if (stamp == in_use_ || !settled) return;
  try {
    reload();
  } catch (const std::exception& error) {
    // It is tried again at each look, since a certificate can become valid with time alone.
    if (std::exchange(complaint_, error.what()) == error.what()) return;
    log_(LogLevel::warning,
         concat("keeping the keys and trust in use, since the files have changed and cannot be used: ",
                error.what()));
  }
}

void TrustWatch::reload() {
  const PartyConfig config = load_party_config(file_);
  if (config.party != party_) fail(ErrorKind::bad_input, file_.string(), " is now another party's");
  if (config.trust_stamp != last_seen_ || trust_stamp(file_) != last_seen_) return;
  if (rpc::is_cut_short(config.client_trust))
    fail(ErrorKind::bad_input, "`client_trust` has a certificate that is cut short");
  for (const rpc::Endpoint& party : config.parties) {
    if (rpc::is_cut_short(party.trust))
      fail(ErrorKind::bad_input, "party ", party.party, "'s `trust` has a certificate that is cut short");
  }

  const rpc::Trust trust = trust_of(config);
  access_.set_trust(trust);
  server_.update(trust);
  mesh_.update(trust);
  dates_.update(trust);
  in_use_ = last_seen_;
  moving_links_ = moving_links_ || certificate_ != trust.credentials.certificate;
  certificate_ = trust.credentials.certificate;
  next_warning_ = {};
  log_(LogLevel::info,
       concat("reloaded keys and trust: own certificate ",
              rpc::read_identity(trust.credentials.certificate).fingerprint, ", ",
              trust.roster.clients.size(), " admitted, ",
              trust.roster.revoked.keys.size() + trust.roster.revoked.names.size(), " revoked"));
}

void TrustWatch::warn_of_expiry() {
  next_warning_ = std::chrono::steady_clock::now() + std::chrono::days(1);
  for (const Expiry& expiry : dates_.expiries()) {
    const std::optional<std::string> warning = expiry_warning(expiry.time);
    if (!warning) continue;
    log_(LogLevel::warning,
         concat("the certificate of ", expiry.holder == "own" ? "this party" : expiry.holder, ' ', *warning,
                ". Have it rotated."));
  }
}

}  // namespace tercet
