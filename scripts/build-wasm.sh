#!/usr/bin/env bash
# Builds the npm package in wasm/dist.
set -euo pipefail

cd "$(dirname "$0")/.."
target=${CARGO_TARGET_DIR:-target}/wasm
wasm_bindgen=$(scripts/tool.sh wasm-bindgen)
node=$(scripts/tool.sh node)
programs=$(scripts/tool.sh node-modules)

scripts/cargo-wasm.sh build --quiet
rm -rf wasm/lib/generated wasm/dist
"$wasm_bindgen" --target web --omit-default-module-path --remove-name-section --remove-producers-section \
  --out-dir wasm/lib/generated --out-name core "$target/wasm32-unknown-unknown/wasm/wds_wasm.wasm"

cd wasm
mkdir -p dist/generated
mv lib/generated/core_bg.wasm dist/wds.wasm
if optimizer=$(../scripts/tool.sh wasm-opt); then
  # These two passes make the file shorter, but longer once it is compressed.
  "$optimizer" -Os --skip-pass=inlining-optimizing --skip-pass=merge-similar-functions --converge dist/wds.wasm -o dist/wds.wasm
else
  echo "Without wasm-opt, wds.wasm is a little larger" >&2
fi
# Our users' compilers need not know that symbol.
sed -i '/Symbol.dispose/d' lib/generated/core.d.ts
cp lib/generated/core.{js,d.ts} dist/generated
"$programs/esbuild" --log-level=warning lib/errors.ts --outdir=dist
"$node" scripts/option-types.js "$PWD/dist/generated/core.js" dist/wds.wasm >lib/generated/options.d.ts
cp lib/generated/options.d.ts dist/generated
"$programs/tsc" --project tsconfig.package.json
# The rest declares how the file is loaded, in types that only the DOM library has.
sed -i '/^export type InitInput/,$d' dist/generated/core.d.ts
