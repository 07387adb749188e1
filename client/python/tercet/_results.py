"""What calls return. Later versions add fields at the end."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Statistic = Literal["labels", "mean", "terms", "attention"]


@dataclass(frozen=True)
class Cost:
    """`bytes` is all that the client and the parties sent, and `rounds` the longest chain of messages."""

    seconds: float = 0
    bytes: int = 0
    online_bytes: int = 0
    rounds: int = 0
    requests: int = 0
    steps: int = 0


@dataclass(frozen=True)
class ModelInfo:
    architecture: str
    tasks: list[str]
    labels: list[str]
    vocabulary: int
    max_tokens: int
    width: int
    embedding_width: int
    public_weights: bool = False
    public_digest: str = ""


@dataclass(frozen=True)
class SharedModel:
    """`problem` is empty if the model can be used."""

    name: str
    architecture: str
    protocols: list[str]
    stored_bytes: int
    problem: str
    public_weights: bool = False


@dataclass(frozen=True)
class Party:
    address: str
    ready: bool
    problem: str
    device: str
    version: str


@dataclass(frozen=True, eq=False)
class Classes:
    """Each text's best label. The arrays have a column for each of `ModelInfo.labels`."""

    labels: list[str]
    scores: Floats
    logits: Floats


@dataclass(frozen=True)
class Entity:
    """It stands at `[start:end]` of its text."""

    label: str
    score: float
    start: int
    end: int
    text: str


@dataclass(frozen=True, eq=False)
class Ranking:
    """`order` has the documents' indices, best first. The other two are in the documents' own order."""

    order: NDArray[np.intp]
    scores: Floats
    logits: Floats


@dataclass(frozen=True)
class Generation:
    text: str
    ids: list[int]
    finish_reason: Literal["stop", "length"]
    prompt_tokens: int


@dataclass(frozen=True)
class Budget:
    """`affordable` is the largest epsilon that one more release can have."""

    epsilon: float
    delta: float
    spent: float
    affordable: float
    releases: int


@dataclass(frozen=True)
class CollectionInfo:
    name: str
    model: str
    records: int
    tokens: int
    max_per_subject: int | None
    statistics: list[Statistic]
    searchable: bool
    budget: Budget
    problem: str


@dataclass(frozen=True, eq=False)
class Release:
    """`counts` is for labels and terms, and `embedding` for mean and attention.

    In 19 releases of 20, noise alone lifts no count above `threshold`.
    """

    counts: dict[str, float]
    threshold: float
    embedding: NDArray[np.float64]
    noise_std: float
    records: int
    repeated: bool
    request_id: str
    budget: Budget
    cost: Cost


@dataclass(frozen=True, eq=False)
class Matches:
    """Best first, with their cosines. `records` is how many were searched."""

    ids: list[str]
    scores: Floats
    records: int
    cost: Cost
