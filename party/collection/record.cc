#include "party/collection/record.h"

#include "api/privacy_wire.h"
#include "core/error.h"

namespace tercet::collection {

void write_settings(const Settings& collection, v1::CollectionEntry& entry) {
  entry.set_name(collection.name);
  entry.set_id(collection.id);
  *entry.mutable_settings() = to_message(collection.model, collection.budget, collection.layout);
  entry.set_protocol(std::string(protocol_name(collection.protocol)));
  entry.set_card_digest(collection.card_digest);
  entry.set_searcher(collection.searcher);
}

Settings read_settings(const v1::CollectionEntry& entry) {
  return {.name = entry.name(),
          .id = entry.id(),
          .model = entry.settings().model(),
          .card_digest = entry.card_digest(),
          .budget = read_promise(entry.settings().budget()),
          .layout = read_layout(entry.settings()),
          .protocol = parse_protocol(entry.protocol()),
          .searcher = entry.searcher()};
}

std::string Settings::fingerprint() const {
  return concat(name, ' ', id, ' ', model, ' ', card_digest, ' ', std::hexfloat, budget.epsilon, ' ',
                budget.delta, ' ', layout.tokens, ' ', layout.labels, layout.embedding, layout.terms, ' ',
                layout.records_per_subject, protocol_suffix(protocol),
                layout.searchable ? " searchable by " + searcher : "");
}

Settings Settings::answers() const {
  Settings shelf = *this;
  shelf.id += " answers";
  return shelf;
}

Settings Settings::id_keys() const {
  Settings shelf = *this;
  shelf.id += " keys";
  return shelf;
}

ShareDigests HeldRecord::digests(const Settings& collection) const {
  const auto of = [&](const std::vector<std::uint64_t>& words) {
    return Sha256()
        .add(collection.id)
        .add(":")
        .add(record.mark())
        .add(std::as_bytes(std::span(words)))
        .finish();
  };
  return {of(components[0]), of(components[1])};
}

Digest Record::mark() const {
  Sha256 hash;
  for (const std::string* field : {&id, &subject, &contributor, &tag}) {
    hash.add(std::to_string(field->size())).add(":").add(*field);
  }
  return hash.finish();
}

}  // namespace tercet::collection
