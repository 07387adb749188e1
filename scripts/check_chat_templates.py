#!/usr/bin/env python3
"""Compares `tercet tokenize --chat` with transformers on trl's templates. check_chat_templates.sh runs it.

A template agrees if it gives transformers' text and ids on every conversation that transformers takes. Fails
if one gives anything else, or if fewer than 95% agree.
"""

import collections
import importlib.metadata
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import transformers
from chat_conversations import CONVERSATIONS, apply

SMALL = Path(__file__).parent.parent / "tests/data/tokenizers"


def compare(program: str, folder: Path, tokenizer: Any, conversation: dict[str, Any]) -> tuple[str, str]:
    """The outcome, and the reason for it."""
    command = [program, "tokenize", "--model", str(folder), "--chat", "-", "--json"]
    run = subprocess.run(command, input=json.dumps(conversation), capture_output=True, text=True, check=False)
    if run.returncode not in (0, 2):
        return "wrong", f"exit code {run.returncode}: {run.stderr}"
    try:
        expected = apply(tokenizer, conversation, (folder / "chat_template.jinja").read_text("utf-8"))
    except Exception as error:  # A template may raise anything.
        return ("both refuse", "") if run.returncode == 2 else ("wrong", f"transformers refuses: {error}")
    if run.returncode == 2:
        return "refused", run.stderr.strip()
    found = json.loads(run.stdout)
    differing = [field for field, value in expected.items() if found[field] != value]
    return ("wrong", f"other {differing[0]}") if differing else ("equal", "")


def main() -> None:
    trl = importlib.metadata.distribution("trl")
    templates = sorted(Path(str(trl.locate_file("trl/chat_templates"))).glob("*.jinja"))
    outcomes: collections.Counter[str] = collections.Counter()
    agreeing = 0
    for index, path in enumerate(templates):
        template = path.read_text("utf-8")
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            SMALL / ["qwen2", "llama2", "llama3"][index % 3]
        )
        if index % 2 == 0:  # The others' markers are plain text.
            for marker in sorted(set(re.findall(r"<[^\s<>]{1,30}>|\[/?[A-Z_]+\]", template))):
                tokenizer.add_tokens(transformers.AddedToken(marker, normalized=marker.isascii()))
        tokenizer.chat_template = template
        with tempfile.TemporaryDirectory() as folder:
            tokenizer.save_pretrained(folder)
            found = {
                name: compare(sys.argv[1], Path(folder), tokenizer, conversation)
                for name, conversation in CONVERSATIONS.items()
            }
        outcomes.update(outcome for outcome, _ in found.values())
        faults = [f"{path.name}, {name}: {outcome}: {why}" for name, (outcome, why) in found.items() if why]
        agreeing += not faults
        print(*faults, sep="\n", end="\n" if faults else "")
    print(f"{agreeing} of {len(templates)} templates agree. Conversations: {dict(outcomes)}")
    sys.exit(len(templates) < 200 or outcomes["wrong"] > 0 or agreeing < 0.95 * len(templates))


if __name__ == "__main__":
    main()
