"""Damage that no cluster survives, to show that the chaos run notices."""

import shutil
import signal
import time
from collections.abc import Callable
from pathlib import Path

from history import CONSENT, Outage, Release
from load import Load, release_arguments
from parties import Party, Trio
from programs import ENCODER, Command, tercet, wait_until
from verdict import FAILURE_SECONDS, MOST_ANSWERS


def while_stopped(trio: Trio, change: Callable[[Party], object]) -> None:
    trio.stop()
    for party in trio.parties:
        change(party)
        party.start()
    trio.wait_until_ready()


def backup_of(party: Party) -> Path:
    return party.folder / "backup"


def back_up(trio: Trio) -> None:
    while_stopped(trio, lambda party: shutil.copytree(party.folder / "data", backup_of(party)))


def restore(trio: Trio, file: str) -> None:
    while_stopped(trio, lambda party: shutil.copy(backup_of(party) / file, party.folder / "data"))


def freeze_clients(load: Load) -> list[Command]:
    load.wake()
    wait_until(lambda: len(load.running) > 3, "the clients", pause=0.01)
    frozen = list(load.running)
    for command in frozen:
        command.process.send_signal(signal.SIGSTOP)
    return frozen


def delay_failures(trio: Trio, load: Load) -> None:
    start = time.monotonic()
    trio.parties[0].stop()
    frozen = freeze_clients(load)
    time.sleep(FAILURE_SECONDS + 1)
    for command in frozen:
        command.process.send_signal(signal.SIGCONT)
    wait_until(lambda: not any(command in load.running for command in frozen), "the clients")
    trio.parties[0].start()
    trio.wait_until_ready()
    load.history.outages.append(Outage(0, start, time.monotonic()))


def charge_for_nothing(trio: Trio, load: Load) -> None:
    unused = [each for each in load.history.collections if each.trio == 0][-1]
    tercet("collection", "add", unused.name, "text", *CONSENT, *trio.flags())
    for _ in range(MOST_ANSWERS):
        Command(*release_arguments(unused, Release(None)), *trio.flags()).finish()


def replay_log(party: Party) -> None:
    log = party.folder / "log"
    log.write_text(log.read_text() * 2)


SABOTAGES: dict[str, Callable[[Trio, Load], object]] = {
    "wrong answer": lambda trio, _: trio.share(ENCODER.with_name("distilbert-classifier"), "encoder"),
    "hang": lambda _, load: freeze_clients(load),
    "lost model": lambda trio, _: (
        trio.parties[1].folder / "data/replicated-z64/tiny-decoder.shares"
    ).unlink(),
    "lost record": lambda trio, _: restore(trio, "collections.sqlite"),
    "overspent": lambda trio, _: restore(trio, "ledger.sqlite"),
    "charged twice": charge_for_nothing,
    "late failure": delay_failures,
    "reuse": lambda trio, _: while_stopped(trio, replay_log),
}
"""By the name of the problem that each must cause."""
