#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tercet/privacy.h"
#include "tools/command/collections/file_notes.h"

namespace tercet {

/// Those in the same contributor's part of the journal.
FileNotes file_notes(const sdk::CollectionInfo& collection, bool is_local, const Source& source);

/// The random ids that records without any were given, as noted under $TERCET_HOME. Those of `add --again`
/// are found by each record's derived id. Those of a Tercet that derived none follow from the seeds of an
/// entry, which serves one input, and any that has since grown at its end.
class Journal {
 public:
  /// For the contributor that the file of the collection's trio names, or else the local one. `derived` has
  /// the records' derived ids, or is empty if the contributor has no key.
  Journal(const sdk::CollectionInfo& collection, bool is_local, const NumberedRecords& input,
          std::vector<std::string> derived);

  /// Gives all the records ids that differ from all before, safe on the disk.
  void begin_anew() const;

  /// For each record. An entry's id counts only while it is among the contributor's `clear_ids`.
  [[nodiscard]] std::vector<std::string> latest_ids(const std::set<std::string>& clear_ids) const;

  /// All that the records have ever had.
  [[nodiscard]] std::vector<std::string> past_ids() const;

  /// Those of `clear_ids` that may be from an entry for another form of the input. Nothing tells their texts.
  [[nodiscard]] std::vector<std::string> unmatched(const std::set<std::string>& clear_ids) const;

 private:
  std::vector<std::string> derived_;
  std::filesystem::path
      again_;  ///< Each line has a derived id, a space, and an id that the record was given.
  std::map<std::size_t, std::filesystem::path> entries_;  ///< By how many of the first records each is for.
};

}  // namespace tercet
