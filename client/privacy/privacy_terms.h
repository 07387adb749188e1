#pragma once

// Between the SDK's privacy types and those of the parties.

#include <optional>

#include "client/cluster/privacy_calls.h"
#include "client/reporter.h"
#include "tercet/privacy.h"

namespace tercet {

/// The length of a noised request or of a collection's records, unless one is chosen.
int default_fixed_length(const ModelCard& card);

/// Throws bad_input unless parties can keep the promise, and gives notice if it is next to worthless.
privacy::Promise checked_promise(const sdk::Promise& promise, const Reporter& reporter,
                                 bool uses_delta = true);

/// Whether anything but the defaults was chosen.
bool is_chosen(const sdk::Clipping& clipping);

/// For the results of `task`. `default_clip` serves where there is neither a clip nor a profile.
privacy::Clipping make_clipping(const sdk::Clipping& clipping, const ModelCard& card, Task task,
                                std::optional<double> default_clip);

sdk::Budget describe_budget(const privacy::Promise& total, const privacy::Spending& spending);
sdk::Privacy describe_privacy(const privacy::Query& query, const privacy::Answer& answer);

}  // namespace tercet
