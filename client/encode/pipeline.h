#pragma once

#include <functional>
#include <memory>
#include <span>

#include "client/encode/record_encoder.h"
#include "client/generate/conversations.h"
#include "client/generate/draft_sources.h"
#include "client/reporter.h"
#include "client/runner.h"
#include "models/tokenizer/tokenizer.h"
#include "tercet/client.h"

namespace tercet {

/// Takes records to a model's raw outputs: tokenizes, checks, pads, runs, and restores the order.
class Pipeline {
 public:
  /// `outputs` has outputs_per_record() numbers, for a length that may include padding.
  using Deliver =
      std::function<void(std::size_t index, std::span<const Token> tokens, std::vector<float> outputs)>;

  Pipeline(std::unique_ptr<Runner> runner, Reporter reporter);

  [[nodiscard]] const ModelCard& card() const { return runner_->card(); }
  [[nodiscard]] const Tokenizer& tokenizer() const { return tokenizer_; }
  [[nodiscard]] const Reporter& reporter() const { return reporter_; }
  [[nodiscard]] Runner& runner() const { return *runner_; }
  [[nodiscard]] Conversations& conversations() const { return conversations_; }
  [[nodiscard]] DraftSources& draft_sources() const { return draft_sources_; }

  /// Throws bad_input for options that the model cannot take.
  [[nodiscard]] RecordEncoder encoder(const sdk::RunOptions& options) const;

  /// Checks every record before it prepares the model or sends anything. After each request it
  /// delivers what is finished: with `in_order`, up to the first result that is missing.
  sdk::Cost run(Task task, std::span<const sdk::Record> records, const sdk::RunOptions& options,
                const Deliver& deliver) const;

 private:
  std::unique_ptr<Runner> runner_;
  Reporter reporter_;
  Tokenizer tokenizer_;
  mutable Conversations conversations_;
  mutable DraftSources draft_sources_;
};

}  // namespace tercet
