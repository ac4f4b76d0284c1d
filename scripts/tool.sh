#!/usr/bin/env bash
# Installs a pinned development tool unless it is there, and prints where it is.
#
#   tool.sh NAME
#
# Tools live outside the checkout, in WDS_TOOLS, so that a second run is quick.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${WDS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/wds}
cbindgen_version=0.29.4
# The compiler and its wasm library must be of one version, and conda-forge has this pair.
wasm_rust_version=1.96.0
mkdir -p "$tools"

# Never asks for a password, so that it cannot hang.
apt_install() {
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo -n)
  if ! { command -v apt-get >/dev/null && "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1"; } >&2; then
    echo "tool.sh: install the package $1 yourself" >&2
    return 1
  fi
}

# A program whose Debian package has the same name.
program() {
  command -v "$1" || { apt_install "$1" && command -v "$1"; }
}

# A virtual environment named by the hash of its requirements.
python_environment() {
  local folder
  folder=$tools/python-$(cksum <"$1" | cut -d' ' -f1)
  if [ ! -e "$folder/complete" ]; then
    python3 -m venv --clear "$folder" >&2 || { apt_install python3-venv && python3 -m venv --clear "$folder" >&2; }
    "$folder/bin/pip" install --quiet --requirement "$1" >&2
    touch "$folder/complete"
  fi
  echo "$folder/bin"
}

# The folder of a cargo that can build for wasm32.
wasm_rust() {
  local folder=$tools/rust-wasm-$wasm_rust_version
  if [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ]; then
    dirname "$(command -v cargo)"
  elif command -v micromamba >/dev/null; then
    [ -d "$folder/lib/rustlib/wasm32-unknown-unknown" ] || micromamba create --quiet --yes --prefix "$folder" \
      --channel conda-forge "rust=$wasm_rust_version" "rust-std-wasm32-unknown-unknown=$wasm_rust_version" >&2
    echo "$folder/bin"
  else
    rustup target add wasm32-unknown-unknown >&2
    dirname "$(command -v cargo)"
  fi
}

case ${1:?name a tool} in
  cbindgen)
    folder=$tools/cbindgen-$cbindgen_version
    [ -x "$folder/bin/cbindgen" ] ||
      cargo install --quiet --locked --debug --root "$folder" "cbindgen@$cbindgen_version" >&2
    echo "$folder/bin/cbindgen"
    ;;
  python-test) python_environment "$root/tests/requirements.txt" ;;
  python-bench) python_environment "$root/bench/requirements.txt" ;;
  wasm-rust) wasm_rust ;;
  fashion-mnist)
    folder=/usr/share/datasets/fashion-mnist
    [ -d $folder ] || apt_install dataset-fashion-mnist
    echo $folder
    ;;
  bench-data) echo "$tools/bench-data" ;;
  *) program "$1" ;;
esac
