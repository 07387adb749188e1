# shellcheck shell=bash
# Set-up that the other scripts share. Sourcing it moves to the root of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

build_packages=(
  ca-certificates ccache cmake g++ ninja-build openssl pkg-config
  libboost-context-dev libcli11-dev libcurl4-openssl-dev libeigen3-dev libgmock-dev libgrpc++-dev libgtest-dev
  libkissfft-dev libpcre2-dev libprotobuf-dev libspdlog-dev libsqlite3-dev libssl-dev libtomlplusplus-dev
  libutf8proc-dev nlohmann-json3-dev prometheus-cpp-dev protobuf-compiler
)

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# pip's build would take the compiler by another name, and so find nothing in ccache.
export CXX=${CXX:-c++}

# install_packages NAME...: installs those of the Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. If the next step fails, install its equivalents of these Debian packages:" >&2
    printf '  %s\n' "$@" >&2
    return
  fi

  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "error: packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  # One broken source fails the update, though the others may have all that is needed.
  "${apt[@]}" update >&2 || echo "warning: apt-get update failed; trying the lists at hand" >&2
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2
}

# make_venv FOLDER REQUIREMENTS: a virtual environment with just those packages, unless it is there already.
make_venv() {
  ! cmp -s "$2" "$1/requirements.txt" || return 0
  install_packages python3-venv
  python3 -m venv --clear "$1" && "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2" &&
    cp "$2" "$1/requirements.txt"
}

# run_pytest ARGUMENT...: the tests that are written in Python. TERCET_BUILD names the build to try.
run_pytest() {
  make_venv build/test-venv scripts/test-requirements.txt
  build/test-venv/bin/pytest -q -p no:cacheprovider --timeout 1800 -W ignore::DeprecationWarning "$@"
}

# build TARGET [CMAKE_OPTION...]: installs what the build needs, and builds TARGET into build/.
build() {
  local target=$1 generator=(-G Ninja)
  shift
  install_packages "${build_packages[@]}"
  # CMake refuses to change the generator of an existing build.
  [[ ! -f build/CMakeCache.txt ]] || generator=()
  cmake -S . -B build --log-level=WARNING "${generator[@]}" "$@" >&2
  cmake --build build --parallel "$jobs" --target "$target" >&2
}

# build_sanitized PRESET TARGET...: the same with a preset of CMakePresets.json, into build-PRESET/.
build_sanitized() {
  install_packages "${build_packages[@]}" clang-22 libclang-rt-22-dev lld-22 llvm-22
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build --preset "$1" --parallel "$jobs" --target "${@:2}" >&2
}
