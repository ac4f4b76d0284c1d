#!/usr/bin/env bash
# Installs a pinned development tool unless it is there, and prints where it is.
#
#   tool.sh NAME [TARGET]
#
# Tools live outside the checkout, in WDS_TOOLS, so that a second run is quick.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${WDS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/wds}
cbindgen_version=0.29.4
cargo_fuzz_version=0.13.2
# The compiler and its wasm library must be of one version, and conda-forge has this pair.
wasm_rust_version=1.96.0
# The latest for which it has the library for aarch64 Linux.
cross_rust_version=1.94.0
oldest_glibc=2.28
torch_version=2.13.0
torchvision_version=0.28.0
wids_version=0.1.11
xla_version=2.9.0
seaweedfs_version=4.18
binaryen_version=121
# The latest that runs on Node 20.
azurite_version=3.35.0
mkdir -p "$tools"
# Most modules of these packages are never imported, so Python compiles them on first use.
pip_install=(install --quiet --no-compile)
# Tests run in several processes, and two must not install at once.
[ -n "${WDS_TOOLS_LOCKED:-}" ] || WDS_TOOLS_LOCKED=1 exec flock --close "$tools/lock" "$0" "$@"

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

# A program, and its Debian package if that has another name.
program() {
  type -P "$1" || { apt_install "${2:-$1}" && type -P "$1"; }
}

cargo_tool() {
  local folder=$tools/$1-$2
  [ -x "$folder/bin/$1" ] || cargo install --quiet --locked --debug --root "$folder" "$1@$2" >&2
  echo "$folder/bin/$1"
}

# A virtual environment named by the hash of its requirements.
python_environment() {
  local folder
  folder=$tools/python-$(cksum <"$1" | cut -d' ' -f1)
  if [ ! -e "$folder/complete" ]; then
    python3 -m venv --clear "$folder" >&2 || { apt_install python3-venv && python3 -m venv --clear "$folder" >&2; }
    "$folder/bin/pip" "${pip_install[@]}" --requirement "$1" >&2
    touch "$folder/complete"
  fi
  echo "$folder/bin"
}

# The folder of a cargo that can build for a target. The version is that to take from conda-forge.
rust_for() {
  local folder=$tools/rust-$2
  if [ -d "$(rustc --print target-libdir --target "$1")" ]; then
    dirname "$(command -v cargo)"
  elif command -v micromamba >/dev/null; then
    [ -d "$folder/lib/rustlib/$1" ] || micromamba "$([ -d "$folder" ] && echo install || echo create)" --quiet --yes \
      --prefix "$folder" --channel conda-forge "rust=$2" "rust-std-$1=$2" >&2
    echo "$folder/bin"
  else
    rustup target add "$1" >&2
    dirname "$(command -v cargo)"
  fi
}

# A C compiler and linker for a target. Zig brings the headers and the symbols of old glibcs, and macOS's headers.
portable_cc() {
  local folder system=linux-gnu.$oldest_glibc
  folder=$(python_environment "$root/scripts/packaging-requirements.txt")
  [[ $1 != *-darwin ]] || system=macos
  if [ ! -x "$folder/$1-cc" ]; then
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nPATH=%q:$PATH exec cargo-zigbuild zig cc -- -fno-sanitize=all -target %s "$@"\n' \
      "$folder" "${1%%-*}-$system" >"$folder/$1-cc"
    chmod +x "$folder/$1-cc"
  fi
  echo "$folder/$1-cc"
}

# A Python with PyTorch, torchvision and wids. conda-forge's build for the CPU is the smaller by far.
python_torch() {
  local folder=$tools/torch-$torch_version-vision-$torchvision_version-wids-$wids_version
  if [ ! -e "$folder/complete" ]; then
    if command -v micromamba >/dev/null; then
      micromamba create --quiet --yes --no-pyc --prefix "$folder" --channel conda-forge \
        python=3.11 "pytorch=$torch_version=cpu_generic*" "torchvision=$torchvision_version=cpu*" nomkl pip numpy pillow >&2
    else
      python3 -m venv --clear "$folder" >&2
      "$folder/bin/python" -m pip "${pip_install[@]}" "torch==$torch_version" "torchvision==$torchvision_version" >&2
    fi
    "$folder/bin/python" -m pip "${pip_install[@]}" "wids==$wids_version" >&2
    touch "$folder/complete"
  fi
  echo "$folder/bin/python"
}

