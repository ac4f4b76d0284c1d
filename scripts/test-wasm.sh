#!/usr/bin/env bash
# Runs the golden vectors as wasm32, in Node.
set -euo pipefail

cd "$(dirname "$0")/.."
if wasm_rust=$(scripts/tool.sh wasm-rust) && node=$(scripts/tool.sh node); then
  PATH=$wasm_rust:$PATH CARGO_TARGET_DIR=target/wasm \
    CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER="$node $PWD/scripts/run-wasm.mjs" \
    cargo test --locked --package wds-core --no-default-features --target wasm32-unknown-unknown --test golden
else
  echo "Left out for want of Node or a wasm32 compiler: the golden vectors as wasm32" >&2
  [ -z "${CI:-}" ]
fi
