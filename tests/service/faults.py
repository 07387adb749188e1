"""What goes wrong in a round of the chaos run."""

import random
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from parties import Party, Trio
from sandbox import Host, cut, join


@dataclass(frozen=True)
class Fault:
    kind: str
    trio: Trio
    party: Party
    seconds: float
    cut_from: list[Host]

    def __str__(self) -> str:
        others = "".join(f" -{host.address}" for host in self.cut_from)
        return f"{self.kind} {self.party.name}{others} for {self.seconds:.1f} s"


def draw_fault(draw: random.Random, trios: list[Trio], clients: Host) -> Fault:
    kind = draw.choice(["kill", "freeze", "partition"])
    trio = draw.choice(trios)
    party = draw.choice(trio.parties)
    # Too short to notice, about as long as that takes, and longer than a request may take to fail.
    shortest, longest = draw.choices([(0.1, 2), (5, 9), (11, 13)], weights=[70, 15, 15])[0]
    peers = [other.host for other in trio.parties if other is not party]
    cut_from = draw.choice([[*peers, clients], [*peers, clients], peers, [draw.choice(peers)], [clients]])
    return Fault(kind, trio, party, draw.uniform(shortest, longest), cut_from if kind == "partition" else [])


@contextmanager
def inflicted(fault: Fault) -> Iterator[None]:
    party = fault.party
    if fault.kind == "kill":
        party.stop()
        yield
        party.start()
    elif fault.kind == "freeze":
        party.process.send_signal(signal.SIGSTOP)
        yield
        party.process.send_signal(signal.SIGCONT)
    else:
        for other in fault.cut_from:
            cut(party.host, other)
        yield
        for other in fault.cut_from:
            join(party.host, other)
