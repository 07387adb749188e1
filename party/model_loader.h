#pragma once

#include "party/wire.h"
#include "protocols/link_kind.h"

namespace tercet {

/// Checks the parts after a header as loading them would, but holds one tensor at a time.
void check_parts(const v1::ModelHeader& header, const PartSource& source);

/// Puts models on a party's device. Thread-safe.
class ModelLoader {
 public:
  /// Unloads a model that no request is using, and returns whether there was one.
  using MakeRoom = std::function<bool()>;

  ModelLoader(int party, const Device& device, LinkKind link) : party_(party), device_(device), link_(link) {}

  /// Reads all the parts after `header`.
  [[nodiscard]] std::shared_ptr<const SharedModel> load(const v1::ModelHeader& header,
                                                        const PartSource& source, Protocol protocol,
                                                        const MakeRoom& make_room);

 private:
  const int party_;
  const Device& device_;
  const LinkKind link_;
};

}  // namespace tercet
