# Sourced by the scripts of this folder and by CI.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

as_root=()
((EUID == 0)) || as_root=(sudo)

update_package_lists() { "${as_root[@]}" apt-get update -qq; }

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}"
  update_package_lists
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_build_packages() {
  install_packages catch2 ccache cmake fonts-dejavu-core g++ libboost-dev libcairo2-dev libcfitsio-dev \
    libcli11-dev libcsv-dev libeigen3-dev liberfa-dev libhdf5-dev libhwy-dev liblz4-dev libnats-dev libsimdjson-dev libspdlog-dev \
    libsqlite3-dev libsystemd-dev libxxhash-dev libyaml-cpp-dev libzstd-dev ninja-build nlohmann-json3-dev pkgconf zlib1g-dev
  install_packages capnproto libcapnp-dev libkissfft-dev
}

build_folder=build

# Builds the named targets in $build_folder. BEAMSIFT_CMAKE_FLAGS adds to the configuration.
build() {
  install_build_packages
  local flags
  read -ra flags <<<"${BEAMSIFT_CMAKE_FLAGS:-}"
  [[ -f $build_folder/CMakeCache.txt ]] || flags+=(-G Ninja)
  cmake -S . -B "$build_folder" --log-level=WARNING "${flags[@]}"
  cmake --build "$build_folder" --parallel "$(nproc)" --target "$@"
}

# Installs Python packages into build/venv, with pip's arguments.
install_python_packages() {
  install_packages ca-certificates python3-venv
  [[ -x build/venv/bin/pip ]] || /usr/bin/python3 -m venv build/venv
  build/venv/bin/pip install --quiet --disable-pip-version-check "$@"
}
