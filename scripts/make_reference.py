#!/usr/bin/env python3
"""Writes the generated parts of docs/commands.md and docs/settings.md from the built programs."""

import argparse
import difflib
import re
import subprocess
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
START = "<!-- Start of what scripts/make_reference.py writes. Change the code, and run that. -->\n"
END = "<!-- End of what scripts/make_reference.py writes. -->\n"
HELP_COLUMN = 30  # Where CLI11 starts an entry's description.
LEAST_SHARED = 4  # A flag that so many commands describe alike stands once.


@dataclass(frozen=True)
class Entry:
    """A flag, an argument or a subcommand."""

    usage: str
    meaning: str

    @property
    def name(self) -> str:
        return self.usage.split()[0]


@dataclass
class Command:
    name: str
    summary: str
    arguments: list[Entry]
    flags: list[Entry]
    subcommands: list[Entry]
    examples: list[str]


def output(programs: Path, program: str, *arguments: str) -> str:
    return subprocess.check_output([programs / program, *arguments], encoding="utf-8")


def section(text: str, title: str) -> list[str]:
    found = re.search(rf"^{title}:\n((?:  .*\n?)+)", text, re.MULTILINE)
    return found[1].splitlines() if found else []


def entries(lines: list[str]) -> list[Entry]:
    """A usage that is too long for its column has a line to itself."""
    found = []
    for line, following in zip(lines, [*lines, ""][1:], strict=True):
        if following.startswith(" " * HELP_COLUMN):
            found.append(Entry(line.strip(), following.strip()))
        elif not line.startswith(" " * HELP_COLUMN):
            found.append(Entry(line[:HELP_COLUMN].strip(), line[HELP_COLUMN:].strip()))
    return [entry for entry in found if entry.name not in ("-h,--help", "--version")]


def walk(programs: Path, *words: str) -> Iterator[Command]:
    text = output(programs, *words, "--help")
    command = Command(
        name=" ".join(words),
        summary=text.splitlines()[0].removesuffix("."),
        arguments=entries(section(text, "Positionals")),
        flags=entries(section(text, "Options")),
        subcommands=entries(section(text, "Subcommands")),
        examples=[line.strip() for line in section(text, "Examples?")],
    )
    yield command
    for each in command.subcommands:
        yield from walk(programs, *words, each.name)


def shared_flags(commands: list[Command]) -> list[Entry]:
    """At most one for each name, so that a name is enough to find it."""
    shared: dict[str, Entry] = {}
    for flag, count in Counter(flag for command in commands for flag in command.flags).most_common():
        if count >= LEAST_SHARED:
            shared.setdefault(flag.name, flag)
    return sorted(shared.values(), key=lambda flag: flag.name)


def table(title: str, rows: list[tuple[str, str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *lines])


def flag_table(flags: list[Entry]) -> str:
    def spell(usage: str) -> str:
        return f"`{usage.removesuffix(' REQUIRED')}`" + (" (required)" if usage.endswith(" REQUIRED") else "")

    return table("Flag or argument", [(spell(flag.usage), flag.meaning) for flag in flags])


def describe(command: Command, shared: list[Entry]) -> Iterator[str]:
    yield f"{'#' * max(2, len(command.name.split()))} {command.name}"
    yield command.summary + "."
    if command.examples:
        yield textwrap.indent("\n".join(command.examples), "    ")
    if command.subcommands:
        anchor = command.name.replace(" ", "-")
        links = [f"[`{each.name}`](#{anchor}-{each.name})" for each in command.subcommands]
        yield textwrap.fill(f"Commands: {', '.join(links)}.", 160, break_on_hyphens=False)
    if own := [*command.arguments, *(flag for flag in command.flags if flag not in shared)]:
        yield flag_table(own)
    if names := [f"`{flag.name}`" for flag in command.flags if flag in shared]:
        yield textwrap.fill(
            f"[Shared flags](#shared-flags): {', '.join(names)}.", 160, break_on_hyphens=False
        )


def commands_text(programs: Path) -> str:
    commands = [*walk(programs, "tercet"), *walk(programs, "mpc-party")]
    shared = shared_flags(commands)
    blocks = [block for command in commands for block in describe(command, shared)]
    return "\n\n".join([*blocks, "## Shared flags", flag_table(shared)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page would change")
    options = parser.parse_args()
    programs = options.build / "bin"
    texts = {"commands": commands_text(programs), "settings": output(programs, "mpc-party", "--settings")}
    status = 0
    for name, text in texts.items():
        page = ROOT / "docs" / f"{name}.md"
        old = page.read_text(encoding="utf-8")
        new = f"{old[: old.index(START)]}{START}\n{text.strip()}\n\n{old[old.index(END) :]}"
        if not options.check:
            page.write_text(new, encoding="utf-8")
        elif new != old:
            print(f"error: {page} is out of date. Run scripts/make_reference.py.", file=sys.stderr)
            sys.stderr.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), n=0))
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
