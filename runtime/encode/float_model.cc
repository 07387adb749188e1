#include "runtime/encode/float_model.h"

#include <algorithm>
#include <climits>

#include "core/error.h"
#include "models/tensors.h"
#include "protocols/clear/clear_engine.h"
#include "protocols/clear/gpu_engine.h"

namespace tercet {
namespace {

constexpr std::size_t kGpuStepTokens = 512;
constexpr std::size_t kMebibyte = 1 << 20;

/// For the tensors of one request, and for cuBLAS.
constexpr std::size_t kWorkingBytes = 1024 * kMebibyte;

/// A decoder needs room for the keys and values of this many tokens, if its context has as many.
constexpr int kCachedTokens = 8192;

}  // namespace

std::string why_unfit_for_gpu(const ModelCard& card, std::size_t free_bytes) {
  const int head_width = card.decoder ? card.decoder->head_width : card.config.width / card.config.heads;
  if (head_width > floats::kWidestHead)
    return concat("the model's heads are ", head_width, " wide, and the GPU's kernels take ",
                  floats::kWidestHead);
  std::size_t count = 0;
  std::size_t largest = 0;
  for (const TensorInfo& tensor : list_tensors(card)) {
    count += tensor.rows * tensor.columns;
    largest = std::max(largest, tensor.rows * tensor.columns);
  }
  if (card.decoder) {
    const std::size_t tokens = std::min(card.config.max_tokens, kCachedTokens);
    count += 2 * tokens * card.config.layers * card.decoder->key_heads * head_width;
  }
  if (const std::size_t bytes = count * sizeof(float) + kWorkingBytes; bytes > free_bytes)
    return concat("the model needs ", bytes / kMebibyte, " MiB of the GPU, which has ",
                  free_bytes / kMebibyte, " free");
  return largest > INT_MAX
             ? "the model has a weight of 2^31 numbers or more, which the GPU's kernels do not take"
             : "";
}

struct FloatModel::State {
  State(const Model& model, DeviceChoice device)
      : card(model.card),
        gpu(open_float_device(device)),
        cpu_weights(model.weights, {model.card.plan, threads}) {
    if (const std::string why = gpu ? why_unfit_for_gpu(model.card, gpu->free_bytes()) : ""; !why.empty()) {
      if (device == DeviceChoice::cuda) fail(ErrorKind::bad_input, why, ". Choose the device cpu or auto.");
      notice = "the float engine computes on the CPU, because " + why;
      gpu.reset();
    }
    engine =
        gpu ? make_gpu_engine(*gpu, model.weights) : std::make_unique<CleartextEngine<float>>(cpu_weights);
    if (!gpu && card.decoder) load_matrices();
  }

  /// A decoder's first step would read them all, but on one core.
  void load_matrices() {
    std::vector<TensorInfo> tensors = list_tensors(card);
    std::ranges::sort(tensors, std::greater(),
                      [](const TensorInfo& each) { return each.rows * each.columns; });
    threads.for_each(tensors.size(), 1, [&](std::size_t i, std::size_t /*end*/) {
      if (tensors[i].use == WeightUse::matrix) cpu_weights.matrix(tensors[i].name);
      if (tensors[i].use == WeightUse::table) cpu_weights.table(tensors[i].name);
    });
  }

  const ModelCard& card;
  std::unique_ptr<FloatDevice> gpu;
  std::string notice;
  ThreadPool threads;
  ClearWeights<float> cpu_weights;
  std::unique_ptr<ReferenceEngine> engine;
};

FloatModel::FloatModel(const Model& model, DeviceChoice device)
    : state_(std::make_unique<State>(model, device)) {}

FloatModel::~FloatModel() = default;

const ModelCard& FloatModel::card() const {
  return state_->card;
}

ReferenceEngine& FloatModel::engine() const {
  return *state_->engine;
}

std::size_t FloatModel::step_tokens() const {
  return state_->gpu ? kGpuStepTokens : kCpuStepTokens;
}

std::string FloatModel::device() const {
  return state_->gpu ? state_->gpu->name() : "cpu";
}

const std::string& FloatModel::notice() const {
  return state_->notice;
}

}  // namespace tercet
