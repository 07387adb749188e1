from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from . import _native
from ._arguments import choice
from ._calls import Session

Kind = Literal["gaussian", "discrete_gaussian", "laplace", "poisson_gaussian"]


@dataclass(frozen=True)
class Mechanism:
    """Noise of this `scale` on a query that one record can move by `sensitivity`, used `count` times.

    `rate` is the chance that "poisson_gaussian" samples a record.
    """

    kind: Kind
    scale: float
    sensitivity: float = 1
    rate: float = 1
    count: int = 1


@dataclass(frozen=True)
class Composition:
    """Upper bounds on epsilon, of which `pld` is the least."""

    pld: float
    rdp: float
    basic: float


def calibrate(epsilon: float, delta: float, sensitivity: float = 1) -> float:
    """The least sigma of Gaussian noise that keeps this promise in one use."""
    return _native.calibrate(epsilon, delta, sensitivity)


def compose(mechanisms: Iterable[Mechanism], delta: float) -> Composition:
    """For uses whose parameters were all fixed beforehand."""
    given = [
        (choice(each.kind, get_args(Kind), "mechanism"), each.scale, each.sensitivity, each.rate, each.count)
        for each in mechanisms
    ]
    return Composition(*Session().run(lambda stop: _native.compose(stop, given, delta)))
