#!/usr/bin/env bash
# Builds the viewer, a static site, from a built wasm/dist. The command packs its sample dataset.
#
#   build-viewer.sh WDS FOLDER
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
wds=$1
site=$2
node=$("$root/scripts/tool.sh" node)
programs=$("$root/scripts/tool.sh" node-modules)

files=$site-files
if [ ! "$files" -nt "$root/wasm/scripts/sample-files.js" ]; then
  rm -rf "$files" "$files.part"
  "$node" "$root/wasm/scripts/sample-files.js" "$files.part"
  mv "$files.part" "$files"
fi
rm -rf "$site"
mkdir -p "$site/sample"
"$wds" create "$files" --classes --shuffle --max-count 160 --output "$site/sample/landscapes-%03d.tar" >/dev/null

cd "$root/wasm"
"$programs/esbuild" --log-level=warning --bundle --minify --format=esm --target=es2022 --outdir="$site" \
  viewer=viewer/main.tsx worker=viewer/worker/main.ts style=viewer/styles/all.css
cp viewer/index.html viewer/icon.svg dist/wds.wasm "$site"
for library in preact @msgpack/msgpack; do
  printf '%s\n\n%s\n\n' "$library" "$(cat "node_modules/$library/LICENSE")"
done >"$site/licenses.txt"
# What `wds view` serves.
printf '%s\n' index.html icon.svg style.css viewer.js worker.js wds.wasm >"$site/files.txt"