# The folder with some files of a model on the Hugging Face Hub.
model() {
  local folder=$tools/${1#*/}
  local fetch='import sys, huggingface_hub as hub; hub.snapshot_download(sys.argv[2], local_dir=sys.argv[1], allow_patterns=sys.argv[3:])'
  [ -e "$folder/whole" ] || { "$(python_torch)" -c "$fetch" "$folder" "$@" >&2 && touch "$folder/whole"; } || return
  echo "$folder"
}

# The tools and libraries of wasm/, which Node wants beside the sources.
node_modules() {
  local folder=$root/wasm/node_modules npm
  if ! cmp -s "$root/wasm/package-lock.json" "$folder/installed.json"; then
    npm=$(program npm)
    (cd "$root/wasm" && "$npm" ci --ignore-scripts --no-audit --no-fund --loglevel error) >&2
    cp "$root/wasm/package-lock.json" "$folder/installed.json"
  fi
  echo "$folder/.bin"
}

case ${1:?name a tool} in
  cbindgen) cargo_tool cbindgen $cbindgen_version ;;
  cargo-fuzz) cargo_tool cargo-fuzz $cargo_fuzz_version ;;
  wasm-bindgen)
    # The generator and the crate must be of one version.
    version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/version = "\(.*\)"/\1/p}' "$root/Cargo.lock")
    folder=$tools/wasm-bindgen-$version
    [ -x "$folder/bin/wasm-bindgen" ] || CARGO_PROFILE_DEV_DEBUG=false \
      cargo install --quiet --debug --no-default-features --root "$folder" --bin wasm-bindgen "wasm-bindgen-cli@$version" >&2
    echo "$folder/bin/wasm-bindgen"
    ;;
  wasm-opt)
    folder=$tools/binaryen-$binaryen_version
    [ -x "$folder/bin/wasm-opt" ] ||
      micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "binaryen=$binaryen_version" >&2
    echo "$folder/bin/wasm-opt"
    ;;
  node-modules) node_modules ;;
  wasm-tools) for tool in node wasm-rust wasm-bindgen node-modules; do "$0" $tool >/dev/null; done ;;
  python-test) python_environment "$root/tests/requirements.txt" ;;
  python-bench) python_environment "$root/bench/requirements.txt" ;;
  python-plot) python_environment "$root/bench/plot-requirements.txt" ;;
  python-torch) python_torch ;;
  python-frameworks)
    python=$(python_torch)
    requirements=$root/python/tests/requirements.txt
    mark=${python%/bin/python}/frameworks-$(cksum <"$requirements" | cut -d' ' -f1)
    if [ ! -e "$mark" ]; then
      "$python" -m pip "${pip_install[@]}" --requirement "$requirements" >&2
      # SpeechBrain imports torchaudio, whose optional extensions would need CUDA.
      rm -f "${python%/bin/python}"/lib/python3*/site-packages/torchaudio/lib/*.so
      touch "$mark"
    fi
    echo "$python"
    ;;
  python-xla)
    # torch_xla is built for one version of PyTorch.
    folder=$tools/torch-xla-$xla_version
    [ -e "$folder/complete" ] || {
      micromamba create --quiet --yes --no-pyc --prefix "$folder" --channel conda-forge \
        python=3.11 "pytorch=${xla_version%.*}=cpu_generic*" nomkl pip numpy >&2 &&
        "$folder/bin/python" -m pip "${pip_install[@]}" "torch-xla==$xla_version" >&2 && touch "$folder/complete"
    }
    echo "$folder/bin/python"
    ;;
  python-torch-peers)
    python=$("$0" python-frameworks)
    "$python" -m pip "${pip_install[@]}" --requirement "$root/bench/torch-requirements.txt" >&2
    echo "$python"
    ;;
  old-webdataset)
    # The last that open_clip 3 works with.
    folder=$tools/webdataset-0.2.86
    [ -d "$folder" ] || "$(python_torch)" -m pip "${pip_install[@]}" --no-deps --target "$folder" webdataset==0.2.86 >&2
    echo "$folder"
    ;;
  distilgpt2) model distilbert/distilgpt2 model.safetensors config.json 'token*.json' ;;
  resnet18) model timm/resnet18.a1_in1k model.safetensors ;;
  photos)
    python=$(python_environment "$root/tests/requirements.txt")
    "$python/python" -c 'import skimage.data; print(skimage.data.__path__[0])'
    ;;
  maturin)
    folder=$(python_environment "$root/scripts/packaging-requirements.txt")
    echo "$folder/maturin"
    ;;
  libtorch)
    python=$(python_torch)
    folder=${python%/bin/python}
    [ -d "$folder/share/cmake/Torch" ] || folder=$("$python" -c 'import torch; print(torch.__path__[0])')
    # Neither package has Gloo's headers.
    [ -d /usr/include/gloo ] || apt_install libgloo-dev
    echo "$folder"
    ;;
  speech)
    folder=/usr/share/pocketsphinx/test/data
    [ -d $folder ] || apt_install pocketsphinx-testdata
    echo $folder
    ;;
  wasm-rust) rust_for wasm32-unknown-unknown $wasm_rust_version ;;
  rust) rust_for "$2" $cross_rust_version ;;
  portable-cc) portable_cc "$2" ;;
  binutils)
    # What the names of ld, objcopy, ar and strip for a Linux target begin with.
    if [ "${2%%-*}" != "$(uname -m)" ]; then
      linker=$(program "${2%%-*}-linux-gnu-ld" "binutils-${2%%-*}-linux-gnu")
      echo "${linker%ld}"
    fi
    ;;
  qemu-aarch64) program qemu-aarch64 qemu-user ;;
  aarch64-c++) program aarch64-linux-gnu-g++ g++-aarch64-linux-gnu ;;
  oldest-glibc)
    # The root of a file system that has it.
    folder=$tools/glibc-$oldest_glibc
    [ -d "$folder" ] ||
      micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "sysroot_linux-64=$oldest_glibc" >&2
    echo "$folder/x86_64-conda-linux-gnu/sysroot"
    ;;
  oldest-python)
    folder=$tools/python-3.10
    [ -d "$folder" ] || micromamba create --quiet --yes --prefix "$folder" --channel conda-forge python=3.10 pip numpy >&2
    echo "$folder/bin/python"
    ;;
  node) program node nodejs ;;
  nginx) PATH=$PATH:/usr/sbin program nginx nginx-light ;;
  weed)
    folder=$tools/seaweedfs-$seaweedfs_version
    type -P weed || {
      [ -x "$folder/bin/weed" ] ||
        micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "seaweedfs=$seaweedfs_version" >&2
      echo "$folder/bin/weed"
    }
    ;;
  azurite)
    folder=$tools/azurite-$azurite_version
    [ -x "$folder/node_modules/.bin/azurite-blob" ] ||
      "$(program npm)" install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel error "azurite@$azurite_version" >&2
    echo "$folder/node_modules/.bin/azurite-blob"
    ;;
  system-codecs)
    [ -e /usr/include/jpeglib.h ] || apt_install libjpeg-dev
    [ -e /usr/include/zstd.h ] || apt_install libzstd-dev
    ;;
  bsdtar) program bsdtar libarchive-tools ;;
  fashion-mnist)
    folder=/usr/share/datasets/fashion-mnist
    [ -d $folder ] || apt_install dataset-fashion-mnist
    echo $folder
    ;;
  bench-data) echo "$tools/bench-data" ;;
  *) program "$1" ;;
esac
