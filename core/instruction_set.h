#pragma once

namespace tercet {

#ifdef __x86_64__
#define TERCET_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,popcnt")))
#define TERCET_AVX512 __attribute__((target("avx2,fma,bmi,bmi2,popcnt,avx512f,avx512dq")))
#else
#define TERCET_AVX2
#define TERCET_AVX512
#endif

/// Each includes those before it.
enum class InstructionSet { baseline, avx2, avx512 };

/// The best that this processor has.
inline InstructionSet best_instruction_set() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    return wide ? InstructionSet::avx512 : InstructionSet::avx2;
  }
#endif
  return InstructionSet::baseline;
}

}  // namespace tercet
