#pragma once

// All three components of a record are words. Each gets a random difference, and the three add up to zero. A
// party knows two of them and so the third, which is why one key, common to the three, can make them all.

#include "party/serve/joint_call.h"
#include "runtime/collect/noised.h"

namespace tercet::collection {

/// `index` must be new for the key. The second component may be empty.
void add_zero(const Key& key, std::uint64_t index, int party, RecordShares& shares);

/// For stored shares on their way to a client, who is to learn their sum and nothing of any disk. One round.
void pad_afresh(JointCall& joint, RecordShares& shares);
void pad_afresh(JointCall& joint, ResultShare& share);

/// A result's one or two copies, as components.
RecordShares components_of(const ResultShare& share, Protocol protocol);

/// The words of a result of `bits` bits, from as many components as the protocol sends.
std::vector<std::uint64_t> result_words(const RecordShares& shares, int bits, Protocol protocol);

}  // namespace tercet::collection
