# shellcheck shell=bash
# Set-up that the scripts in this folder share. Sourcing it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Enough to build the tool, the runtime and the GCC plugin.
# shellcheck disable=SC2034
build_packages=(
  cmake ninja-build g++ gcc-12-plugin-dev pkg-config python3
  libabsl-dev libcli11-dev libfmt-dev libprotobuf-dev protobuf-compiler libxxhash-dev libzstd-dev
  libbz2-dev libdw-dev liblzma-dev libzydis-dev libzycore-dev rapidjson-dev zlib1g-dev
)

# The tests' compilers. They are named, so that one that is missing fails the build.
tested_compilers='gcc-12;gcc-11;clang-19;clang-22;arm-none-eabi-gcc'
compiler_packages=(
  g++-11 gcc-11-plugin-dev gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm qemu-user gdb-multiarch
  {clang,lld}-{19,22} {llvm,libclang,libclang-rt}-{19,22}-dev
)
for target in aarch64-linux-gnu arm-linux-gnueabihf hppa-linux-gnu sparc64-linux-gnu; do
  tested_compilers+=";$target-gcc-12"
  compiler_packages+=("g++-12-$target" "gcc-12-plugin-dev-$target")
done

# install_missing PACKAGE...: needs root or sudo only if something is missing.
install_missing() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. The Debian packages would be: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# build FOLDER [CMAKE_OPTION...]: a folder that is already configured keeps its generator.
build() {
  CMAKE_GENERATOR=Ninja cmake -S . -B "$1" --log-level=NOTICE "${@:2}"
  cmake --build "$1" --parallel "$(nproc)"
}
