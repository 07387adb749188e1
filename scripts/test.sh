#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs the tests.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

options=(-DTERCET_TESTS=ON -DTERCET_PYTHON=ON)
for argument in "$@"; do
  case $argument in
    --full) export TERCET_FULL=1 ;;
    -D*) options+=("$argument") ;;
    *)
      echo "usage: scripts/test.sh [--full] [-DCMAKE_OPTION=VALUE...]" >&2
      echo "  --full  also runs the long tests: whole data sets and 512-token inputs" >&2
      exit 2
      ;;
  esac
done

install_packages pybind11-dev python3-dev
build all "${options[@]}"
ctest --test-dir build --output-on-failure --no-tests=error --parallel "$jobs"
run_pytest tests/python
scripts/check_deploy.sh rules unit
if [[ -v TERCET_FULL ]]; then
  scripts/check_deploy.sh image scrape manifests
  scripts/check_chat_templates.sh
  scripts/check_installs.sh
  scripts/chaos.sh --trios 2 --rounds 10
  scripts/soak.sh --requests 2000
fi
