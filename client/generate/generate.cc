#include "client/generate/generate.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "client/checks.h"
#include "client/cost.h"
#include "client/generate/prompt.h"
#include "client/generate/reply.h"
#include "client/model_state.h"
#include "client/together.h"
#include "core/error.h"

namespace tercet::sdk {
namespace {

constexpr std::size_t kMostAtOnce = 16;

/// Prompts that several threads work through.
class Job {
 public:
  Job(const Pipeline& model, std::span<const Record> prompts, const Sink<Generation>& sink,
      const GenerateOptions& options)
      : model_(model), prompts_(prompts), sink_(sink), options_(options) {}

  /// Runs one prompt after another, until none is left or any thread has failed. Returns what they cost.
  Cost work(bool awaits_padding) try {
    Cost cost;
    for (std::size_t index = next_++; index < prompts_.size() && !has_failed_; index = next_++) {
      GenerateOptions options = options_;
      options.on_token = [&](Piece piece) {
        piece.index = index;
        bool goes_on = false;
        call_back([&] { goes_on = !options_.on_token || options_.on_token(piece); });
        return goes_on;
      };
      Generation reply = run_reply(model_, to_prompt(model_, prompts_[index].text, options), options);
      add_cost(cost, reply.cost);
      call_back([&] { deliver(index, std::move(reply)); });
      // A thread that takes no more prompts may leave its padding to run.
      if (awaits_padding || next_ < prompts_.size()) add_padding(cost);
    }
    return cost;
  } catch (...) {
    has_failed_ = true;
    throw;
  }

 private:
  /// The user's callbacks run one at a time, and not at all after one has thrown.
  void call_back(const std::function<void()>& call) {
    const std::lock_guard lock(calling_back_);
    try {
      if (!has_failed_) call();
    } catch (...) {
      has_failed_ = true;
      throw;
    }
  }

  void deliver(std::size_t index, Generation reply) {
    sink_(index, std::move(reply));
    model_.reporter().progress({"generating", ++delivered_, prompts_.size(), Progress::Unit::records});
  }

  const Pipeline& model_;
  std::span<const Record> prompts_;
  const Sink<Generation>& sink_;
  const GenerateOptions& options_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<bool> has_failed_ = false;

  std::mutex calling_back_;
  std::size_t delivered_ = 0;
};

}  // namespace

Prompt to_prompt(const Pipeline& model, const std::string& text, const GenerateOptions& options) {
  const int context = model.card().config.max_tokens;
  if (text.size() > most_bytes_for(context)) {
    fail(ErrorKind::bad_input, "the prompt has ", text.size(), " bytes, and the model's context is ", context,
         " tokens, reply included. Shorten the prompt.");
  }
  return prompt_to_continue(model.card(), token_ids(model.tokenizer(), text, {}), options);
}

Generation Model::generate(const std::string& prompt, const GenerateOptions& options) const {
  check_generation(state_->card(), options);
  const Prompt request = to_prompt(*state_, prompt, options);
  prepare_replies(*state_, options);
  return run_reply(*state_, request, options);
}

Cost Model::generate_each(const std::vector<Record>& prompts, const Sink<Generation>& sink,
                          const GenerateOptions& options) const {
  std::map<std::size_t, Generation> waiting;
  std::size_t delivered = 0;
  const auto in_order = [&](std::size_t index, Generation reply) {
    waiting.emplace(index, std::move(reply));
    while (auto due = waiting.extract(delivered)) sink(delivered++, std::move(due.mapped()));
  };
  return generate_unordered(*state_, prompts, in_order, options, /*awaits_padding=*/false);
}

Cost generate_unordered(const Pipeline& model, const std::vector<Record>& prompts,
                        const Sink<Generation>& sink, const GenerateOptions& options, bool awaits_padding) {
  check_generation(model.card(), options);
  refuse_pairs(prompts, "generate");
  for (std::size_t index = 0; index < prompts.size(); ++index) {
    try {
      (void)to_prompt(model, prompts[index].text, options);
    } catch (const Error& error) {
      if (prompts.size() == 1 && prompts[index].name.empty()) throw;
      fail(error, record_name(prompts, index), ": ", error.what());
    }
  }
  if (prompts.empty()) return {};
  prepare_replies(model, options);

  const Stopwatch stopwatch;
  model.reporter().progress({"generating", 0, prompts.size(), Progress::Unit::records});
  Job job(model, prompts, sink, options);
  std::vector<Cost> threads(std::min(kMostAtOnce, prompts.size()));
  run_together(threads.size(), [&](std::size_t thread) { threads[thread] = job.work(awaits_padding); });

  // Each thread's requests count the steps that they shared whole, so a sum would count them many times.
  Cost cost = *std::max_element(threads.begin(), threads.end(),
                                [](const Cost& left, const Cost& right) { return left.bytes < right.bytes; });
  if (std::ranges::any_of(threads, lacks_traffic)) clear_traffic(cost);
  cost.seconds = stopwatch.seconds();
  cost.requests = prompts.size();
  return cost;
}

}  // namespace tercet::sdk
