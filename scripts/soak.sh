#!/usr/bin/env bash
# Tries parties with many requests, an overload and slow clients. See --help, and docs/failures.md.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages iproute2 python3
[[ -v TERCET_BIN ]] || build programs
exec python3 tests/service/soak.py "$@"
