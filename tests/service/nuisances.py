"""Slow and silent clients, beside which the others must be served as usual."""

import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from parties import PORT, Trio
from programs import DECODER, Command, Run, tercet, wait_until
from questions import PROMPTS, TEXTS, Question, make_questions
from valve import Valve

CROWD = 4
"""Clients of each kind: as many as a party computes for at once."""

WATCH_SECONDS = 12
ALLOWED_DELAY = 3.0
"""Below the shortest time-out that could free a party from such a client."""

LONG_JOB = ["classify", "--model", "encoder", "--pad-to", "16", "--batch-tokens", "16", *TEXTS * 200]


def start(stack: ExitStack, *arguments: object) -> Command:
    command = Command(*arguments)
    stack.callback(command.process.wait)
    stack.callback(command.process.kill)
    return command


def through_valves(trio: Trio, stack: ExitStack) -> tuple[list[Valve], list[str]]:
    valves = [Valve((party.host.address, PORT)) for party in trio.parties]
    config = (trio.folder / "admin.toml").read_text()
    for valve in valves:
        stack.callback(valve.close)
        config = config.replace(f"{valve.target[0]}:{PORT}", valve.address)
    file = trio.folder / f"admin-{valves[0].address}.toml"
    file.write_text(config)
    return valves, ["--cluster", str(file)]


def wait_for_work(trio: Trio) -> None:
    """Until a crowd of long jobs is well under way."""
    log = trio.parties[0].folder / "log"
    served = log.read_text().count("classify")
    wait_until(lambda: log.read_text().count("classify") > served + 5 * CROWD, "the jobs", pause=0.3)


def frozen_in_request(trio: Trio, stack: ExitStack) -> None:
    commands = [start(stack, *LONG_JOB, *trio.flags()) for _ in range(CROWD)]
    wait_for_work(trio)
    for command in commands:
        command.process.send_signal(signal.SIGSTOP)


def frozen_in_generation(trio: Trio, stack: ExitStack) -> None:
    job = ["generate", "--model", "decoder", "--max-tokens", 400, PROMPTS[0], *trio.flags()]
    for command in [start(stack, *job) for _ in range(CROWD)]:
        assert command.process.stdout and command.process.stdout.read(1)
        command.process.send_signal(signal.SIGSTOP)


def frozen_in_upload(trio: Trio, stack: ExitStack) -> None:
    for name in "decoder", "first", "second", "third":  # The others go on using the old `decoder`.
        valves, flags = through_valves(trio, stack)
        valves[0].allowance = 100_000
        command = start(stack, "model", "share", DECODER, "--name", name, *flags)
        wait_until(valves[0].is_shut, "the upload")
        command.process.send_signal(signal.SIGSTOP)


def slow_upload(trio: Trio, stack: ExitStack) -> None:
    for number in range(CROWD):
        valves, flags = through_valves(trio, stack)
        valves[1].delay = 0.03
        start(stack, "model", "share", DECODER, "--name", f"slow-{number}", *flags)


def silent_connections(trio: Trio, stack: ExitStack) -> None:
    for party in trio.parties:
        host, port = party.monitoring.split(":")
        for address in [(host, PORT), (host, int(port))] * 50:
            stack.enter_context(socket.create_connection(address))


def reaching_only(reached: int) -> Callable[[Trio, ExitStack], None]:
    def nuisance(trio: Trio, stack: ExitStack) -> None:
        routes = [through_valves(trio, stack) for _ in range(CROWD)]
        for _, flags in routes:
            start(stack, *LONG_JOB, *flags)
        wait_for_work(trio)
        for valves, _ in routes:
            for valve in valves[:reached] + valves[reached + 1 :]:
                valve.allowance = 0

    return nuisance


NUISANCES: dict[str, Callable[[Trio, ExitStack], None]] = {
    "frozen in a request": frozen_in_request,
    "frozen in a generation": frozen_in_generation,
    "frozen in an upload": frozen_in_upload,
    "uploading slowly": slow_upload,
    "connected and silent": silent_connections,
    "reaching only party 0": reaching_only(0),
    "reaching only party 1": reaching_only(1),
}


def watch(trio: Trio, questions: list[Question]) -> Iterator[tuple[Question, Run]]:
    end = time.monotonic() + WATCH_SECONDS
    while time.monotonic() < end:
        for question in questions:
            yield question, Command(*question.arguments, *trio.flags("client")).finish(patience=60)
        time.sleep(0.3)


def check_nuisances(trio: Trio) -> Iterator[str]:
    questions = [
        make_questions("classify", "encoder", ["masked"])[0],
        make_questions("generate", "decoder", ["masked"], "--max-tokens", "2")[0],
    ]
    for question in questions:
        tercet(*question.arguments, *trio.flags())
    usual = max(run.seconds for _, run in watch(trio, questions))
    print(f"Alone, a request takes at most {usual:.2f} s")
    for name, nuisance in NUISANCES.items():
        with ExitStack() as stack:
            nuisance(trio, stack)
            watched = list(watch(trio, questions))
        print(
            f"Beside clients {name}: at most {max(run.seconds for _, run in watched):.2f} s of {len(watched)}"
        )
        for question, run in watched:
            if run.code != 0 or not question.is_answered_by(run.rows) or run.seconds > usual + ALLOWED_DELAY:
                yield f"held up by clients {name}: {run}"
