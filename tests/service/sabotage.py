"""Damage that no cluster survives, to show that the chaos run notices."""

import shutil
import signal
from collections.abc import Callable
from pathlib import Path

from load import Load
from parties import Party, Trio
from programs import ENCODER, wait_until


def while_stopped(trio: Trio, change: Callable[[Party], object]) -> None:
    for party in trio.parties:
        party.stop()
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


def freeze_a_client(load: Load) -> None:
    load.wake()
    wait_until(lambda: load.running, "a client", pause=0.001)
    for command in list(load.running):
        command.process.send_signal(signal.SIGSTOP)


def replay_log(party: Party) -> None:
    log = party.folder / "log"
    log.write_text(log.read_text() * 2)


SABOTAGES: dict[str, Callable[[Trio, Load], object]] = {
    "wrong answer": lambda trio, _: trio.share(ENCODER.with_name("distilbert-classifier"), "encoder"),
    "hang": lambda _, load: freeze_a_client(load),
    "lost model": lambda trio, _: (
        trio.parties[1].folder / "data/replicated-z64/tiny-decoder.shares"
    ).unlink(),
    "lost record": lambda trio, _: restore(trio, "collections.sqlite"),
    "overspent": lambda trio, _: restore(trio, "ledger.sqlite"),
    "reuse": lambda trio, _: while_stopped(trio, replay_log),
}
"""By the name of the problem that each must cause."""
