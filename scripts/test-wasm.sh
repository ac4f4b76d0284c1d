#!/usr/bin/env bash
# Runs the golden vectors as wasm32, in Node.
set -euo pipefail

cd "$(dirname "$0")/.."
# The program imports nothing, and a failed assertion traps. Cargo splits its runner at spaces.
run='WebAssembly.instantiate(fs.readFileSync(process.argv[1])).then(w=>process.exit(w.instance.exports.main(0,0)))'
if wasm_rust=$(scripts/tool.sh wasm-rust) && node=$(scripts/tool.sh node); then
  PATH=$wasm_rust:$PATH CARGO_TARGET_DIR=target/wasm CARGO_PROFILE_DEV_OPT_LEVEL=0 \
    CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER="$node --eval $run" \
    cargo test --locked --package wds-core --no-default-features --target wasm32-unknown-unknown --test golden
else
  echo "Left out for want of Node or a wasm32 compiler: the golden vectors as wasm32" >&2
  [ -z "${CI:-}" ]
fi
