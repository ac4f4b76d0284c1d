#!/usr/bin/env bash
# Fuzzes the parsers, one on each core. What fails is kept in fuzz/artifacts, and the inputs in build/fuzz.
#
#   fuzz.sh SECONDS [TARGET...]
set -euo pipefail

cd "$(dirname "$0")/.."
seconds=$1
shift
python=$(scripts/tool.sh python-test)
fuzzer=$(scripts/tool.sh cargo-fuzz)
"$python/python" fuzz/seeds.py build/fuzz
# Our parsers have no unsafe code, so a sanitizer would add little, and would need a nightly compiler.
"$fuzzer" build --sanitizer none --debug-assertions

export seconds fuzzer
# shellcheck disable=SC2016 # The inner shell expands these.
{ if [ $# -gt 0 ]; then printf '%s\n' "$@"; else "$fuzzer" list; fi; } | xargs --max-procs "$(nproc)" -I{} bash -c '
  "$fuzzer" run --sanitizer none --debug-assertions "$1" "build/fuzz/$1" -- -max_total_time="$seconds" -timeout=10 \
    -max_len=12000 >"build/fuzz/$1.log" 2>&1 || { echo "$1 failed: see build/fuzz/$1.log"; exit 1; }
  echo "$1: $(grep "^Done" "build/fuzz/$1.log")"' - {}
