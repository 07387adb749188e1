#pragma once

#include <cublas_v2.h>

#include "core/error.h"

namespace tercet::gpu {

inline void check(cublasStatus_t status, const char* doing) {
  ensure(status == CUBLAS_STATUS_SUCCESS, "cuBLAS failed while ", doing, ": ", cublasGetStatusString(status));
}

}  // namespace tercet::gpu
