#!/usr/bin/env bash
# Checks formatting and runs the linters. Any warning fails.
# Usage: scripts/lint.sh [format] [shell] [python] [cpp]   (all four by default)
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages clang-format shellcheck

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
  make_venv $venv scripts/lint-requirements.txt || return
  sources '\.pyi?' | xargs -0 -r $venv/bin/ruff check --no-cache --config scripts/ruff.toml &&
    sources '\.pyi?' | xargs -0 -r $venv/bin/ruff format --check --no-cache --config scripts/ruff.toml &&
    sources '\.pyi?' | grep -zv '^tests/python/' |
    xargs -0 -r $venv/bin/mypy --strict --ignore-missing-imports --cache-dir build/lint/mypy
}

# Parsed once, for all files. One check walks all that is precompiled, so a header that few files use, such
# as JSON's or Protobuf's, would cost more than it saves.
common_headers=(
  algorithm array chrono cmath condition_variable filesystem functional map memory mutex optional span
  sstream string thread vector
)

# A precompiled header serves only files with its own choice of these.
code_flags=(-O2 -fPIC)

# precompile NAME HEADER...: writes build/lint/NAME.pch.
precompile() {
  printf '#include <%s>\n' "${@:2}" >"build/lint/$1.h"
  clang++-22 -std=c++20 "${code_flags[@]}" -fpch-instantiate-templates -x c++-header "build/lint/$1.h" \
    -o "build/lint/$1.pch"
}

# tidy_each PROGRAM [PRECOMPILED]: checks each file on the input, as `sources` lists them, unless it has passed
# as it is now. Passes are kept beside ccache's folder, so they outlive the checkout.
tidy_each() {
  local passes inputs=() options=(--quiet --extra-arg=-w "${code_flags[@]/#/--extra-arg=}")
  passes=$(ccache --get-config cache_dir 2>/dev/null) || passes=${XDG_CACHE_HOME:-$HOME/.cache}/ccache
  passes=${TERCET_TIDY_CACHE:-$(dirname "$passes")/tercet-tidy}
  if (($# > 1)); then
    options+=(--extra-arg=-include-pch "--extra-arg=$(pwd -P)/build/lint/$2.pch")
    inputs=(--input "build/lint/$2.h")
  fi
  scripts/tidy.py --passes "$passes" --jobs "$jobs" "${inputs[@]}" -- "$1" "${options[@]}"
}

check_cpp() {
  # clang-tidy needs the compile commands and the generated headers, and its cache each file's includes.
  install_packages pybind11-dev python3-dev && build all -DTERCET_TESTS=ON -DTERCET_PYTHON=ON || return
  # The commands are GCC's. Clang does not know some of its code-generation flags and warnings.
  sed -E 's/ (-f[a-z][^ "]*|--param[= ][^ "]*|-Werror|-pthread)//g' build/compile_commands.json \
    >build/lint/compile_commands.json

  # Version 22 does not search the system's headers for faults that it would not report: half the time.
  local tidy=clang-tidy-22 status=0
  if ! { install_packages $tidy && hash $tidy clang++-22 2>/dev/null; }; then
    echo "There is no $tidy here, so the system's own clang-tidy runs, more slowly." >&2
    install_packages clang-tidy && sources '\.cc' | tidy_each clang-tidy
    return
  fi
  precompile common "${common_headers[@]}" && precompile tests "${common_headers[@]}" gmock/gmock.h || return
  sources '_test\.cc' | tidy_each $tidy tests || status=1
  sources '\.cc' | grep -zv '_test\.cc$' | tidy_each $tidy common || status=1
  return $status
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
