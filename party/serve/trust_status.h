#pragma once

#include "net/rpc/certificates.h"

namespace tercet {
namespace rpc {
class Mesh;
}
namespace v1 {
class StatusReply;
}
class CertificateDates;

/// Fills in `links` and `certificates`. Of clients' certificates, the caller sees only its own.
void write_trust_status(int party, const rpc::Mesh& mesh, const CertificateDates& dates,
                        const rpc::Identity& caller, v1::StatusReply& reply);

}  // namespace tercet
