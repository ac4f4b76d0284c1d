#!/usr/bin/env bash
# Packs an installed tree, and the npm package if the viewer is in that tree.
#
#   dist.sh PREFIX FOLDER TARGET
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
prefix=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
name=wds-$(sed -n 's/^Version: //p' "$prefix/lib/pkgconfig/wds.pc")-$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cp -a "$prefix" "$work/$name"
manual=$work/$name/share/doc/wds
mkdir -p "$manual"
cp -r "$root"/{README.md,LICENSE-*,docs,examples-c,examples-cpp,examples-python} "$manual"
python3 "$root/scripts/notices.py" >"$manual/THIRD-PARTY"
"${WDS_BINUTILS:-}strip" "$work/$name/bin/wds"
tar --create --gzip --owner=0 --group=0 --sort=name --file "$folder/$name.tar.gz" --directory "$work" "$name"

if [ -d "$prefix/share/wds/viewer" ]; then
  npm=$("$root/scripts/tool.sh" npm)
  mkdir "$work/npm"
  cp -r "$root"/wasm/{package.json,README.md,dist} "$root"/LICENSE-* "$work/npm"
  (cd "$work/npm" && "$npm" pack --silent --pack-destination "$folder") >/dev/null
fi
