from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np

from . import _native
from ._arguments import Texts, checked, choice, records, strings
from ._calls import Session
from ._errors import BadInputError
from ._results import Budget, CollectionInfo, Cost, Matches, Release, Statistic

Added = Literal["added", "present", "taken", "subject_full"]

STATISTICS: tuple[Statistic, ...] = get_args(Statistic)


def describe(fields: dict[str, Any]) -> CollectionInfo:
    fields.update(
        budget=Budget(**fields["budget"]), statistics=[STATISTICS[each] for each in fields["statistics"]]
    )
    return CollectionInfo(**fields)


class Collection:
    """Texts of many contributors, of which the parties keep only shares."""

    def __init__(self, session: Session, native: _native.Collection) -> None:
        self._session = session
        self._native = native

    def info(self) -> CollectionInfo:
        return describe(self._session.run(self._native.info))

    def add(
        self,
        texts: Texts,
        ids: str | Iterable[str],
        *,
        subjects: str | Iterable[str] | None = None,
        truncate: bool = False,
    ) -> list[Added]:
        """Says what became of each text. Safe to repeat. The parties see the ids.

        "present" means that you had added that id. "taken" and "subject_full" are refusals: another
        contributor has the id, or the subject has as many records as the collection allows.
        """
        given, names = records(texts), strings(ids, "an id")
        about = [""] * len(given) if subjects is None else strings(subjects, "a subject")
        for what, values in ("ids", names), ("subjects", about):
            if len(values) != len(given):
                raise BadInputError(
                    f"there are {len(given)} texts and {len(values)} {what}. Give one for each."
                )
        outcomes = self._session.run(
            lambda stop: self._native.add(stop, given, names, about, {"truncate": truncate})
        )
        return [get_args(Added)[each] for each in outcomes]

    def remove(self, ids: str | Iterable[str] = (), *, subjects: str | Iterable[str] = ()) -> list[str]:
        """Withdraws records, and returns the ids of those that went."""
        names, about = strings(ids, "an id"), strings(subjects, "a subject")
        return self._session.run(lambda stop: self._native.remove(stop, names, about))

    def release(
        self,
        statistic: Statistic,
        *,
        epsilon: float,
        delta: float,
        request_id: str | None = None,
        clip: float | None = None,
        cap: int | None = None,
        repeats: int | None = None,
        query: str | None = None,
        temperature: float | None = None,
        saturation: float | None = None,
    ) -> Release:
        """Spends from the budget, unless it repeats a `request_id`. The parties see `query`."""
        kind = choice(statistic, STATISTICS, "statistic")
        options = dict(
            request_id=request_id,
            clip=clip,
            cap=cap,
            repeats=repeats,
            query=query,
            temperature=temperature,
            saturation=saturation,
        )
        found = self._session.run(lambda stop: self._native.release(stop, kind, epsilon, delta, options))
        counts: dict[str, float] = {}
        for spelling, count in found["counts"]:
            text = spelling.decode(errors="backslashreplace")
            counts[text] = counts.get(text, 0) + count
        found.update(
            counts=counts,
            embedding=np.array(found["embedding"]),
            budget=Budget(**found["budget"]),
            cost=Cost(**found["cost"]),
        )
        return Release(**found)

    def search(self, query: str, top_k: int = 10, *, truncate: bool = False) -> Matches:
        """For the owner of a searchable collection. No party learns the query or the matches."""
        text = checked(query, "the query")
        found = self._session.run(lambda stop: self._native.search(stop, text, top_k, truncate))
        return Matches(
            found["ids"], np.array(found["scores"], np.float32), found["records"], Cost(**found["cost"])
        )
