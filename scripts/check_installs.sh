#!/usr/bin/env bash
# Runs a private inference from each kind of install, away from the checkout and with CUDA's libraries hidden.
# Usage: scripts/check_installs.sh [wheel] [git] [deb] [sdk]   (all four by default; git takes the last commit)
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages bubblewrap git python3-venv
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r tests/data/tiny/bert-classifier examples/embed.py "$work"

# away COMMAND...: runs it where the checkout and CUDA's folders are empty.
away() {
  local folder hidden=()
  for folder in "$checkout" /usr/local/cuda*/ /opt/cuda/; do
    [[ ! -d $folder ]] || hidden+=(--tmpfs "$(realpath "$folder")")
  done
  bwrap --dev-bind / / "${hidden[@]}" --chdir "$work" --clearenv --setenv PATH /usr/bin:/bin \
    --setenv TERCET_HOME "$(mktemp -d -p "$work")" "$@"
}

classifies() {
  away "$1" classify --local --model bert-classifier --json "a good film" | grep '"label"'
}

# pip_installs NAME REQUIREMENT
pip_installs() {
  python3 -m venv "$work/$1"
  "$work/$1/bin/pip" install --quiet --disable-pip-version-check "$2"
  away "$1/bin/python" embed.py bert-classifier | grep 'rounds=[1-9]'
  classifies "$1/bin/tercet"
}

check_wheel() {
  scripts/package.sh wheel
  pip_installs wheel "$(printf '%s\n' dist/*.whl | sort -V | tail -n 1)"
}

check_git() {
  install_packages "${build_packages[@]}" python3-dev
  pip_installs git "git+file://$checkout"
}

# It is unpacked, so as to leave this system as it is. apt says whether it could be installed.
check_deb() {
  scripts/package.sh deb
  local deb
  deb=$(printf '%s\n' "$PWD"/dist/*.deb | sort -V | tail -n 1)
  apt-get install --simulate "$deb" >/dev/null
  dpkg-deb --extract "$deb" "$work/deb"
  classifies deb/usr/bin/tercet
}

check_sdk() {
  build programs
  cmake --install build --prefix "$work/prefix" >/dev/null
  away cmake -G Ninja -S prefix/share/doc/tercet/examples -B own "-DCMAKE_PREFIX_PATH=$work/prefix" >/dev/null
  away cmake --build own >/dev/null
  away own/example-classify bert-classifier "a good film" | grep ' rounds$'
}

(($# > 0)) || set -- wheel git deb sdk
for check in "$@"; do
  echo "== $check"
  "check_$check"
done
