#pragma once

#include "core/queue_stamp.h"
#include "gpu/runtime.cuh"

namespace tercet::gpu {

class EventStamp final : public QueueStamp {
 public:
  explicit EventStamp(cudaStream_t stream) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "creating an event");
    event_.reset(event);
    check(cudaEventRecord(event, stream), "recording an event");
  }

  [[nodiscard]] std::chrono::nanoseconds since(const QueueStamp& earlier) const override {
    check(cudaEventSynchronize(event_.get()), "waiting for an event");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, static_cast<const EventStamp&>(earlier).event_.get(),
                               event_.get()),
          "reading an event's time");
    return std::chrono::round<std::chrono::nanoseconds>(
        std::chrono::duration<double, std::milli>(milliseconds));
  }

 private:
  std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> event_ = {nullptr, cudaEventDestroy};
};

}  // namespace tercet::gpu
