#!/usr/bin/env bash
# Builds the .deb and the wheel into dist/.
# Usage: scripts/package.sh [deb] [wheel]   (both by default)
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

package_deb() {
  build programs
  cpack --config build/CPackConfig.cmake -B build/deb >&2
  mv build/deb/*.deb dist/
}

# The wheel carries the libraries that it needs, but for CUDA's.
package_wheel() {
  install_packages "${build_packages[@]}" python3-dev
  make_venv build/wheel/venv scripts/package-requirements.txt
  local tools=$PWD/build/wheel/venv/bin
  rm -rf build/wheel/plain
  "$tools/pip" wheel --disable-pip-version-check --no-deps --wheel-dir build/wheel/plain . >&2
  PATH=$tools:$PATH auditwheel repair --exclude 'libcublas*' --exclude 'libcurand*' --exclude 'libcuda.*' \
    --wheel-dir dist build/wheel/plain/*.whl >&2
}

(($# > 0)) || set -- deb wheel
for kind in "$@"; do
  if [[ $kind != deb && $kind != wheel ]]; then
    echo "usage: scripts/package.sh [deb] [wheel]" >&2
    exit 2
  fi
done
mkdir -p dist
for kind in "$@"; do "package_$kind"; done
ls dist/*
