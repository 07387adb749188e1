"""What the clients of a chaos run saw."""

from dataclasses import dataclass, field

from programs import Row, Run
from questions import Question

RELEASE_EPSILON = 6.0
BUDGET_EPSILON = 22.0
DELTA = 1e-5
CONSENT = "--max-epsilon", BUDGET_EPSILON


@dataclass(frozen=True)
class Outage:
    trio: int
    start: float
    end: float
    """When `cluster status` called the trio ready again."""


@dataclass
class Record:
    id: str
    text: str
    label: str
    runs: list[Run] = field(default_factory=list)
    """Repeated until one succeeds."""


@dataclass
class Release:
    request_id: str | None
    runs: list[Run] = field(default_factory=list)

    @property
    def answers(self) -> list[Row]:
        return [run.rows[0] for run in self.runs if run.code == 0]


@dataclass
class Collection:
    name: str
    trio: int
    records: list[Record] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)

    @property
    def runs(self) -> list[Run]:
        work: list[Record | Release] = [*self.records, *self.releases]
        return [run for each in work for run in each.runs]


@dataclass
class History:
    trios: int
    collections: list[Collection]
    outages: list[Outage] = field(default_factory=list)
    inferences: list[tuple[Question, Run]] = field(default_factory=list)
