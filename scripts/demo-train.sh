#!/usr/bin/env bash
# Builds the libtorch trainer against an installed wds, shards Fashion-MNIST, and trains on two ranks.
#
#   demo-train.sh PREFIX FOLDER [EPOCHS]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
prefix=$1
folder=$2
epochs=${3:-3}
cmake=$("$root/scripts/tool.sh" cmake)
torch=$("$root/scripts/tool.sh" libtorch)
fashion=$("$root/scripts/tool.sh" fashion-mnist)

# conda-forge's libtorch needs its own, newer C++ library.
"$cmake" -S "$root/examples-cpp/trainer" -B "$folder" --log-level=ERROR -Wno-dev \
  -DCMAKE_PREFIX_PATH="$prefix;$torch" -DCMAKE_EXE_LINKER_FLAGS="-L$torch/lib -Wl,-rpath,$torch/lib" >&2
"$cmake" --build "$folder" --parallel 2 >&2

rm -rf "$folder/data" "$folder/run" "$folder/meeting"
for split in train:train test:t10k; do
  name=$folder/data/${split%:*}
  gzip -dc "$fashion/${split#*:}"-{labels-idx1,images-idx3}-ubyte.gz | "$folder/shard_fashion" "$name-%d.tar"
  "$prefix/bin/wds" index "$name-{0..4}.tar" --output "$name.json" >&2
done

ranks=()
trap 'kill "${ranks[@]}" 2>/dev/null || true' EXIT
for rank in 0 1; do
  RANK=$rank WORLD_SIZE=2 "$folder/train" "$folder"/data/{train,test}.json "$folder/run" "$epochs" "$folder/meeting" &
  ranks+=($!)
done
for _ in "${ranks[@]}"; do wait -n; done
trap - EXIT
