#pragma once

// What a party computes for a request to an encoder, once it has a run. SharedModel describes each.

#include "privacy/release_keys.h"
#include "protocols/backend.h"
#include "runtime/collect/noised.h"

namespace tercet {

Inputs take_batch(BackendRun& run, const BatchShare& batch);

ResultShare run_encoder(BackendRun& run, const ModelCard& card, Task task, const BatchShare& batch,
                        Meter* meter = nullptr);
ResultShare run_encoder(BackendRun& run, const ModelCard& card, Task task,
                        const std::function<Inputs()>& input, Meter* meter);

ResultShare run_noised(BackendRun& run, const ModelCard& card, Task task, const BatchShare& batch,
                       const privacy::ReleaseKeys& keys, const privacy::ReleasePlan& plan);

/// The result of `task` as a record has it. It stays shared.
SharedWords kept_result(BackendRun& run, const ModelCard& card, Task task, const BatchShare& batch);

/// For a layout that is not searchable.
RecordShares make_records(BackendRun& run, const ProtocolTraits& traits, const ModelCard& card,
                          const RecordLayout& layout, const BatchShare& batch);

}  // namespace tercet
