#!/usr/bin/env bash
# Checks what is in deploy/. docs/operations.md says what each check covers.
# Usage: scripts/check_deploy.sh [rules] [unit] [image] [scrape] [manifests]   (all five by default)
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

tools=$PWD/build/tools
PATH=$tools/prometheus/usr/bin:$tools/kubernetes/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

die() {
  echo "error: $*" >&2
  exit 1
}

# Installing the package would start a server, so it is only unpacked.
need_prometheus() {
  [[ ! -x $tools/prometheus/usr/bin/promtool ]] || return 0
  if ! (cd "$scratch" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download prometheus); then
    hash prometheus promtool || die "cannot fetch Debian's prometheus. Run apt-get update, or put it on the PATH."
    return
  fi
  mkdir -p "$tools"
  dpkg-deb --extract "$scratch"/prometheus_*.deb "$tools/prometheus"
}

need_kubernetes() {
  if hash kube-apiserver kubectl etcd 2>/dev/null; then return; fi
  hash micromamba || die "put kube-apiserver, kubectl and etcd on the PATH, or micromamba to fetch them."
  micromamba create --quiet --yes --prefix "$tools/kubernetes" --override-channels --channel conda-forge \
    kubernetes-server kubernetes-client etcd
}

need_programs() {
  [[ -v TERCET_BIN ]] || build programs
  export TERCET_BIN=${TERCET_BIN:-$PWD/build/bin}
}

check_rules() {
  need_prometheus
  promtool check rules --lint-fatal deploy/prometheus/alerts.yml
  promtool test rules deploy/prometheus/alerts_test.yml
  local alert
  while read -r alert; do
    grep -qx " *alertname: $alert" deploy/prometheus/alerts_test.yml || die "no test makes $alert fire"
  done < <(sed -n 's/.*- alert: //p' deploy/prometheus/alerts.yml)
}

# verify_unit FILE: systemd-analyze only warns of an unknown key, so any word about the unit is a failure.
verify_unit() {
  local said
  said=$(systemd-analyze verify "$1" 2>&1) && [[ $said != *tercet-party* ]] && return
  echo "$said" >&2
  return 1
}

check_unit() {
  install_packages systemd
  local unit=$scratch/tercet-party.service
  # The program need not be installed here.
  sed 's|/usr/local/bin/mpc-party|/bin/true|' deploy/systemd/tercet-party.service >"$unit"
  verify_unit "$unit"
  systemd-analyze security --offline=true --threshold=20 "$unit" | tail -n 1
  install -D -m 644 deploy/systemd/gpu.conf "$unit.d/gpu.conf"
  verify_unit "$unit"
  echo LimitKORE=0 >>"$unit.d/gpu.conf"
  if verify_unit "$unit" 2>/dev/null; then die "a misspelt key in the unit went unnoticed"; fi
}

check_image() {
  need_programs
  local listed needed brought missing
  mapfile -t listed <deploy/runtime-packages.txt
  brought=$(apt-cache depends --recurse --important "${listed[@]}" | grep '^\w')
  # A library's package may have it under /lib or /usr/lib.
  needed=$(ldd "$TERCET_BIN"/{mpc-party,tercet} | sed -n 's|.* => \(/usr\)\?\(\S*\).*|*\2|p' | sort -u |
    xargs dpkg-query --search | cut -d : -f 1 | sort -u)
  if missing=$(grep -vxF "$brought" <<<"$needed"); then die "deploy/runtime-packages.txt lacks $missing"; fi

  mkdir "$scratch/context"
  sed -n 's/^!//p' .dockerignore | xargs cp --recursive --parents --target-directory "$scratch/context"
  cmake -S "$scratch/context" -B "$scratch/context/build" -G Ninja -DTERCET_TESTS=OFF -DTERCET_CUDA=OFF >/dev/null
  echo "The listed packages have every library, and what .dockerignore lets through configures"
}

check_scrape() {
  install_packages iproute2 python3
  need_prometheus
  need_programs
  python3 tests/service/scrape.py
}

check_manifests() {
  install_packages bubblewrap iproute2 python3
  need_kubernetes
  need_programs
  python3 tests/service/manifests.py
}

(($# > 0)) || set -- rules unit image scrape manifests
for check in "$@"; do
  declare -F "check_$check" >/dev/null || die "no check \"$check\". Choose rules, unit, image, scrape or manifests."
  echo "== $check"
  "check_$check"
done
