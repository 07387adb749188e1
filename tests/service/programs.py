"""Runs the `tercet` command as a user would, and keeps what came of it."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TERCET_BIN", ROOT / "build/bin"))
ENCODER = ROOT / "tests/data/tiny/bert-classifier"
TINY_DECODER = ROOT / "tests/data/tiny/llama3"
STORIES = ROOT.parent / "shared/data/stories260K.gguf"
DECODER = STORIES if STORIES.exists() else TINY_DECODER
MODELS = {"encoder": ENCODER, "decoder": DECODER, "tiny-decoder": TINY_DECODER}

UNAVAILABLE = 3
REFUSED = 4

Row = dict[str, Any]


@dataclass(frozen=True)
class Run:
    arguments: list[str]
    start: float
    end: float
    code: int | None
    """None for a command that was killed for taking too long."""
    output: str = ""
    errors: str = ""

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def rows(self) -> list[Row]:
        return [json.loads(line) for line in self.output.splitlines()]

    def __str__(self) -> str:
        ending = "was killed" if self.code is None else f"exited {self.code}"
        return f"`{' '.join(self.arguments)}` {ending} after {self.seconds:.1f} s: {self.errors.strip()}"


class Command:
    """A `tercet` process, which waits for its standard input until `finish`."""

    def __init__(self, *arguments: object) -> None:
        self.arguments = [str(argument) for argument in arguments]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [str(BIN / "tercet"), *self.arguments], stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

    def finish(self, text: str = "", patience: float = 300) -> Run:
        start = time.monotonic()
        try:
            output, errors = self.process.communicate(text, timeout=patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return Run(self.arguments, start, time.monotonic(), None, *self.process.communicate())
        return Run(self.arguments, start, time.monotonic(), self.process.returncode, output, errors)


def tercet(*arguments: object, text: str = "") -> Run:
    """Runs a command that must succeed."""
    run = Command(*arguments).finish(text)
    if run.code != 0:
        raise RuntimeError(str(run))
    return run


def wait_until(condition: Callable[[], object], what: str, patience: float = 120, pause: float = 0.1) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience:.0f} s for {what}")
        time.sleep(pause)
