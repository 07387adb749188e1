#pragma once

#include "core/error.h"
#include "models/shared_model.h"
#include "protocols/handshake.h"
#include "protocols/masked/weights.h"

namespace tercet {

struct SharedModel::State {
  /// Rises whenever any message between parties changes, so that parties of different releases stop at the
  /// handshake.
  static constexpr int kProtocolVersion = 2;

  ModelCard card;
  std::unique_ptr<Device> device;
  masked::SharedWeights weights;
  std::string card_digest;
  std::array<Digest, 2> weight_digests{};

  [[nodiscard]] Agenda agenda(std::string_view request, const ReplicatedShare& input) const {
    return {.request = concat("masked ", kProtocolVersion, " ", card_digest, " ", request),
            .weights = weight_digests,
            .input = ComponentHasher().add(input).finish()};
  }
};

}  // namespace tercet
