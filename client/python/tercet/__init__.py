"""Private transformer inference: three parties compute on shares of the weights and the input.

with tercet.local() as client:
    vectors = client.open("sentence-transformers/all-MiniLM-L6-v2").embed(["Hello, world"])
"""

from . import _native
from ._accountant import Composition, Mechanism, calibrate, compose
from ._client import Client, clear, connect, local
from ._collection import Collection
from ._errors import BadInputError, CheatingError, Error, RefusedError, UnavailableError
from ._model import Model, Stream
from ._results import (
    Budget,
    Classes,
    CollectionInfo,
    Cost,
    Entity,
    Generation,
    Matches,
    ModelInfo,
    Party,
    Ranking,
    Release,
    SharedModel,
)

__version__ = _native.version()

__all__ = [
    "BadInputError",
    "Budget",
    "CheatingError",
    "Classes",
    "Client",
    "Collection",
    "CollectionInfo",
    "Composition",
    "Cost",
    "Entity",
    "Error",
    "Generation",
    "Matches",
    "Mechanism",
    "Model",
    "ModelInfo",
    "Party",
    "Ranking",
    "RefusedError",
    "Release",
    "SharedModel",
    "Stream",
    "UnavailableError",
    "calibrate",
    "clear",
    "compose",
    "connect",
    "local",
]
