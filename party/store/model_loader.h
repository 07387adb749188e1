#pragma once

#include "api/wire.h"
#include "party/store/placement.h"
#include "protocols/link_kind.h"

namespace tercet {

/// Checks the parts after a header as loading them would, but holds one tensor at a time.
void check_parts(const v1::ModelHeader& header, const PartSource& source);

/// The most device memory that a party's share of a model takes while it is loaded, in bytes.
std::uint64_t memory_to_load(const ModelCard& card, Protocol protocol);

/// Puts models on a party's devices. Thread-safe.
class ModelLoader {
 public:
  using MakeRoom = Placement::MakeRoom;

  ModelLoader(int party, Placement::Options devices, LinkKind link)
      : party_(party), link_(link), placement_(std::move(devices)) {}
  ModelLoader(int party, const Device& device, LinkKind link)
      : ModelLoader(party, Placement::Options{.devices = {&device}}, link) {}

  /// Reads all the parts after `header`. Throws `refused`, before any tensor, if the model will not fit.
  [[nodiscard]] std::shared_ptr<const SharedModel> load(const v1::ModelHeader& header,
                                                        const PartSource& source, Protocol protocol,
                                                        const MakeRoom& make_room);

 private:
  const int party_;
  const LinkKind link_;
  Placement placement_;
};

}  // namespace tercet
