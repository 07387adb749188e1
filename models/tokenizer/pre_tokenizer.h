#pragma once

#include <functional>
#include <memory>
#include <span>

#include "models/tokenizer/spec.h"
#include "models/tokenizer/unicode.h"

namespace tercet {

/// Cuts normalised text into words, which no token spans.
class PreTokenizer {
 public:
  /// The view is not empty, and lasts only for the call.
  using TakeWord = std::function<void(TextView word)>;

  virtual ~PreTokenizer() = default;

  /// `text` is not empty.
  virtual void split(TextView text, const TakeWord& take) const = 0;
};

std::unique_ptr<PreTokenizer> make_pre_tokenizer(std::span<const PreTokenizerStep> steps);

}  // namespace tercet
