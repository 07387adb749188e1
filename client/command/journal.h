#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/command/source.h"
#include "tercet/privacy.h"

namespace tercet {

/// The ids of one input that came without any. They follow from a random seed under $TERCET_HOME, so the same
/// input gets the same ids again, and they tell the parties nothing of it.
class Journal {
 public:
  /// For the contributor that the file of the collection's trio names, or else the local one.
  Journal(const sdk::CollectionInfo& collection, bool is_local, const NumberedRecords& input);

  /// One for each record, safe on the disk. With `anew`, they differ from all before, and are those that
  /// later calls give.
  [[nodiscard]] std::vector<std::string> ids(bool anew) const;

  /// All that ids() has ever given.
  [[nodiscard]] std::vector<std::string> past_ids() const;

 private:
  std::filesystem::path file_;
  std::size_t records_;
};

}  // namespace tercet
