#!/usr/bin/env bash
# Runs the GPU tests and benchmarks from the file that scripts/gpu_bundle.sh made.
# Usage: scripts/gpu_check.sh [--rehearse] [tests] [checkpoint] [stories] [bench] [growth] [kernels] [peer] [large] [decoding]
#   [billion] [links] [engines] [engines_wan] [transport] [smollm2] [privacy] [search] [llama] [sanitizer]
#   [floats] [float_commands] [float_kernels] [float_sanitizer] [baselines] [sweep] [public]   (all by default)
#   [llama3b] [llama8b]   (only by name)
#   --rehearse  runs on the CPU instead, with shorter benchmarks and no sanitizer
# If OUT names a folder, every benchmark's result is added to $OUT/figures.jsonl, for scripts/refresh_benchmarks.py.
set -euo pipefail
cd "$(dirname "$0")/.."

device=cuda
if [[ ${1:-} == --rehearse ]]; then
  device=cpu
  shift
else
  export TERCET_REQUIRE_GPU=1
  nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
fi

bundle=$(mktemp -d)
trap 'rm -rf "$bundle"' EXIT
python3 -m tarfile --extract .gpu-bundle/bundle.tar.xz "$bundle"
export LD_LIBRARY_PATH=$bundle/lib:${CUDA_HOME:-/usr/local/cuda}/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1 TERCET_SOURCE_DIR=$PWD TERCET_HOME=$bundle/home

tercet=$bundle/bin/tercet
figures=/dev/null
if [[ -n ${OUT:-} ]]; then
  mkdir -p "$OUT"
  figures=$OUT/figures.jsonl
fi

# record NAME COMMAND...: runs a command that prints JSON objects, and keeps them under that name.
record() {
  "${@:2}" | sed -u "s/^{/{\"name\":\"$1\",/" | tee -a "$figures" | cut -c 1-400
}

# time_model NAME TOKENS BATCH REPEAT [FLAG...]: NAME is a plan or a checkpoint in the bundle.
time_model() {
  local source=(--plan "$bundle/$1.json") size=(--tokens "$2" --batch "$3" --repeat "$4")
  [[ ! -d $bundle/$1 ]] || source=(--model "$bundle/$1")
  [[ $device == cuda ]] || size=(--tokens $(($2 / 32 + 2)) --batch $(($3 > 1 ? 2 : 1)) --repeat 1)
  echo "-- $* (at $SECONDS s)"
  record "$1" "$tercet" bench model "${source[@]}" "${size[@]}" "${@:5}" --device $device --json
}

check_tests() {
  "$bundle/tests/core_test" --gtest_brief=1 &&
    "$bundle/tests/gpu_test" --gtest_filter='-FloatEngine.*' &&
    "$bundle/tests/party_test" --gtest_filter='Cluster.*:*SeveralDevices*' --gtest_brief=1
}

# sanitize TOOL TEST FILTER
sanitize() {
  local flags=()
  # Tensors come from pools, in which an overrun would otherwise land in a neighbour.
  [[ $1 != memcheck ]] || flags=(--padding 4096 --track-stream-ordered-races all)
  TERCET_EXACT_GPU_BUFFERS=1 timeout 200 compute-sanitizer --tool "$1" "${flags[@]}" --error-exitcode 1 --print-limit 3 \
    "$bundle/tests/$2" --gtest_brief=1 --gtest_filter="$3" | sed "s/^/$1: /"
}

# with_each_tool FUNCTION: calls it with each of compute-sanitizer's tools, all at once.
with_each_tool() {
  [[ $device == cuda ]] || return 0
  local tool job jobs=() status=0
  for tool in memcheck initcheck synccheck racecheck; do
    "$1" $tool &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  return $status
}

