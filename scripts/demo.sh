#!/usr/bin/env bash
# Installs what is missing, builds the two programs, and classifies sentences on three local parties.
# Usage: scripts/demo.sh [SENTENCE...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

if (($# == 0)); then
  set -- "A warm, funny and beautifully acted film." \
    "The plot is dull and the jokes fall flat." \
    "I expected to hate it, but it won me over."
fi

# The CUDA module is built only if there is a card. /dev/dxg is the device under WSL.
target=tercet
if [[ -e /dev/nvidiactl || -e /dev/dxg ]] || nvidia-smi --list-gpus &>/dev/null; then
  target=tercet_with_gpu
fi
# An existing build keeps its options. scripts/test.sh turns the tests on.
options=()
[[ -f build/CMakeCache.txt ]] || options=(-DTERCET_TESTS=OFF)
build $target "${options[@]}"
build/bin/tercet classify --local --model distilbert/distilbert-base-uncased-finetuned-sst-2-english -- "$@" 2>&1
