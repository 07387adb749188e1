#!/usr/bin/env bash
# Compares the prompts of build/bin/tercet with transformers', on every chat template in PyPI's trl.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

make_venv build/chat-venv scripts/chat-requirements.txt
# Only its templates are read, so it needs none of its dependencies, which include PyTorch.
build/chat-venv/bin/pip install --quiet --disable-pip-version-check --no-deps trl==1.21.0
TRANSFORMERS_NO_ADVISORY_WARNINGS=1 build/chat-venv/bin/python scripts/check_chat_templates.py build/bin/tercet
