#pragma once

// The tables of collections.sqlite in each of its formats, for Store alone.

namespace tercet::collection {

inline constexpr int kVersion = 1;

// SQLite moves the start of a row, up to a page of it, and may leave a copy that no deletion finds. The rest
// is in overflow pages, which stay where they are and are zeroed when freed. So a page of padding comes
// before the shares, and pages are small.
inline constexpr int kPageBytes = 1024;

inline constexpr const char* kSchema = R"(
CREATE TABLE collections (
  name TEXT PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  scheme TEXT NOT NULL,
  party INTEGER NOT NULL,
  model TEXT NOT NULL,
  epsilon REAL NOT NULL,
  delta REAL NOT NULL,
  tokens INTEGER NOT NULL,
  labels INTEGER NOT NULL,
  embedding INTEGER NOT NULL,
  terms INTEGER NOT NULL,
  records_per_subject INTEGER NOT NULL,
  card_digest TEXT NOT NULL,
  card TEXT NOT NULL
);
CREATE TABLE records (
  number INTEGER PRIMARY KEY,
  collection TEXT NOT NULL,
  id TEXT NOT NULL,
  subject TEXT NOT NULL,
  contributor TEXT NOT NULL,
  tag TEXT NOT NULL,
  checksum BLOB NOT NULL,
  padding BLOB NOT NULL,
  first_component BLOB NOT NULL,
  second_component BLOB NOT NULL,
  UNIQUE (collection, id)
);
-- Lists a collection without reading its shares.
CREATE INDEX records_by_subject ON records (collection, subject, id, contributor, tag);
)";

/// A collection without a row is under masked.
inline constexpr const char* kProtocolsTable =
    "CREATE TABLE protocols (collection TEXT PRIMARY KEY, protocol TEXT NOT NULL) WITHOUT ROWID";

inline constexpr const char* kSealsAndChanges = R"(
ALTER TABLE records ADD COLUMN seal BLOB NOT NULL DEFAULT x'';
CREATE TABLE changes (collection TEXT PRIMARY KEY, applied TEXT NOT NULL, staged TEXT NOT NULL) WITHOUT ROWID
)";

/// A collection without a row is not searchable.
inline constexpr const char* kSearchersTable =
    "CREATE TABLE searchers (collection TEXT PRIMARY KEY, searcher TEXT NOT NULL) WITHOUT ROWID";

/// Follows the id in the `collection` of a staged record.
inline constexpr const char* kStaged = " staged";

/// The same for what is left of a withdrawn record until all three parties have erased it.
inline constexpr const char* kWithdrawn = " withdrawn";

}  // namespace tercet::collection
