#pragma once

// Between privacy.proto and the library's types, for parties and clients alike.

#include "api/methods.h"
#include "api/privacy.pb.h"
#include "api/wire.h"
#include "privacy/ledger/ledger.h"

namespace tercet {

inline constexpr std::string_view kFloorNeedsBudget =
    "a floor of noise needs a budget, or a client repeats its request and averages the noise away. Give "
    "--budget-epsilon E.";

/// The ids in one request to remove records, and the subjects.
inline constexpr std::size_t kMostWithdrawn = 10'000;

/// Throws bad_input unless the id of a record or a request, or a subject, may be `text`. It is not shown.
void check_label(std::string_view text, std::string_view what);

/// A keyed id is this prefix, the encrypted id, a dot, and a keyed hash of the record's content.
/// A subject's keyed hash starts with it too.
inline constexpr std::string_view kKeyedPrefix = "keyed:";

/// A keyed id up to and with its dot, which is what names a record. Any other id whole.
std::string_view naming_part(std::string_view id);

inline bool is_keyed(std::string_view id) {
  return id.starts_with(kKeyedPrefix) && naming_part(id).ends_with('.');
}

/// check_label() for an id as the parties store it.
void check_stored_id(std::string_view id);

/// The most ids in one IdKeysReply.
inline constexpr std::size_t kMostListedIds = 10'000;

v1::Promise to_message(const privacy::Promise& promise);
v1::Spending to_message(const privacy::Spending& spending);
v1::Query to_message(const privacy::Query& query);
v1::CollectionSettings to_message(const std::string& model, const privacy::Promise& budget,
                                  const RecordLayout& layout);

// These leave the values unchecked.
privacy::Promise read_promise(const v1::Promise& message);
privacy::Spending read_spending(const v1::Spending& message);
privacy::Query read_query(const v1::Query& message);
RecordLayout read_layout(const v1::CollectionSettings& message);

}  // namespace tercet
