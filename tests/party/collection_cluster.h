#pragma once

#include "core/files.h"
#include "tests/party/privacy_cluster.h"

namespace tercet::test {

class Collections : public PrivacyCluster {
 protected:
  // With one turn to compute, a wait in the wrong order would hang.
  Collections() : PrivacyCluster("max_running = 1") {}

  /// The first bytes of every blob that `sql` selects from a party's file.
  [[nodiscard]] std::vector<std::string> stored(int party, const std::string& file, const char* sql) const {
    std::vector<std::string> blobs;
    database(party, file).run(sql, {}, [&](const privacy::Database::Row& row) {
      blobs.push_back(row.text(0).substr(0, 16));
    });
    EXPECT_FALSE(blobs.empty()) << sql;
    return blobs;
  }

  [[nodiscard]] bool on_disk(int party, const std::string& bytes) const {
    for (const auto& entry : std::filesystem::directory_iterator(data(party))) {
      if (entry.is_regular_file() && read_file(entry).find(bytes) != std::string::npos) return true;
    }
    return false;
  }
};

}  // namespace tercet::test
