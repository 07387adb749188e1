#pragma once

#include <mutex>
#include <string>

#include "client/reporter.h"
#include "client/trios/draft_schedule.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// Proposes what followed the longest earlier occurrence of the text's last few tokens.
std::shared_ptr<const DraftSource> lookup_drafts();

/// What option `draft` names, for one model. It keeps the checkpoint that was used last. Thread-safe.
class DraftSources {
 public:
  /// Throws bad_input for a checkpoint that is no decoder, or that does not tokenize as `tokenizer` does.
  std::shared_ptr<const DraftSource> open(const std::string& name, const Tokenizer& tokenizer,
                                          const Reporter& reporter);

 private:
  std::mutex mutex_;
  std::string name_;
  std::shared_ptr<const DraftSource> source_;
};

}  // namespace tercet
