#!/usr/bin/env bash
# Builds the fuzzers with ASan and UBSan, and runs each in turn. Stops at the first finding.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# The sources whose words a target's mutations may use.
declare -A vocabulary=(
  [safetensors]="models/checkpoint/safetensors.cc models/loading models/families"
  [gguf]="models/gguf models/loading models/families models/tokenizer/gguf_*.cc"
  [tokenizer]="models/tokenizer"
  [chat]="models/jinja models/tokenizer/chat_*"
  [user_files]="tools/input api/config api/trust/trust_roster.cc runtime/profile/profile_file.cc"
  [wire]="models/card_* privacy/query.cc protocols/protocol.h"
  [share_file]="models/card_* protocols/protocol.h sharing/replicated.*"
  [graph]="models/graph models/card_*"
  [recovery]="protocols/protocol.h party/upkeep"
)

seconds=600
targets=()
for argument in "$@"; do
  if [[ $argument =~ ^--seconds=([1-9][0-9]*)$ ]]; then
    seconds=${BASH_REMATCH[1]}
  elif [[ -n $argument && -v vocabulary[$argument] ]]; then
    targets+=("$argument")
  else
    echo "usage: scripts/fuzz.sh [--seconds=N] [TARGET...]" >&2
    echo "  --seconds  of processor time for each target: 600 by default" >&2
    echo "  TARGET     by default all of: ${!vocabulary[*]}" >&2
    exit 2
  fi
done
((${#targets[@]} > 0)) || targets=("${!vocabulary[@]}")

# fuzz TARGET: runs it for `seconds` of processor time, however busy the machine is.
fuzz() {
  local folder=build-asan-ubsan/corpora/$1 status=0
  mkdir -p "$folder/inputs"
  # shellcheck disable=SC2086  # It is a list of patterns.
  grep -rhoE '"[][A-Za-z0-9_.<>|-]{2,40}"' ${vocabulary[$1]} | sort -u >"$folder/words"
  echo "== $1 (log: $folder/log)"
  "build-asan-ubsan/bin/fuzz-$1" "--seeds=$folder/inputs" "--seconds=$seconds" "-dict=$folder/words" \
    "-artifact_prefix=$folder/" -max_len=32768 -malloc_limit_mb=512 -timeout=60 -print_final_stats=1 \
    "$folder/inputs" 2>"$folder/log" || status=$?
  if ((status != 0)); then
    grep -vE '^#[0-9]|NEW_FUNC' "$folder/log" | tail -n 80 >&2
    echo "error: $1 has a finding. To repeat it: build-asan-ubsan/bin/fuzz-$1 FILE" >&2
    return 1
  fi
  grep '^#[0-9]' "$folder/log" | tail -n 1 | cut -d' ' -f1-7
  grep '^stat::number_of_executed_units' "$folder/log"
}

build_sanitized asan-ubsan "${targets[@]/#/fuzz-}"

# Most targets write files for each input.
TMPDIR=$(mktemp -d -p /dev/shm)
export TMPDIR UBSAN_OPTIONS=print_stacktrace=1
trap 'rm -r "$TMPDIR"' EXIT
for target in "${targets[@]}"; do fuzz "$target"; done
