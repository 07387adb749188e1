import logging
import os
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args

from . import _native
from ._arguments import choice, strings
from ._calls import Session
from ._collection import STATISTICS, Collection, describe
from ._errors import BadInputError
from ._model import Model
from ._results import CollectionInfo, ModelInfo, Party, SharedModel, Statistic

Path = str | os.PathLike[str]
Protocol = Literal["masked", "replicated", "aby3", "bgw"]
Device = Literal["auto", "cpu", "cuda"]
Engine = Literal["float", "fixed", "exact"]
OnProgress = Callable[[str, int, int], None]
"""Gets an activity, how much of it is done, and the total. Any thread may call it."""


class Client:
    """Where models run. `local`, `connect` and `clear` make one, for a `with` statement."""

    def __init__(self, native: _native.Client) -> None:
        self._session = Session()
        self._native = self._session.own(native)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels running calls, closes its models and collections, and stops any local parties."""
        self._session.close()

    def open(self, model: Path) -> Model:
        """A Hugging Face id, a folder or a .gguf file; on a cluster, the name it was shared under."""
        session = self._session
        return Model(
            session, session.run(lambda stop: session.own(self._native.open(stop, os.fspath(model))))
        )

    def status(self) -> list[Party]:
        return [Party(**each) for each in self._session.run(self._native.status)]

    def share(
        self,
        checkpoint: Path,
        name: str,
        *,
        tasks: Iterable[str] = (),
        protocols: Iterable[Protocol] = (),
        replace: bool = False,
        public_weights: bool = False,
    ) -> ModelInfo:
        """Splits the weights among the parties, or with `public_weights` gives them to each.

        Other weights take a name in use only with `replace`.
        """
        arguments = os.fspath(checkpoint), name, strings(tasks, "a task"), strings(protocols, "a protocol")
        return ModelInfo(
            **self._session.run(lambda stop: self._native.share(stop, *arguments, replace, public_weights))
        )

    def list_models(self) -> list[SharedModel]:
        return [SharedModel(**each) for each in self._session.run(self._native.list_models)]

    def remove_model(self, name: str) -> None:
        self._session.run(lambda stop: self._native.remove_model(stop, name))

    def grant_model(self, name: str, *, to: str | None = None, everyone: bool = False) -> None:
        """Lets one client, or everyone, run a model that this client created."""
        self._change_access(True, True, name, to, everyone, ())

    def revoke_model(self, name: str, *, to: str | None = None, everyone: bool = False) -> None:
        self._change_access(False, True, name, to, everyone, ())

    def grant_collection(
        self, name: str, may: Iterable[str], *, to: str | None = None, everyone: bool = False
    ) -> None:
        """`may` has some of "add", "release", "search" and "train"."""
        self._change_access(True, False, name, to, everyone, may)

    def revoke_collection(
        self, name: str, may: Iterable[str] = (), *, to: str | None = None, everyone: bool = False
    ) -> None:
        """Takes back all rights, unless `may` names some."""
        self._change_access(False, False, name, to, everyone, may)

    def _change_access(
        self, grants: bool, of_model: bool, name: str, to: str | None, everyone: bool, may: Iterable[str]
    ) -> None:
        if everyone == (to is not None):
            raise TypeError("give either to=CLIENT or everyone=True")
        arguments = grants, of_model, name, to, strings(may, "a right")
        self._session.run(lambda stop: self._native.change_access(stop, *arguments))

    def create_collection(
        self,
        name: str,
        model: Path,
        *,
        epsilon: float,
        delta: float,
        tokens: int | None = None,
        statistics: Iterable[Statistic] = (),
        max_per_subject: int | None = None,
        searchable: bool = False,
    ) -> Collection:
        """The budget is for its lifetime. A searchable collection promises nothing against you, its owner."""
        kinds = [choice(each, STATISTICS, "statistic") for each in strings(statistics, "a statistic")]
        options = dict(
            tokens=tokens, statistics=kinds, max_per_subject=max_per_subject, searchable=searchable
        )
        return self._collection(_native.Collection.create, name, os.fspath(model), epsilon, delta, options)

    def open_collection(self, name: str) -> Collection:
        return self._collection(_native.Collection.open, name)

    def list_collections(self) -> list[CollectionInfo]:
        return [
            describe(each)
            for each in self._session.run(lambda stop: _native.list_collections(self._native, stop))
        ]

    def delete_collection(self, name: str) -> None:
        self._session.run(lambda stop: _native.delete_collection(self._native, stop, name))

    def _collection(self, make: Callable[..., _native.Collection], *arguments: object) -> Collection:
        session = self._session
        return Collection(
            session, session.run(lambda stop: session.own(make(self._native, stop, *arguments)))
        )


def _options(**given: object) -> dict[str, Any]:
    log = logging.getLogger("tercet")
    return given | {"on_notice": lambda text: log.warning("%s", text.decode(errors="replace"))}


def local(
    *,
    device: Device = "auto",
    folder: Path = "",
    protocol: Protocol | None = None,
    public_weights: bool = False,
    on_progress: OnProgress | None = None,
) -> Client:
    """Three parties on this machine, which gives no separation of trust. They start when first needed.

    Their shares stay in `folder` between runs: by default `local` under $TERCET_HOME.
    """
    kind = choice(device, get_args(Device), "device")
    options = _options(protocol=protocol, public_weights=public_weights, on_progress=on_progress)
    return Client(_native.Client.local(kind, os.fspath(folder), options))


def connect(
    cluster: Path,
    *others: Path,
    protocol: Protocol | None = None,
    timeout: float | None = None,
    patience: float | None = None,
    wait_when_busy: bool = False,
    on_progress: OnProgress | None = None,
) -> Client:
    """A running cluster, from its client.toml or admin.toml. Given several, it balances and fails over."""
    options = _options(
        protocol=protocol,
        timeout=timeout,
        patience=patience,
        wait_when_busy=wait_when_busy,
        on_progress=on_progress,
    )
    return Client(_native.Client.connect([os.fspath(each) for each in (cluster, *others)], options))


def clear(
    engine: Engine = "float",
    *,
    device: Device = "cpu",
    public_weights: bool = False,
    on_progress: OnProgress | None = None,
) -> Client:
    """A reference engine, with no parties and no privacy. Only "float" runs on a GPU."""
    kind = choice(engine, get_args(Engine), "engine")
    place = choice(device, get_args(Device), "device")
    options = _options(public_weights=public_weights, on_progress=on_progress)
    if engine == "float":
        return Client(_native.Client.clear_on(place, options))
    if device == "cuda":
        raise BadInputError(f'the engine "{engine}" runs on the CPU only')
    return Client(_native.Client.clear(kind, options))
