#!/usr/bin/env bash
# Makes a small dataset, and streams it through the C++ example on two ranks.
#
#   demo.sh PREFIX FOLDER
#
# For a build for another processor, RUNNER names an emulator.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
prefix=$1
folder=$2

rm -rf "$folder/files"
mkdir -p "$folder/files"
for number in $(seq 0 1999); do
  printf -v key %06d "$number"
  echo "the square of $number is $((number * number))" >"$folder/files/$key.txt"
  echo "$((number % 10))" >"$folder/files/$key.cls"
done
${RUNNER:-} "$prefix/bin/wds" create "$folder/files" --output "$folder/train-%06d.tar" --max-count 700 --overwrite >&2

"${CXX:-c++}" -std=c++17 -O2 "$root/examples-cpp/two_ranks.cpp" -o "$folder/two_ranks" \
  -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lwds
${RUNNER:-} "$folder/two_ranks" "$folder/train.manifest.json"
