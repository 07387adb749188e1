from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np

from . import _native
from ._arguments import Texts, checked, choice, records, strings
from ._calls import Session
from ._errors import BadInputError
from ._results import Budget, CollectionInfo, Cost, Matches, Release, Statistic

Added = Literal["added", "present", "taken", "subject_full", "conflict"]

STATISTICS: tuple[Statistic, ...] = get_args(Statistic)


def describe(fields: dict[str, Any]) -> CollectionInfo:
    fields.update(
        budget=Budget(**fields["budget"]), statistics=[STATISTICS[each] for each in fields["statistics"]]
    )
    return CollectionInfo(**fields)


def one_for_each(count: int, values: str | Iterable[str] | None, what: str) -> list[str]:
    found = [""] * count if values is None else strings(values, f"one of the {what}")
    if len(found) != count:
        raise BadInputError(f"there are {count} texts and {len(found)} {what}. Give one for each.")
    return found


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
        ids: str | Iterable[str] | None = None,
        *,
        subjects: str | Iterable[str] | None = None,
        truncate: bool = False,
        max_epsilon: float = 10,
        max_delta: float = 1e-5,
        allow_search: bool = False,
        allow_recreated: bool = False,
    ) -> list[Added]:
        """Says what became of each text. Safe to repeat. Without `ids`, they are those of `derive_ids`.

        "present" means that you had added that record. The rest are refusals: "conflict" for another text
        under an id of yours, and "subject_full" if you have as many records of the subject as are allowed.
        Unless this object came from `create_collection`, it raises for terms that you have not accepted.
        """
        given = records(texts)
        names, about = one_for_each(len(given), ids, "ids"), one_for_each(len(given), subjects, "subjects")
        if ids is not None and "" in names:
            raise BadInputError(f"the text at index {names.index('')}: its id is empty")
        options = dict(
            truncate=truncate,
            max_epsilon=max_epsilon,
            max_delta=max_delta,
            allow_search=allow_search,
            allow_recreated=allow_recreated,
        )
        outcomes = self._session.run(lambda stop: self._native.add(stop, given, names, about, options))
        return [get_args(Added)[each] for each in outcomes]

    def derive_ids(self, texts: Texts, *, subjects: str | Iterable[str] | None = None) -> list[str]:
        """The ids that `add` gives texts without any. A list that has grown keeps its ids."""
        given = records(texts)
        about = one_for_each(len(given), subjects, "subjects")
        return self._session.run(lambda stop: self._native.derive_ids(stop, given, about))

    def remove(
        self,
        ids: str | Iterable[str] = (),
        *,
        subjects: str | Iterable[str] = (),
        all_contributors: bool = False,
    ) -> list[str]:
        """Withdraws records, and returns the ids of those that went.

        With `all_contributors`, the creator of a searchable collection withdraws these ids whoever gave them.
        """
        names, about = strings(ids, "an id"), strings(subjects, "a subject")
        return self._session.run(lambda stop: self._native.remove(stop, names, about, all_contributors))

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
        public_query: bool = False,
    ) -> Release:
        """Spends from the budget, unless it repeats a `request_id`. Only a `public_query` is shown."""
        kind = choice(statistic, STATISTICS, "statistic")
        options = dict(
            request_id=request_id,
            clip=clip,
            cap=cap,
            repeats=repeats,
            query=query,
            public_query=public_query,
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
        """For whoever may search a searchable collection. No party learns the query or the matches."""
        text = checked(query, "the query")
        found = self._session.run(lambda stop: self._native.search(stop, text, top_k, truncate))
        return Matches(
            found["ids"], np.array(found["scores"], np.float32), found["records"], Cost(**found["cost"])
        )
