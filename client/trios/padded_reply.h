#pragma once

#include <memory>

#include "client/trios/served_model.h"

namespace tercet {

/// Where the parties may see a reply end.
enum class ReplyPadding {
  bucket,  ///< After as many tokens as bucket_for() gives, or after all.
  whole,   ///< After all.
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
/// cost up to then. The request runs on a thread of `trios`, where it goes on to where `padding` lets it end,
/// through faults too. It does so also if the sink throws or this thread is cancelled, unless no token has
/// come.
SequenceCost generate_padded(Trios& trios, std::shared_ptr<ServedModel> model, const Prompt& prompt,
                             ReplyPadding padding, const ReplyReader& reader);

}  // namespace tercet
