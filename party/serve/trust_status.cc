#include "party/serve/trust_status.h"

#include "api/party.pb.h"
#include "api/trust/trust_dates.h"
#include "net/rpc/mesh.h"

namespace tercet {

void write_trust_status(int party, const rpc::Mesh& mesh, const CertificateDates& dates,
                        const rpc::Identity& caller, v1::StatusReply& reply) {
  for (const rpc::LinkReport& link : mesh.links()) {
    v1::LinkState& state = *reply.add_links();
    state.set_peer(link.peer);
    state.set_address(link.address.text());
    state.set_fault(rpc::fault_name(link.fault));
    state.set_problem(link.problem);
  }
  std::vector<Expiry> expiries = dates.expiries();
  expiries.push_back({"client " + caller.name, caller.fingerprint, caller.expiry});
  for (const Expiry& expiry : expiries) {
    if (expiry.is_for_clients) continue;
    v1::CertificateDate& date = *reply.add_certificates();
    date.set_holder(expiry.holder == "own" ? concat("party ", party) : expiry.holder);
    date.set_fingerprint(expiry.fingerprint);
    date.set_expiry(expiry.time.time_since_epoch().count());
  }
}

}  // namespace tercet
