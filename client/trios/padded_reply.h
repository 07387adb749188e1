#pragma once

#include <memory>

#include "client/trios/drafted_reply.h"

namespace tercet {

/// Where the parties may see a reply end.
enum class ReplyPadding {
  bucket,  ///< After as many tokens as bucket_for() gives, or after all.
  whole,   ///< After all.
};

struct ReplyPlan {
  ReplyPadding padding = ReplyPadding::bucket;
  std::shared_ptr<HeldCache> cache{};  ///< Of its conversation, if the prompt is kept.
  TurnSize size{};                     ///< With a cache.
  std::shared_ptr<const DraftSource> drafts{};
  std::optional<int> draft_tokens{};
};

/// How a reply's tokens are taken.
struct ReplyReader {
  /// Says whether the text goes on after each token. It is quick, runs none of the user's code, and is called
  /// on any thread, ahead of `sink`, but not once generate_padded() has returned.
  TokenSink goes_on;

  /// Wants no more where `goes_on` said so, or before. The parties never wait for it.
  TokenSink sink;
};

/// Passes a reply's tokens to the sink on this thread, and returns as soon as that wants no more, with the
/// cost up to then. The request runs on a thread of `trios`, where it goes on to where its padding lets it
/// end, through faults too. It does so also if the sink throws or this thread is cancelled, unless no token
/// has come.
SequenceCost generate_padded(Trios& trios, std::shared_ptr<ServedModel> model, const Prompt& prompt,
                             const ReplyPlan& plan, const ReplyReader& reader);

}  // namespace tercet
