#!/usr/bin/env bash
# Checks formatting and runs the linters. Any warning fails.
# Usage: scripts/lint.sh [format] [shell] [python] [cpp]   (all four by default)
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages clang-format clang-tidy python3-venv shellcheck

# sources REGEX: the project's files whose paths end so, each followed by a NUL.
sources() {
  find . -regextype posix-extended -type d -regex '\./(build|build-.*|shared|\..*)' ! -name .ci -prune \
    -o -type f -regex ".*$1" -printf '%P\0' | sort -z
}

check_format() {
  sources '\.(h|cc|cu|cuh|proto)' | xargs -0 clang-format --dry-run --Werror
}

check_shell() {
  sources '(\.sh|/\.ci/run)' | xargs -0 shellcheck --external-sources
}

check_python() {
  local venv=build/lint/venv
  if ! cmp -s scripts/lint-requirements.txt $venv/requirements.txt; then
    python3 -m venv --clear $venv &&
      $venv/bin/pip install --quiet --disable-pip-version-check -r scripts/lint-requirements.txt &&
      cp scripts/lint-requirements.txt $venv/requirements.txt || return
  fi
  sources '\.py' | xargs -0 -r $venv/bin/ruff check --no-cache --config scripts/ruff.toml &&
    sources '\.py' | xargs -0 -r $venv/bin/ruff format --check --no-cache --config scripts/ruff.toml &&
    sources '\.py' | xargs -0 -r $venv/bin/mypy --strict --ignore-missing-imports --cache-dir build/lint/mypy
}

check_cpp() {
  # clang-tidy needs the compile commands and the generated headers.
  build all -DTERCET_TESTS=ON || return
  # The commands are GCC's. Clang does not know some of its code-generation flags and warnings.
  sed -E 's/ (-f[a-z][^ "]*|--param[= ][^ "]*|-Werror)//g' build/compile_commands.json \
    >build/lint/compile_commands.json
  # Files that this build leaves out, such as the CUDA module's without nvcc, have no command.
  local file
  sources '\.cc' | while IFS= read -r -d '' file; do
    if grep -qF "/$file\"" build/lint/compile_commands.json; then printf '%s\0' "$file"; fi
  done | xargs -0 -n 1 -P "$jobs" clang-tidy -p build/lint --quiet --extra-arg=-w
}

mkdir -p build/lint
(($# > 0)) || set -- format shell python cpp
failed=()
for check in "$@"; do
  echo "== $check"
  "check_$check" || failed+=("$check")
done
if ((${#failed[@]} > 0)); then
  echo "error: these checks failed: ${failed[*]}" >&2
  exit 1
fi
