#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "client/command/source.h"
#include "tercet/privacy.h"

namespace tercet {

/// The random ids that an input without any was given: by `add --again`, or by a Tercet that derived none.
/// They follow from seeds under $TERCET_HOME. An entry also serves an input that has since grown at its end.
class Journal {
 public:
  /// For the contributor that the file of the collection's trio names, or else the local one.
  Journal(const sdk::CollectionInfo& collection, bool is_local, const NumberedRecords& input);

  /// Gives all the records ids that differ from all before, safe on the disk.
  void begin_anew();

  /// Puts the latest ids in place of the first of `ids`, as far as an entry reaches.
  void replace(std::vector<std::string>& ids) const;

  /// All that the records have ever had from it.
  [[nodiscard]] std::vector<std::string> past_ids() const;

 private:
  std::filesystem::path whole_;
  std::size_t records_;
  std::map<std::size_t, std::filesystem::path> entries_;  ///< By how many of the first records each is for.
};

}  // namespace tercet
