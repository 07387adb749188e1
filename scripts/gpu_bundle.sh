#!/usr/bin/env bash
# Packs all that scripts/gpu_check.sh needs into one small file, for a GPU machine that has this checkout,
# CUDA and Python, but no build tools and no network.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages python3 python3-pip xz-utils
build all -DTERCET_TESTS=ON

stage=build/gpu-bundle
rm -rf build/gpu-bundle
mkdir -p $stage/{bin,lib,tests} .gpu-bundle
install -s build/bin/{tercet,mpc-party} $stage/bin
install -s build/tests/{core,gpu,kernels,party}_test $stage/tests
install -s build/lib/libtercet_cuda.so build/lib/libtercet_kernels.so.1 $stage/lib
# The other machine has its own C, C++ and CUDA libraries.
ldd $stage/bin/* $stage/tests/* | awk '/=>/ && $1 !~ /^lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|cublas(Lt)?|tercet_kernels)\.so/ {print $3}' | sort -u |
  xargs cp --dereference --target-directory $stage/lib

# These models are too large to take along, so their plans go, and weights that fit them are drawn there.
build/bin/tercet model inspect google-bert/bert-base-uncased --json >$stage/bert-base.json
build/bin/tercet model inspect google-bert/bert-large-uncased --json >$stage/bert-large.json
build/bin/tercet model inspect openai-community/gpt2 --json >$stage/gpt2.json
build/bin/tercet model inspect HuggingFaceTB/SmolLM2-135M-Instruct --json >$stage/smollm2.json
install -D --target-directory $stage/stories ../shared/data/stories260K*
python3 scripts/check_search.py passages ../shared/data $stage/passages.jsonl
python3 scripts/small_checkpoint.py make build/bin/tercet $stage/minilm --also $stage/passages.jsonl \
  --also scripts/check_search.py
python3 -m pip install --quiet --no-deps --no-compile --target $stage/crypten \
  crypten==0.4.1 omegaconf==2.3.0 antlr4-python3-runtime==4.9.3

tar --create --xz --file .gpu-bundle/bundle.tar.xz --directory $stage .
du -h .gpu-bundle/bundle.tar.xz
