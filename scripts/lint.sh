#!/usr/bin/env bash
# Formatters, linters and type checkers, and the header's freshness.
set -euo pipefail

cd "$(dirname "$0")/.."
python=$(scripts/tool.sh python-test)
shellcheck=$(scripts/tool.sh shellcheck)
cppcheck=$(scripts/tool.sh cppcheck)
programs=$(scripts/tool.sh node-modules)
set -x

cargo fmt --all --check
for crate in bench/peers fuzz; do cargo fmt --manifest-path $crate/Cargo.toml --check; done
cargo clippy --quiet --locked --workspace --all-targets -- -D warnings
cargo clippy --quiet --locked --package wds-core --no-default-features --all-targets -- -D warnings
cargo clippy --quiet --locked --package wds-ffi --package wds-io --no-default-features -- -D warnings
cargo clippy --quiet --locked --package wds-io --no-default-features --features http -- -D warnings
cargo clippy --quiet --locked --manifest-path bench/peers/Cargo.toml --target-dir target/peers -- -D warnings
# Nothing is linked, so libFuzzer need not be built.
CUSTOM_LIBFUZZER_PATH=/dev/null cargo clippy --quiet --locked --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings

make --silent header HEADER=build/wds.h
diff -u include/wds.h build/wds.h

# The types of the core's classes and of the options are generated.
scripts/build-wasm.sh
(cd wasm && "$programs/biome" ci --error-on-warnings && "$programs/tsc")

"$python/ruff" format --check --quiet
"$python/ruff" check --quiet
"$python/mypy"
"$python/mypy" --python-version 3.10 python/libwds
"$python/python" scripts/layers.py
"$shellcheck" .ci/run scripts/*.sh
"$cppcheck" --quiet --error-exitcode=1 --enable=warning,portability --inline-suppr -I include \
  examples-c examples-cpp tests bench/*.c
