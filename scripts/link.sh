#!/usr/bin/env bash
# Makes libwds.a and libwds.so of the archive that Cargo has built. Both define no name but wds_*, so that a
# program's own libjpeg, zstd or Rust code never meets ours.
#
#   link.sh ARCHIVE FOLDER VERSION
set -euo pipefail

archive=$1
folder=$2
version=$3
major=${version%%.*}
binutils=${WDS_BINUTILS:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# One object holds all that the interface reaches, and its other names can then be local.
mapfile -t roots < <("${binutils}readelf" --wide --symbols "$archive" |
  awk '$5 == "GLOBAL" && $7 != "UND" && $8 ~ /^wds_/ { print "--undefined=" $8 }')
"${binutils}ld" --relocatable --gc-sections --force-group-allocation -z noexecstack "${roots[@]}" "$archive" -o "$work/wds.o"
"${binutils}objcopy" --wildcard --keep-global-symbol='wds_*' --strip-debug --remove-section='.llvm*' "$work/wds.o"
"${binutils}ar" rcsD "$work/libwds.a" "$work/wds.o"
install -D -m 644 "$work/libwds.a" "$folder/libwds.a"

# Threads run the library's destructors when they end, so it must stay loaded after dlclose.
"${WDS_LINKER:-${CC:-cc}}" -shared -o "$folder/libwds.so.$version" "$work/wds.o" \
  -Wl,--version-script,"$(dirname "$0")/../ffi/install/exports.map" -Wl,-soname,"libwds.so.$major" \
  -Wl,--gc-sections -Wl,-z,defs,-z,relro,-z,now,-z,nodelete,-z,noexecstack -lgcc_s -lpthread -ldl -lm
ln -sf "libwds.so.$version" "$folder/libwds.so.$major"
ln -sf "libwds.so.$major" "$folder/libwds.so"
