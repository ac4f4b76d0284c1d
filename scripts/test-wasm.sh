#!/usr/bin/env bash
# Runs the golden vectors as wasm32, in Node.
set -euo pipefail

cd "$(dirname "$0")/.."
# The program imports nothing, and a failed assertion traps. Cargo splits its runner at spaces.
run='WebAssembly.instantiate(fs.readFileSync(process.argv[1])).then(w=>process.exit(w.instance.exports.main(0,0)))'
if scripts/tool.sh wasm-rust >/dev/null && node=$(scripts/tool.sh node); then
  CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER="$node --eval $run" \
    scripts/cargo-wasm.sh test --package wds-core --no-default-features --test golden
else
  echo "Left out for want of Node or a wasm32 compiler: the golden vectors as wasm32" >&2
  [ -z "${CI:-}" ]
fi
