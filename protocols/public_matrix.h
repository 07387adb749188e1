#pragma once

// What a party makes of the words of protocols/public_weight.h.

#include "core/device.h"
#include "protocols/public_weight.h"
#include "sharing/replicated.h"

namespace tercet {

/// Throws bad_input unless it has that digest, and no short beyond kLargestShort.
void check_public(const TensorShare& tensor, WeightUse use, std::string_view digest);

/// A matrix or a table on a device. A table is packed transposed, so its scales go on the left of a product.
struct PublicMatrix {
  PublicMatrix(Device& device, const TensorShare& tensor, WeightUse use);

  /// left · thisᵀ modulo 2^bits, for rows of words.
  [[nodiscard]] Buffer multiply(Device& device, const Buffer& left, int bits) const;

  PackedMatrix shorts;
  Buffer scales;  ///< Empty where all are 1.
  bool is_table;
};

/// A plain weight as a party's share of a secret that is all in component 0.
ReplicatedShare share_of_public(std::span<const Word> numbers, int party, Modulus modulus);

}  // namespace tercet
