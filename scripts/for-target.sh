#!/usr/bin/env bash
# Runs a command with the compilers for a target. What it builds for Linux also runs on old glibcs.
#
#   for-target.sh aarch64-unknown-linux-gnu cargo build --target aarch64-unknown-linux-gnu
set -euo pipefail

tool=$(dirname "$0")/tool.sh
target=$1
shift
name=${target//-/_}
PATH=$("$tool" rust "$target"):$PATH
WDS_LINKER=$("$tool" portable-cc "$target")
[[ $target != *-linux-* ]] || WDS_BINUTILS=$("$tool" binutils "$target")
export WDS_LINKER WDS_BINUTILS "CC_$name=$WDS_LINKER" "AR_$name=${WDS_BINUTILS:-}ar" "CARGO_TARGET_${name^^}_LINKER=$WDS_LINKER"
exec "$@"
