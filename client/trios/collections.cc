#include "client/trios/collections.h"

#include <algorithm>

#include "api/wire.h"
#include "client/cluster/refusals.h"
#include "client/privacy/pending_release.h"
#include "core/error.h"

namespace tercet {
namespace {

enum class Need { one_that_has_it, every_answer };

/// The trio at which any party has a collection of this name.
std::optional<std::size_t> find_home(Trios& trios, const std::string& name, Need need) {
  check_name(name, "collection");
  TrioSet homes;
  const auto ask = [&](Attempt& attempt) {
    attempt.passes_over = true;
    if (attempt.cluster.has_collection(name)) homes.push_back(attempt.trio);
  };
  try {
    trios.survey(trios.all(), ask, [&] { return need == Need::one_that_has_it && !homes.empty(); });
  } catch (const Error& error) {
    if (trios.size() == 1 || error.kind() != ErrorKind::unavailable) throw;
    throw followed_by(error,
                      concat("Collection \"", name, "\" may be there, so no other trio can stand in."));
  }
  if (homes.size() > 1) {
    fail(ErrorKind::bad_input, "both ", trios.file(homes[0]), " and ", trios.file(homes[1]),
         " have a collection \"", name,
         "\", each with its own records and budget. Give only one of the two.");
  }
  return homes.empty() ? std::nullopt : std::optional(homes[0]);
}

/// Without a home, each trio gets to say which collections it does have.
TrioSet home_or_all(Trios& trios, const std::string& name) {
  const std::optional<std::size_t> home =
      trios.size() == 1 ? std::nullopt : find_home(trios, name, Need::one_that_has_it);
  return home ? TrioSet{*home} : trios.all();
}

/// The parties refuse to run a collection's model while a refresh has switched only some of them.
template <class Ask>
auto ask_home(Trios& trios, const HomedCollection& collection, const Ask& ask) {
  return trios.ask({collection.home}, [&](Attempt& attempt) {
    try {
      return ask(attempt);
    } catch (const Error& error) {
      if (error.reason() != Reason::other_sharing || attempt.is_last) throw;
      static_cast<void>(attempt.cluster.identify_model(collection.remote.settings.model));
      fail(ErrorKind::unavailable, error.what());
    }
  });
}

/// The name decides, so that two owners who create it at once meet at one trio.
std::size_t choose_home(Trios& trios, const CollectionSettings& settings) {
  if (trios.size() == 1) return 0;
  TrioSet holders;
  trios.each(trios.all(), [&](Attempt& attempt) {
    if (attempt.cluster.has_model(settings.model)) holders.push_back(attempt.trio);
  });
  return trios.place_for(settings.name, holders.empty() ? trios.all() : holders);
}

bool is_as_asked(const CollectionSettings& found, const CollectionSettings& asked) {
  const auto fields = [](const CollectionSettings& each) {
    return std::tie(each.model, each.budget, each.protocol, each.layout);
  };
  return fields(found) == fields(asked);
}

}  // namespace

HomedCollection open_collection(Trios& trios, const std::string& name) {
  return trios.ask(home_or_all(trios, name), [&](Attempt& attempt) {
    try {
      return HomedCollection{attempt.trio, attempt.cluster.open_collection(name)};
    } catch (const Error& error) {
      attempt.passes_over = error.kind() == ErrorKind::bad_input;
      throw;
    }
  });
}

void delete_collection(Trios& trios, const std::string& name) {
  const std::optional<std::size_t> home = find_home(trios, name, Need::one_that_has_it);
  trios.request({home.value_or(0)}, [&](Attempt& attempt) {
    if (attempt.is_first || !home || attempt.cluster.has_collection(name))
      attempt.cluster.delete_collection(name);
  });
}

HomedCollection create_collection(Trios& trios, const CollectionSettings& settings) {
  // Where some party has the name, the parties refuse it, or else finish a creation that was interrupted.
  const std::optional<std::size_t> taken = find_home(trios, settings.name, Need::every_answer);
  const std::size_t home = taken ? *taken : choose_home(trios, settings);
  return {home, trios.ask({home}, [&](Attempt& attempt) {
            try {
              return attempt.cluster.create_collection(settings);
            } catch (const Error& error) {
              if (taken || attempt.is_first || error.kind() != ErrorKind::bad_input) throw;
              // The attempt that was cut may have made it.
              if (!attempt.cluster.has_collection(settings.name)) throw;
              RemoteCollection made = attempt.cluster.open_collection(settings.name);
              if (!is_as_asked(made.settings, settings)) throw;
              return made;
            }
          })};
}

IdKeys id_keys(Trios& trios, const HomedCollection& collection, bool create, bool with_keyed_ids) {
  return trios.ask({collection.home}, [&](Attempt& attempt) {
    return attempt.cluster.id_keys(collection.remote, create, with_keyed_ids);
  });
}

AddResult add_records(Trios& trios, const HomedCollection& collection, const TokenBatch& batch,
                      const std::vector<RecordName>& names) {
  return ask_home(trios, collection, [&](Attempt& attempt) {
    return attempt.cluster.add_records(collection.remote, batch, names);
  });
}

SearchResult search(Trios& trios, const HomedCollection& collection, const TokenBatch& query, int matches) {
  return ask_home(trios, collection, [&](Attempt& attempt) {
    return attempt.cluster.search(collection.remote, query, matches);
  });
}

std::vector<std::string> remove_records(Trios& trios, const HomedCollection& collection,
                                        const std::vector<std::string>& ids,
                                        const std::vector<std::string>& subjects) {
  bool is_sent = false;
  try {
    return ask_home(trios, collection, [&](Attempt& attempt) {
      attempt.commit();
      is_sent = true;
      return attempt.cluster.remove_records(collection.remote, ids, subjects);
    });
  } catch (const Error& error) {
    if (!is_sent || !may_have_acted(error)) throw;
    throw followed_by(error, "Some parties may still hold these records, so repeat the command.");
  }
}

NoisedResult release(Trios& trios, const HomedCollection& collection, const privacy::Query& query,
                     std::string& request_id) {
  const bool is_drawn = request_id.empty();
  const std::string name =
      concat(collection.remote.id, to_hex(query.digest()), protocol_name(collection.remote.protocol),
             query.query_ids.empty() || query.is_public ? "" : trios.file(collection.home));
  PendingRelease pending(PendingRelease::Kind::release);
  if (is_drawn) {
    pending.begin();
    pending.note(name);
  } else {
    pending.adopt(name, request_id);
  }
  for (const std::string& id : pending.expired_ids()) {
    trios.notice(
        concat("a release like this one was left unfinished over a day ago, and is not taken up. To ask for "
               "its answer, give option `request_id` ",
               id));
  }
  request_id = pending.request_id();
  if (pending.is_resumed())
    trios.notice(concat("finishing an earlier release like this one, under its request id ", request_id));
  const Protocol protocol = collection.remote.protocol;
  try {
    NoisedResult result = ask_home(trios, collection, [&](Attempt& attempt) {
      // Another attempt may draw new noise and be charged for it, which is for the analyst to decide.
      if (detects_cheating(protocol)) attempt.commit();
      return pending.send(protocol,
                          [&] { return attempt.cluster.release(collection.remote, query, request_id); });
    });
    if (is_drawn && !pending.is_resumed()) result.repeated = false;  // It repeats this call's own attempt.
    Cancellable::check();  // A caller that has been stopped would drop the answer.
    pending.forget();
    return result;
  } catch (const Error& error) {
    Cancellable::check();
    if (!pending.may_be_charged()) throw;
    throw followed_by(error, concat("The release may have been charged. Repeat it within a day of its first "
                                    "try, or with option `request_id` ",
                                    request_id, ", ", what_a_repeat_costs(protocol)));
  }
}

}  // namespace tercet
