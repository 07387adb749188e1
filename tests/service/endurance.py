"""Many requests, after which a party must hold no more than it did early on."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from parties import Party, Trio
from programs import Command, tercet
from questions import EXACT_PROTOCOLS, PROMPTS, TEXTS

SAMPLES = 20
ALLOWED_GROWTH = {"MiB resident": 4.0, "threads": 2.0, "descriptors": 2.0}
"""From the second quarter of the run to the last. The first fills caches and allocators."""


def sample(party: Party) -> dict[str, float]:
    process = Path(f"/proc/{party.process.pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return {
        "MiB resident": int(status["VmRSS"].split()[0]) / 1024,
        "threads": int(status["Threads"]),
        "descriptors": len(list((process / "fd").iterdir())),
    }


def lines(texts: list[str], count: int) -> str:
    return "".join(f"{texts[n % len(texts)]}\n" for n in range(count))


def send_hundred(trio: Trio, number: int) -> None:
    """A hundred requests on seven connections, and one that is refused. Each record is a request."""
    where = ["--input", "-", *trio.flags()]
    encoder = ["--model", "encoder", "--pad-to", 4, "--batch-tokens", 4, "--truncate", *where]
    noise = ["--epsilon", 3, "--delta", 1e-5, "--clip", 4]
    tercet("classify", *encoder, text=lines(TEXTS, 60))
    tercet("embed", *encoder, text=lines(TEXTS, 24))
    tercet("classify", *encoder, "--protocol", EXACT_PROTOCOLS[number % 3], text=lines(TEXTS, 2))
    tercet("classify", *encoder, *noise, text=lines(TEXTS, 4))
    tercet("generate", "--model", "tiny-decoder", "--max-tokens", 2, *where, text=lines(PROMPTS, 8))
    tercet("collection", "add", "soak", "--id", number, TEXTS[0], "--max-epsilon", 1000, *trio.flags())
    tercet(
        "collection",
        "release",
        "soak",
        "--statistic",
        "labels",
        "--epsilon",
        1,
        "--delta",
        1e-5,
        *trio.flags(),
    )
    Command("classify", "--model", "absent", TEXTS[0], *trio.flags()).finish()


def check_growth(name: str, samples: list[dict[str, float]]) -> Iterator[str]:
    quarter = len(samples) // 4
    for measure, allowed in ALLOWED_GROWTH.items():
        values = [each[measure] for each in samples]
        early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
        print(f"{name} {measure}: {early:.1f} early, {late:.1f} late;", *(f"{value:.0f}" for value in values))
        if late > early + allowed:
            yield f"growth: {name} went from {early:.1f} to {late:.1f} {measure}"


def check_endurance(trio: Trio, requests: int) -> Iterator[str]:
    budget = ["--epsilon", 1000, "--delta", 1e-5]
    tercet("collection", "create", "soak", "--model", "encoder", "--tokens", 16, *budget, *trio.flags())
    hundreds = -(-requests // (100 * SAMPLES))
    start = time.monotonic()
    samples = []
    with ThreadPoolExecutor(3) as clients:
        for first in range(0, hundreds * SAMPLES, hundreds):
            list(clients.map(lambda number: send_hundred(trio, number), range(first, first + hundreds)))
            time.sleep(5)  # For the last connections to close, and freed memory to go back.
            samples.append([sample(party) for party in trio.parties])
    methods = ["Run", "RunNoised", "Decode", "AddRecords", "Release"]
    served = sum(
        trio.parties[0].metric("tercet_requests_total", f'method="{m}"', 'outcome="ok"') for m in methods
    )
    print(f"Party 0 served {served:.0f} requests in {time.monotonic() - start:.0f} s")
    if served < requests:
        yield f"only {served:.0f} of {requests} requests were served"
    for number, party in enumerate(trio.parties):
        yield from check_growth(party.name, [each[number] for each in samples])
