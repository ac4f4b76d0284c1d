#!/usr/bin/env bash
# Lays out a built libwds, with the command and the viewer if they are there. No installed file
# names the prefix, so the tree can be moved.
#
#   install.sh BUILD_FOLDER PREFIX [VIEWER_FOLDER]
#
# For a build that cannot run here, WDS_COMMAND names a wds that can.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
built=$1
prefix=$2
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")
major=${version%%.*}

fill_in() {
  sed "s/@VERSION@/$version/g; s/@MAJOR@/$major/g" "$root/ffi/install/$1.in" >"$prefix/$2/$1"
}

install -d "$prefix"/{bin,include/wds,lib/pkgconfig,lib/cmake/wds}
install -m 644 "$root"/include/wds.{h,hpp} "$prefix/include"
install -m 644 "$root"/include/wds/*.hpp "$prefix/include/wds"
"$root/scripts/link.sh" "$built/libwds.a" "$prefix/lib" "$version"
if [ -e "$built/wds" ]; then
  install "$built/wds" "$prefix/bin"
  for completions in bash:bash-completion/completions/wds zsh:zsh/site-functions/_wds fish:fish/vendor_completions.d/wds.fish; do
    install -d "$(dirname "$prefix/share/${completions#*:}")"
    "${WDS_COMMAND:-$built/wds}" completions "${completions%%:*}" >"$prefix/share/${completions#*:}"
  done
fi
if [ -d "${3:-}" ]; then
  rm -rf "$prefix/share/wds/viewer"
  (cd "$3" && find . -type f) | while read -r file; do install -D -m 644 "$3/$file" "$prefix/share/wds/viewer/$file"; done
fi
install -D -m 644 "$root/ffi/install/tsan.supp" "$prefix/share/wds/tsan.supp"
fill_in wds.pc lib/pkgconfig
fill_in wdsConfig.cmake lib/cmake/wds
fill_in wdsConfigVersion.cmake lib/cmake/wds
