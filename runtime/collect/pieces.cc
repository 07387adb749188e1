#include "runtime/collect/pieces.h"

#include <algorithm>
#include <deque>
#include <future>

namespace tercet {

void each_piece(const StoredRecords& records, std::size_t at_once,
                const std::function<void(const RecordShares& piece, std::size_t count)>& visit) {
  // One piece comes from the disk while the checksums of another are checked.
  constexpr std::size_t kAhead = 2;
  const auto count_from = [&](std::size_t first) { return std::min(at_once, records.count - first); };
  std::deque<std::future<RecordShares>> coming;
  for (std::size_t first = 0, asked = 0; first < records.count; first += at_once) {
    // This policy reads on the caller's thread if no other can be started.
    for (; asked < records.count && coming.size() <= kAhead; asked += at_once) {
      coming.push_back(std::async(std::launch::async | std::launch::deferred, std::cref(records.read), asked,
                                  count_from(asked)));
    }
    visit(coming.front().get(), count_from(first));
    coming.pop_front();
  }
}

}  // namespace tercet