# Small cases that between them launch every kernel but the float ones.
sanitize_shares() {
  local small='*GpuRows*WithOne*/1:*ExactGpu.ASmallRun*:Gpu.ManyFills*:Gpu.FieldGemm*:Gpu.TheSharingLibrary*'
  small+=':RingGemm.EveryForm*:RingGemm.Heads*:RingGemm.Shorts*'
  [[ $1 != racecheck ]] || small+='-Gpu.TheSharingLibraryGives*' # Slow, and its kernels have no shared memory.
  sanitize "$1" gpu_test "$small"
}

check_sanitizer() {
  with_each_tool sanitize_shares
}

check_floats() {
  local status=0
  "$bundle/tests/kernels_test" --gtest_brief=1 || status=1
  # From PTX, a Hopper card runs the tiled kernel that other cards get.
  CUDA_FORCE_PTX_JIT=1 "$bundle/tests/kernels_test" --gtest_brief=1 --gtest_filter='Tiled.*' || status=1
  "$bundle/tests/gpu_test" --gtest_brief=1 --gtest_filter='FloatEngine.*' || status=1
  python3 scripts/check_generation.py floats "$tercet" "$bundle/stories" --device $device || status=1
  return $status
}

check_float_commands() {
  local records=200
  [[ $device == cuda ]] || records=3
  head -n $records "$bundle/passages.jsonl" >"$bundle/public.jsonl"
  "$tercet" privacy profile --model "$bundle/minilm" --input "$bundle/public.jsonl" --device $device | tail -n 8 &&
    head -n 8 "$bundle/public.jsonl" >"$bundle/own.jsonl" &&
    "$tercet" model verify "$bundle/minilm" --input "$bundle/own.jsonl" --truncate --tolerance 0.01 --device $device
}

check_float_kernels() {
  record float_kernel python3 scripts/bench_kernels.py "$bundle/lib/libtercet_kernels.so.1" --bert --device $device
}

sanitize_floats() {
  sanitize "$1" kernels_test '-*Large*' && sanitize "$1" gpu_test 'FloatEngine.GivesTransformers*' &&
    CUDA_FORCE_PTX_JIT=1 sanitize "$1" kernels_test 'Tiled.*Fp16-*Large*'
}

check_float_sanitizer() {
  with_each_tool sanitize_floats
}

check_checkpoint() {
  python3 scripts/small_checkpoint.py check "$tercet" "$bundle/minilm" --device $device
}

check_bench() {
  time_model bert-base 128 1 9 && time_model bert-base 128 1 9 --prepared
}

check_growth() {
  time_model bert-base 128 1 9 --threads && time_model bert-base 512 1 3 && time_model bert-base 128 16 3
}

check_kernels() {
  record kernel "$tercet" bench kernel --device $device --json &&
    record kernel "$tercet" bench kernel --field --device $device --json
}

check_large() {
  time_model bert-large 128 1 3
}

check_links() {
  time_model bert-base 128 1 5 --link lan && time_model bert-base 128 1 1 --link wan
}

check_engines() {
  local protocol
  for protocol in masked replicated aby3 bgw; do
    time_model bert-base 128 1 2 --protocol $protocol --link lan || return
  done
}

# These wait on their links for minutes, so they run at once.
check_engines_wan() {
  local protocol job jobs=() status=0
  for protocol in masked replicated aby3 bgw; do
    time_model bert-base 128 1 1 --protocol $protocol --link wan &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  return $status
}

check_transport() {
  record transport "$tercet" bench link --json &&
    record transport "$tercet" bench link --link lan --connections 4 --json &&
    record transport "$tercet" bench link --link wan --connections 4 --json &&
    time_model bert-base 128 1 1 --link wan --prepared
}

check_peer() {
  local size=(--repeat 2)
  [[ $device == cuda ]] || size=(--layers 1 --tokens 4 --repeat 1)
  PYTHONPATH=$bundle/crypten record crypten timeout 200 python3 scripts/bench_crypten.py --device $device \
    "${size[@]}"
}

