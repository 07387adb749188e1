#!/usr/bin/env python3
"""Runs clang-tidy on the files that have not passed as they are now. scripts/lint.sh calls it.

A pass is an empty file, named by a digest of the source, the headers that it includes, its flags,
.clang-tidy and the tool. Paths count from the checkout's root, so checkouts share their passes.
Ninja's log gives the includes, so build first. A file that the log does not know is always checked.
"""

import argparse
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
DATABASE = BUILD / "lint"
KEPT_SECONDS = 30 * 24 * 3600


def read_commands() -> dict[Path, list[str]]:
    """Each source's compile commands, one for each target that has it."""
    commands = defaultdict(list)
    for entry in json.loads((DATABASE / "compile_commands.json").read_text()):
        commands[Path(entry["file"]).resolve()].append(entry["command"])
    return commands


def read_includes() -> dict[str, list[str]]:
    """The files that the compiler read for each object, or nothing if Ninja did not make the build."""
    if not (BUILD / "build.ninja").exists():
        return {}
    includes = {}
    for record in subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True).split("\n\n"):
        heading, *files = record.strip().split("\n    ")
        if heading.endswith("(VALID)"):
            includes[heading.partition(": #deps")[0]] = files
    return includes


def describe(file: str) -> str:
    """A file's place and the digest of its content. A relative path starts from the build folder."""
    path = BUILD / file
    content = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "absent"
    return f"{os.path.normpath(path)} {content}"


def forget_unused(passes: Path) -> None:
    for entry in passes.iterdir():
        with suppress(FileNotFoundError):  # Another checkout's run may remove it first.
            if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                entry.unlink()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passes", type=Path, required=True, help="the folder that remembers passes")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--input", action="append", default=[], help="a file that all results depend on")
    parser.add_argument("tidy", nargs="+", help="clang-tidy and its options; stdin has files, ended by NULs")
    options = parser.parse_args()

    tidy = [*options.tidy, "-p", str(DATABASE)]
    commands, includes = read_commands(), read_includes()
    version = subprocess.check_output([tidy[0], "--version"], text=True)
    tool = [line for line in version.splitlines() if "Host CPU" not in line]
    tool += [describe(shutil.which(tidy[0]) or tidy[0]), *tidy]

    def pass_of(source: Path, describe: Callable[[str], str]) -> Path | None:
        files = {str(source), *(os.path.abspath(file) for file in options.input)}
        files |= {str(folder / ".clang-tidy") for folder in source.parents if folder.is_relative_to(ROOT)}
        for command in commands[source]:
            words = shlex.split(command)
            if (read := includes.get(words[words.index("-o") + 1])) is None:
                return None
            files.update(read)
        facts = [*tool, *commands[source]], {describe(file) for file in files}
        given, contents = ([fact.replace(str(ROOT), ".") for fact in group] for group in facts)
        return Path(options.passes, hashlib.sha256("\n".join(given + sorted(contents)).encode()).hexdigest())

    def check(source: Path) -> bool:
        result = subprocess.run([*tidy, source], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        sys.stdout.buffer.write(result.stdout)
        sys.stdout.flush()
        # If a file was edited meanwhile, it is not known which content passed.
        if result.returncode == 0 and (entry := due[source]) and entry == pass_of(source, describe):
            entry.touch()
        return result.returncode == 0

    options.passes.mkdir(parents=True, exist_ok=True)
    # Files that this build leaves out, such as the CUDA module's without nvcc, have no command.
    named = [Path(name).resolve() for name in sys.stdin.read().split("\0") if name]
    sources = [source for source in named if source in commands]
    describe_once = cache(describe)
    due: dict[Path, Path | None] = {}
    for source in sources:
        if (entry := pass_of(source, describe_once)) and entry.exists():
            entry.touch()
        else:
            due[source] = entry
    forget_unused(options.passes)

    print(f"{tidy[0]}: {len(due)} to check, {len(sources) - len(due)} passed before", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        return 0 if all(list(pool.map(check, due))) else 1


if __name__ == "__main__":
    sys.exit(main())
