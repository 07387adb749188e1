// The C library's choice of tokens.

#include "gpu/c_api/call.h"
#include "gpu/floats/launch.h"
#include "tercet/kernels.h"

using namespace tercet::floats;

namespace {

int sample(const char* function, const Sample& step) {
  const auto check = [&](Call& call) {
    call.reads<float>({"logits", step.logits}, {{"batch_size", step.rows}, {"vocab_size", step.vocabulary}});
    call.writes<int>({"output_tokens", step.tokens}, {{"batch_size", step.rows}});
    Call::count("", {{"top_k", step.candidates}});
    require_positive({"temperature", step.temperature});
  };
  return Call::run(function, check, [&] { launch(step); });
}

}  // namespace

int cuda_greedy_sampling(const float* logits, int* output_tokens, int batch_size, int vocab_size) {
  return sample(__func__, {logits, output_tokens, batch_size, vocab_size});
}

int cuda_top_k_sampling(const float* logits, int* output_tokens, int batch_size, int vocab_size, int top_k,
                        float temperature, uint64_t seed) {
  return sample(__func__, {logits, output_tokens, batch_size, vocab_size, top_k, temperature, seed});
}

int cuda_temperature_scaling(float* logits, int batch_size, int vocab_size, float temperature) {
  const auto check = [&](Call& call) {
    call.writes<float>(TERCET_NAMED(logits), {TERCET_NAMED(batch_size), TERCET_NAMED(vocab_size)});
    require_positive(TERCET_NAMED(temperature));
  };
  return Call::run(__func__, check, [&] { launch(Divide{logits, batch_size * vocab_size, temperature}); });
}
