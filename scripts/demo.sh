#!/usr/bin/env bash
# Installs what is missing, builds the programs, and classifies sentences on three local parties.
# Usage: scripts/demo.sh [SENTENCE...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

if (($# == 0)); then
  set -- "A warm, funny and beautifully acted film." \
    "The plot is dull and the jokes fall flat." \
    "I expected to hate it, but it won me over."
fi

build programs
build/bin/tercet classify --local --model distilbert/distilbert-base-uncased-finetuned-sst-2-english -- "$@" 2>&1
