"""The commands that pip puts on the PATH. Each becomes the program of that name in this package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it, and a program would inherit that.
    os.execv(Path(__file__).parent / "bin" / name, [name, *sys.argv[1:]])


def tercet() -> NoReturn:
    _become("tercet")


def party() -> NoReturn:
    _become("mpc-party")
