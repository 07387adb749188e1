#include "client/generate/draft_sources.h"

#include <algorithm>
#include <array>

#include "client/checkpoint.h"
#include "client/cluster/refusals.h"
#include "protocols/clear/sampler.h"
#include "runtime/encode/float_model.h"
#include "runtime/generate/clear_sequence.h"

namespace tercet {
namespace {

using Ids = std::vector<std::int32_t>;
using std::chrono::microseconds;

class Lookup final : public DraftSource {
 public:
  [[nodiscard]] std::unique_ptr<Drafter> start() const override { return std::make_unique<Search>(); }
  [[nodiscard]] microseconds allowance(int /*tokens*/, int slots) const override {
    return microseconds(2000 + slots / 16);
  }

 private:
  class Search final : public Drafter {
    void propose(std::span<const std::int32_t> text, std::span<const std::uint32_t> draws,
                 const TokenSink& sink) override {
      constexpr std::size_t kLongestMatch = 4;
      std::size_t longest = 0;
      std::size_t next = text.size() - 1;
      for (std::size_t end = 1; end < text.size(); ++end) {
        std::size_t match = 0;
        while (match < std::min(end, kLongestMatch) && text[end - 1 - match] == text[text.size() - 1 - match])
          ++match;
        if (match < longest) continue;
        longest = match;
        next = end;
      }
      // A draft that reaches the end of the text goes round again, as the text itself would.
      for (std::size_t i = 0; i < draws.size() && sink(text[next + i % (text.size() - next)]);) ++i;
    }
  };
};

/// Every draft takes the same passes through the model, each of as many tokens, whatever was accepted.
class ModelDrafter final : public Drafter {
 public:
  explicit ModelDrafter(const FloatModel& model)
      : model_(model),
        config_(model.card().config),
        sequence_(model.card(), model.engine(), model.step_tokens()) {}

  /// It reads padding too, so that its work shows only the prompt's bucket.
  void begin(const Prompt& prompt, const std::stop_token& stop) override {
    sampling_ = prompt.shape.sampling;
    Ids padded = prompt.ids;
    padded.resize(std::min(prompt.shape.prompt_tokens, config_.max_tokens));
    for (std::size_t first = 0; first < padded.size() && !stop.stop_requested();
         first += model_.step_tokens())
      read(std::span(padded).subspan(first, std::min(model_.step_tokens(), padded.size() - first)), 0);
  }

  void propose(std::span<const std::int32_t> text, std::span<const std::uint32_t> draws,
               const TokenSink& sink) override {
    // Beyond its context it only keeps up the work.
    text = text.first(
        std::min(text.size(), std::max<std::size_t>(config_.max_tokens, draws.size() + 2) - draws.size()));
    const auto common = static_cast<std::size_t>(std::ranges::mismatch(read_, text).in1 - read_.begin());
    read_.resize(std::min(common, text.size() - std::min<std::size_t>(text.size(), 2)));
    sequence_.rewind(read_.size());
    Ids next(text.begin() + std::ssize(read_), text.end());
    for (const std::uint32_t draw : draws) {
      next = {choose_token(read(next, 1), sampling_, draw)};
      if (!sink(next[0])) return;
    }
  }

 private:
  std::vector<float> read(std::span<const std::int32_t> ids, std::size_t wanted) {
    read_.insert(read_.end(), ids.begin(), ids.end());
    Ids known(ids.begin(), ids.end());
    for (std::int32_t& id : known) id = std::min(id, config_.vocabulary - 1);
    return sequence_.step(known, wanted);
  }

  const FloatModel& model_;
  const ModelConfig& config_;
  ClearSequence sequence_;
  Sampling sampling_;
  Ids read_;
};

class DraftModel final : public DraftSource {
 public:
  explicit DraftModel(Model model) : model_(std::move(model)), engine_(model_, DeviceChoice::automatic) {
    ModelDrafter drafter(engine_);
    drafter.begin({.shape = {.sampling = {.temperature = 1}}}, {});
    std::array<microseconds, 4> times{};  // The first also loads the weights.
    for (microseconds& time : times) {
      const auto start = std::chrono::steady_clock::now();
      drafter.propose(Ids(2), std::array<std::uint32_t, 2>{}, [](std::int32_t /*id*/) { return true; });
      time = std::chrono::ceil<microseconds>((std::chrono::steady_clock::now() - start) / 2);
    }
    std::ranges::sort(times);
    token_time_ = times[1];
  }

  [[nodiscard]] std::unique_ptr<Drafter> start() const override {
    return std::make_unique<ModelDrafter>(engine_);
  }

  /// A quarter is spare. Attention takes as long as the rest of a layer once there are four slots for each
  /// column.
  [[nodiscard]] microseconds allowance(int tokens, int slots) const override {
    const double passes = 1.25 * tokens * (1 + slots / (4.0 * model_.card.config.width));
    return microseconds(2000) + std::chrono::ceil<microseconds>(passes * token_time_);
  }

 private:
  Model model_;
  FloatModel engine_;
  microseconds token_time_{};  ///< Measured on no text.
};

Ids sample_ids(const Tokenizer& tokenizer) {
  Ids ids;
  for (const Token& token : tokenizer.encode("The 12 keepers of a lighthouse wrote:\n  naïve_value = [3, 4]",
                                             {}, {.special = false}))
    ids.push_back(token.id);
  return ids;
}

}  // namespace

std::shared_ptr<const DraftSource> lookup_drafts() {
  return std::make_shared<Lookup>();
}

std::shared_ptr<const DraftSource> DraftSources::open(const std::string& name, const Tokenizer& tokenizer,
                                                      const Reporter& reporter) try {
  if (name == "lookup") return lookup_drafts();
  const std::lock_guard lock(mutex_);
  if (source_ && name == name_) return source_;
  Model model = load_model(find_checkpoint(name, reporter));
  if (!model.card.decoder) fail(ErrorKind::bad_input, '"', name, "\" does not generate text");
  if (sample_ids(Tokenizer(model.card.tokenizer_files)) != sample_ids(tokenizer))
    fail(ErrorKind::bad_input, '"', name, "\" has another tokenizer than the model that it is to draft for");
  source_ = std::make_shared<DraftModel>(std::move(model));
  name_ = name;
  return source_;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::bad_input) throw;
  throw followed_by(error, "Give option `draft` a smaller model of the same family, or the word lookup.");
}

}  // namespace tercet
