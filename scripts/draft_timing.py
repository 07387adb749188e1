#!/usr/bin/env python3
"""Measures whether the parties could tell two replies apart by when a drafting client answers.

It relays a client's connections to a running cluster, and times each step's answer from the last party's
result. One prompt has a reply that drafts get right, and the other's ends at once, so that nearly all its
steps are padding. It prints each one's delays, and how often a shuffle of the runs gives as large a gap.

Usage: scripts/draft_timing.py --cluster client.toml --model NAME --draft MODEL|lookup
"""

import argparse
import contextlib
import random
import re
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

TERCET = Path(__file__).parents[1] / "build/bin/tercet"
CASES = {
    "repeating": ["one two one two one two one"],
    "stopped": ["--stop", "e", "--stop", " ", "Quick"],
}

# With drafts of 7, a step and its result have 17 words. Acknowledgements are shorter, and requests longer.
DRAFT_TOKENS = 7
STEP_BYTES = range(17 * 8, 400)


class Relay:
    def __init__(self) -> None:
        self.last_result: float | None = None
        self.delays: list[float] = []

    def listen(self, address: str) -> str:
        host, port = address.rsplit(":", 1)
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, args=(listener, (host, int(port))), daemon=True).start()
        return f"127.0.0.1:{listener.getsockname()[1]}"

    def _accept(self, listener: socket.socket, target: tuple[str, int]) -> None:
        while True:
            client, party = listener.accept()[0], socket.create_connection(target)
            for ends in (client, party, True), (party, client, False):
                ends[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source: socket.socket, target: socket.socket, is_from_client: bool) -> None:
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 16):
                if len(piece) in STEP_BYTES and not is_from_client:
                    self.last_result = time.monotonic()
                elif len(piece) in STEP_BYTES and self.last_result:
                    self.delays.append(time.monotonic() - self.last_result)
                target.sendall(piece)
            target.shutdown(socket.SHUT_WR)


def chance_of_gap(first: list[float], second: list[float]) -> float:
    def gap(runs: list[float]) -> float:
        return abs(statistics.mean(runs[: len(first)]) - statistics.mean(runs[len(first) :]))

    both, shuffles = first + second, 10_000
    shuffler = random.Random(0)
    return sum(gap(shuffler.sample(both, len(both))) >= gap(both) for _ in range(shuffles)) / shuffles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cluster", type=Path, required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--draft", required=True)
    parser.add_argument("--runs", type=int, default=20, help="of each prompt")
    parser.add_argument("--steps", type=int, default=16, help="in each run")
    given = parser.parse_args()

    relay = Relay()
    config = re.sub(
        r'(?m)^address = "(.*)"',
        lambda found: f'address = "{relay.listen(found[1])}"',
        given.cluster.read_text(),
    )
    medians: dict[str, list[float]] = {name: [] for name in CASES}
    spreads: dict[str, list[float]] = {name: [] for name in CASES}
    # Beside the original, whose paths are relative.
    with tempfile.NamedTemporaryFile("w", dir=given.cluster.parent, suffix=".toml") as relayed:
        relayed.write(config)
        relayed.flush()
        command = [TERCET, "generate", "--cluster", relayed.name, "--model", given.model, "--pad-to", "32"]
        command += ["--draft", given.draft, "--draft-tokens", DRAFT_TOKENS, "--max-tokens", given.steps]
        for name in random.Random(0).sample(list(CASES) * given.runs, len(CASES) * given.runs):
            relay.delays = []
            subprocess.run([*map(str, command), *CASES[name]], check=True, capture_output=True)
            delays = relay.delays[2 - given.steps :]  # The first result is shorter, and so was not timed.
            medians[name].append(1000 * statistics.median(delays))
            spreads[name].append(1000 * statistics.pstdev(delays))
    for what, runs in ("median delay", medians), ("deviation", spreads):
        figures = ", ".join(f"{name} {statistics.mean(each):.3f} ms" for name, each in runs.items())
        chance = chance_of_gap(*runs.values())
        print(f"{what}: {figures}; a shuffle gives such a gap with a chance of {chance:.2f}")


if __name__ == "__main__":
    main()
