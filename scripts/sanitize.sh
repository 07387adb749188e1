#!/usr/bin/env bash
# Builds everything with sanitizers, and runs the tests.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

presets=()
while [[ ${1-} =~ ^(asan-ubsan|asan|ubsan|tsan)$ ]]; do
  presets+=("$1")
  shift
done
if (($# > 0)) && [[ $1 != -- ]]; then
  echo "usage: scripts/sanitize.sh [PRESET...] [-- CTEST_OPTION...]" >&2
  echo "  PRESET  asan-ubsan, asan, ubsan or tsan. By default the first and the last." >&2
  exit 2
fi
((${#presets[@]} > 0)) || presets=(asan-ubsan tsan)

for preset in "${presets[@]}"; do
  build_sanitized "$preset" all
  ctest --preset "$preset" --parallel "$jobs" "${@:2}"
  if (($# == 0)); then
    UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1 TERCET_BUILD=build-$preset \
      run_pytest tests/python/test_{files,gateway_routes,gateway_server}.py
  fi
done
