#!/usr/bin/env bash
# Tests the builds for machines other than an x86-64 with Linux, on which it runs.
set -euo pipefail

cd "$(dirname "$0")/.."
arm=aarch64-unknown-linux-gnu
mac=aarch64-apple-darwin
qemu=$(scripts/tool.sh qemu-aarch64)
compiler=$(scripts/tool.sh aarch64-c++)
python=$(scripts/tool.sh python-test)
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
set -x

scripts/for-target.sh $mac cargo check --locked --target $mac --workspace --exclude 'wds-cxx*'

CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$qemu \
  scripts/for-target.sh $arm cargo test --locked --target $arm --package wds-core --test golden

make stage
make dist TRIPLE=$arm
"$python/auditwheel" show dist/$arm/libwds-*.whl | tr '\n' ' ' | grep -E 'platform tag: +"manylinux_2_(17|2[0-8])_aarch64"'
# The ranks print as they finish, in any order.
scripts/demo.sh "$PWD/build/prefix" build/demo | sort >build/demo.txt
CXX=$compiler RUNNER=$qemu scripts/demo.sh "$PWD/build/prefix-$arm" build/demo-$arm | sort | diff build/demo.txt -
