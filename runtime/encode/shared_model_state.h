#pragma once

#include "core/error.h"
#include "protocols/handshake.h"
#include "protocols/masked/weights.h"
#include "runtime/encode/exact_model.h"
#include "runtime/encode/shared_model.h"

namespace tercet {
class Meter;
namespace masked {
class MaskedEngine;
}

inline std::string request_under(Protocol protocol, std::string_view request) {
  return concat(protocol_name(protocol), ' ', request);
}

struct SharedModel::State {
  ModelCard card;
  std::unique_ptr<Device> device;
  LinkKind link;
  Protocol protocol;
  masked::SharedWeights weights;
  std::unique_ptr<ExactModel> exact;  ///< In place of those, under any other protocol.
  std::string card_digest;
  std::array<Digest, 2> weight_digests{};

  [[nodiscard]] Agenda agenda(std::string_view request, const ReplicatedShare& input) const {
    return {.request = request_under(protocol, concat(link_name(link), " ", card_digest, " ", request)),
            .weights = weight_digests,
            .input = ComponentHasher().add(input).finish()};
  }

  [[nodiscard]] std::unique_ptr<exact::Scheme> scheme(Peers& peers, Device& queue,
                                                      const PairKeys& keys) const {
    return exact::make_scheme(protocol, peers, queue, keys, exact->programs);
  }

  /// That of a request to an encoder. Throws bad_input as check_request() does.
  [[nodiscard]] Agenda agenda(std::string_view context, Task task, const BatchShare& batch) const;

  /// That request, after its handshake.
  [[nodiscard]] ResultShare run(Peers& peers, PairKeys keys, Task task, const BatchShare& batch,
                                Meter* meter = nullptr) const;
  [[nodiscard]] ResultShare run(masked::Session& session, Task task,
                                const std::function<Inputs(masked::MaskedEngine&)>& input,
                                Meter* meter = nullptr) const;
};

}  // namespace tercet
