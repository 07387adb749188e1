// These need no GPU.

#include <climits>
#include <map>

#include "tests/kernels/fixture.h"

namespace tercet::test {
namespace {

using testing::HasSubstr;

/// Valid arguments, under their names in the header, but for those that were changed. It notes which are
/// read.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, double> changed = {}) : changed_(std::move(changed)) {}

  /// It is host memory, so that no call launches anything.
  template <class Number = float>
  Number* pointer(const std::string& name) {
    alignas(16) static std::array<std::byte, 32> memory;
    const auto offset = static_cast<int>(read(name, 16, pointers));
    return offset == 0 ? nullptr : reinterpret_cast<Number*>(memory.data() + offset);
  }

  int size(const std::string& name) { return static_cast<int>(read(name, 8, sizes)); }
  int other(const std::string& name) { return static_cast<int>(read(name, 1, others)); }
  float real(const std::string& name) { return static_cast<float>(read(name, 1, reals)); }

  std::vector<std::string> pointers, sizes, others, reals;

 private:
  double read(const std::string& name, double usual, std::vector<std::string>& names) {
    names.push_back(name);
    return changed_.contains(name) ? changed_.at(name) : usual;
  }

  std::map<std::string, double> changed_;
};

#define HEADS a.size("num_heads"), a.size("num_kv_heads"), a.size("head_dim")
#define MATRICES a.size("M"), a.size("N"), a.size("K"), a.pointer("A"), a.pointer("B"), a.pointer("C")
#define ROPE \
  a.pointer("q"), a.pointer("k"), a.size("batch_size"), a.size("seq_len"), HEADS, a.real("freq_base")
#define ATTENTION                                                                            \
  a.pointer("q"), a.pointer("k"), a.pointer("v"), a.pointer("output"), a.size("batch_size"), \
      a.size("seq_q"), a.size("seq_k"), HEADS
#define NOISE a.real("clip_norm"), a.real("sigma"), 0
#define LOGITS \
  a.pointer("logits"), a.pointer<int>("output_tokens"), a.size("batch_size"), a.size("vocab_size")
#define FUNCTION(name, ...)                                \
  {                                                        \
#name, [](Arguments & a) { return name(__VA_ARGS__); } \
  }

const std::map<std::string, int (*)(Arguments&)> kFunctions = {
    FUNCTION(cuda_gemm, MATRICES),
    FUNCTION(cuda_gemm_batched, a.size("batch_size"), MATRICES),
    FUNCTION(cuda_rope, ROPE),
    FUNCTION(cuda_rope_neox, ROPE),
    FUNCTION(cuda_attention_prefill, ATTENTION),
    FUNCTION(cuda_attention_decode, a.pointer("q"), a.pointer("k_cache"), a.pointer("v_cache"),
             a.pointer("output"), a.size("batch_size"), a.size("cache_len"), HEADS),
    FUNCTION(cuda_attention_decode_paged, a.pointer("q"), a.pointer("k_pages"), a.pointer("v_pages"),
             a.pointer<int>("page_table"), a.pointer<int>("cache_lens"), a.pointer("output"),
             a.size("batch_size"), a.size("num_pages"), a.size("page_size"), a.size("pages_per_seq"), HEADS),
    FUNCTION(cuda_attention_tiled, ATTENTION, a.other("dtype"), a.other("causal")),
    FUNCTION(cuda_attention_tiled_simulate_noise, ATTENTION, a.other("dtype"), a.other("causal"), NOISE),
    FUNCTION(cuda_simulate_noise, a.pointer("rows"), a.size("num_rows"), a.size("head_dim"), a.other("dtype"),
             NOISE),
    FUNCTION(cuda_rmsnorm, a.pointer("input"), a.pointer("weight"), a.pointer("output"), a.size("batch_size"),
             a.size("seq_len"), a.size("hidden_dim"), a.real("eps")),
    FUNCTION(cuda_greedy_sampling, LOGITS),
    FUNCTION(cuda_temperature_scaling, a.pointer("logits"), a.size("batch_size"), a.size("vocab_size"),
             a.real("temperature")),
    FUNCTION(cuda_top_k_sampling, LOGITS, a.size("top_k"), a.real("temperature"), 0)};

void expect_refusal(const std::string& function, const std::string& name, double value,
                    const std::string& cause) {
  Arguments arguments({{name, value}});
  EXPECT_EQ(kFunctions.at(function)(arguments), TERCET_KERNELS_BAD_ARGUMENT)
      << function << ": " << name << " = " << value;
  EXPECT_THAT(tercet_kernels_last_error(),
              testing::AllOf(testing::StartsWith(function + ": "), HasSubstr(cause)));
}

TEST(KernelArguments, ValidOnesGetAsFarAsTheGpu) {
  const bool has_gpu = open_float_device(DeviceChoice::automatic) != nullptr;
  for (const auto& [function, call] : kFunctions) {
    Arguments valid;
    EXPECT_EQ(call(valid), has_gpu ? TERCET_KERNELS_BAD_ARGUMENT : TERCET_KERNELS_NO_GPU) << function;
    EXPECT_THAT(tercet_kernels_last_error(),
                HasSubstr(has_gpu ? "is not in the memory" : "there is no usable GPU"));
  }
}

TEST(KernelArguments, EachBadOneIsRefusedByName) {
  for (const auto& [function, call] : kFunctions) {
    Arguments used;
    call(used);
    for (const std::string& name : used.pointers) {
      expect_refusal(function, name, 0, name + " is null");
      expect_refusal(function, name, 17, name + " must start on");
    }
    for (const std::string& name : used.sizes) {
      for (const int size : {0, -1, INT_MIN})
        expect_refusal(function, name, size, concat(name, " is ", size));
      // The second wraps to 0 in a product of ints.
      for (const int size : {INT_MAX, 1 << 29}) {
        if (name != "top_k") expect_refusal(function, name, size, "2^31 elements");
      }
      if (name == "num_kv_heads") {
        for (const int heads : {3, 16}) expect_refusal(function, name, heads, "does not divide");
      }
    }
    for (const std::string& name : used.reals) {
      for (const float value : {-1.0F, NAN, INFINITY}) expect_refusal(function, name, value, name + " is ");
      if (name != "eps" && name != "sigma") expect_refusal(function, name, 0, name + " is 0");
    }
  }
}

TEST(KernelArguments, ShapesThatAKernelCannotTakeAreRefused) {
  for (const char* function : {"cuda_rope", "cuda_rope_neox"})
    expect_refusal(function, "head_dim", 7, "even");
  for (const char* function :
       {"cuda_attention_prefill", "cuda_attention_decode", "cuda_attention_decode_paged"})
    expect_refusal(function, "head_dim", 257, "at most 256");
  for (const char* function : {"cuda_attention_prefill", "cuda_attention_tiled"})
    expect_refusal(function, "seq_q", 9, "causal");
  for (const char* function :
       {"cuda_attention_tiled", "cuda_attention_tiled_simulate_noise", "cuda_simulate_noise"}) {
    expect_refusal(function, "head_dim", 12, "a multiple of 8");
    expect_refusal(function, "head_dim", 136, "at most 128");
    expect_refusal(function, "dtype", 0, "dtype is 0");
  }
  expect_refusal("cuda_attention_tiled", "k", 8, "16 bytes");
  expect_refusal("cuda_attention_decode_paged", "pages_per_seq", 1 << 22, "at most 16777216");
}

}  // namespace
}  // namespace tercet::test