check_privacy() {
  time_model bert-base 128 1 21 --cut-layer 5 &&
    time_model bert-base 512 1 7 --cut-layer 5 &&
    record noise "$tercet" bench noise --device $device --json &&
    "$tercet" privacy audit --mechanism all --device $device
}

check_search() {
  local records sizes=(10000 100000)
  [[ $device == cuda ]] || { sizes=(100) && sed -i '13,$d' "$bundle/passages.jsonl"; }
  python3 scripts/check_search.py check "$tercet" "$bundle/minilm" "$bundle/passages.jsonl" --device $device || return
  for records in "${sizes[@]}"; do
    "$tercet" bench search --model "$bundle/minilm" --records "$records" --device $device --json || return
  done
  [[ $device == cpu ]] ||
    "$tercet" bench search --model "$bundle/minilm" --records "${sizes[0]}" --protocol aby3 --device $device --json
}

check_sweep() {
  local flags=(--encoder "$bundle/minilm" --decoder "$bundle/stories/stories260K.gguf")
  [[ $device == cuda ]] || flags+=(--quick)
  TERCET_BUILD=$bundle record sweep python3 scripts/sweep/sweep.py "${flags[@]}" --device $device --json
}

check_stories() {
  python3 scripts/check_generation.py stories "$tercet" "$bundle/stories" --device $device
}

check_decoding() {
  time_model gpt2 128 1 3 --new-tokens 9 && time_model gpt2 128 1 3 --new-tokens 9 --threads &&
    time_model gpt2 128 1 1 --new-tokens 5 --threads --link metro && time_model gpt2 16 32 1 --new-tokens 17 --threads
}

check_smollm2() {
  time_model smollm2 128 1 2 --new-tokens 5
}

# time_llama SHAPE [FLAG...]: with random weights. A rehearsal has one layer.
time_llama() {
  local layers=()
  [[ $device == cuda ]] || layers=(--layers 1)
  [[ -d $bundle/llama-$1 ]] || python3 scripts/random_llama.py "$bundle/llama-$1" --shape "$1" "${layers[@]}" || return
  time_model "llama-$1" 128 1 2 --new-tokens 9 "${@:2}"
}

# Needs 20 GB in TMPDIR and 32 GB on the GPU.
check_billion() {
  time_llama 1b "$@"
}

# Needs 55 GB in TMPDIR and 80 GB on the GPU.
check_llama3b() {
  time_llama 3b --threads
}

# Needs 65 GB in TMPDIR and 60 GB on the GPU.
check_llama8b() {
  time_llama 8b --public-weights --threads && time_llama 8b --public-weights
}

check_public() {
  time_model bert-base 128 1 9 --public-weights && time_model gpt2 128 1 3 --new-tokens 9 --public-weights &&
    time_model bert-base 128 1 2 --protocol aby3 --link lan --public-weights
}

check_baselines() {
  time_model bert-base 128 1 5 --baseline && time_model bert-large 128 1 3 --baseline &&
    time_model gpt2 128 1 3 --new-tokens 9 --baseline && time_model smollm2 128 1 2 --new-tokens 5 --baseline &&
    check_billion --baseline && time_model bert-base 128 16 3 --baseline
}

# Needs transformers, 25 GB of disk and 32 GB on the GPU. A rehearsal has one layer.
check_llama() {
  python3 scripts/check_generation.py llama "$tercet" "$bundle/llama" --device $device
}

(($# > 0)) || set -- tests checkpoint stories bench growth kernels peer large decoding billion links engines engines_wan transport smollm2 privacy \
  search llama sanitizer floats float_commands float_kernels float_sanitizer baselines sweep public
failed=()
for check in "$@"; do
  echo "== $check (at $SECONDS s)"
  "check_$check" || failed+=("$check")
done
echo "== done (at $SECONDS s); failed: ${failed[*]:-nothing}"
((${#failed[@]} == 0))
