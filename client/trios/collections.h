#pragma once

// A collection and its budget live in one trio, its home. These find it, wait for it, and never use another.

#include "client/trios/trios.h"

namespace tercet {

struct HomedCollection {
  std::size_t home;
  RemoteCollection remote;
};

/// Throws bad_input if no trio has it or two do, and `unavailable` if only one that is away can have it.
HomedCollection open_collection(Trios& trios, const std::string& name);
void delete_collection(Trios& trios, const std::string& name);

/// At a trio that has its model, once every trio has said that it has none of that name.
HomedCollection create_collection(Trios& trios, const CollectionSettings& settings);

IdKeys id_keys(Trios& trios, const HomedCollection& collection, bool create, bool with_keyed_ids = false);

/// A record that an attempt stored before it was cut comes back as `present`.
AddResult add_records(Trios& trios, const HomedCollection& collection, const TokenBatch& batch,
                      const std::vector<RecordName>& names);

/// Not repeated once it is sent, since a second attempt could not say what the first withdrew.
std::vector<std::string> remove_records(Trios& trios, const HomedCollection& collection,
                                        const std::vector<std::string>& ids,
                                        const std::vector<std::string>& subjects);

/// Every attempt has the one `request_id`. If that is empty it is a PendingRelease's, and an error that may
/// have followed a charge names it.
NoisedResult release(Trios& trios, const HomedCollection& collection, const privacy::Query& query,
                     std::string& request_id);

SearchResult search(Trios& trios, const HomedCollection& collection, const TokenBatch& query, int matches);

}  // namespace tercet
