#!/usr/bin/env bash
# Runs a cargo command for wasm32, with the settings of the npm package.
#
#   cargo-wasm.sh COMMAND [ARGUMENT...]
set -euo pipefail

cd "$(dirname "$0")/.."
wasm_rust=$(scripts/tool.sh wasm-rust)
# The file is handed to others, so the messages in it name no folder of this machine.
PATH=$wasm_rust:$PATH RUSTFLAGS="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}/registry/src=" \
  cargo "$@" --locked --package wds-wasm --profile wasm --target wasm32-unknown-unknown \
  --target-dir "${CARGO_TARGET_DIR:-target}/wasm"
