"""Ten times as many requests at once as a trio has room for."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from parties import Trio
from programs import ENCODER, UNAVAILABLE, Command, Run, tercet
from questions import TEXTS

CAPACITY = 4
LIMITS = {"max_running": 1, "max_requests": CAPACITY}
WAVES = 5
REFUSAL_SECONDS = 3.0
"""At the client. Most of it is the crowd's own TLS handshakes, which share the machine's cores."""

REQUEST = ["classify", "--json", "--exact", "--pad-to", "64", "--input", "-"]
INPUT = "\n".join(TEXTS[:2])


def send_wave(trio: Trio) -> list[Run]:
    commands = [Command(*REQUEST, "--model", "encoder", *trio.flags("client")) for _ in range(10 * CAPACITY)]
    time.sleep(3)  # They load, and wait for their input.
    with ThreadPoolExecutor(len(commands)) as clients:
        return list(clients.map(lambda command: command.finish(INPUT), commands))


def check_overload(trio: Trio) -> Iterator[str]:
    expected = tercet(*REQUEST, "--clear", "fixed", "--model", ENCODER, text=INPUT).rows
    tercet(*REQUEST, "--model", "encoder", *trio.flags(), text=INPUT)
    for _ in range(WAVES):
        runs = send_wave(trio)
        served = [run for run in runs if run.code == 0 and run.rows == expected]
        refused = [run for run in runs if run.code == UNAVAILABLE and "max_requests" in run.errors]
        yield from (f"neither served nor refused: {run}" for run in runs if run not in served + refused)
        yield from (f"refused slowly: {run}" for run in refused if run.seconds > REFUSAL_SECONDS)
        if len(served) < CAPACITY or not refused:
            yield f"{len(served)} were served and {len(refused)} refused, with room for {CAPACITY}"
            continue
        waits = [run.seconds for run in refused]
        print(
            f"{len(served)} served within {max(run.seconds for run in served):.1f} s; "
            f"{len(refused)} refused in {statistics.median(waits):.2f} s (median), {max(waits):.2f} s at most"
        )
    for party in trio.parties:
        calls = [event for event in party.events() if event["event"] == "audit" and event["method"] == "Run"]
        held = [call["seconds"] for call in calls if call["outcome"] != "ok"] or [0]
        print(f"{party.name} refused in {statistics.median(held):.2f} s (median), {max(held):.2f} s at most")
