import os
import queue
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._arguments import Prompt, Texts, Tools, checked, prompt_or_turns, records, strings, tools_json
from ._calls import Session
from ._results import Classes, Cost, Entity, Floats, Generation, ModelInfo, Ranking

Fields = dict[str, Any]


def _rows(data: bytearray, width: int) -> Floats:
    return np.frombuffer(data, np.float32).reshape(-1, width)


class Model:
    """An open model, from `Client.open`. Calls are thread-safe, release the GIL, and stop on Ctrl-C.

    A text that is too long is refused, unless `truncate` cuts it or `chunk` runs it in overlapping windows.
    `pad_to` pads every text to that many tokens, which hides all lengths from the parties.
    """

    def __init__(self, session: Session, native: _native.Model) -> None:
        self._session = session
        self._native = native
        self.info = ModelInfo(**native.info())
        self.last_cost = Cost()

    def _costed(self, work: Callable[[_native.Stop], Fields], stop: _native.Stop) -> Fields:
        fields = work(stop)
        self.last_cost = Cost(**fields.pop("cost"))
        return fields

    def _run(self, method: Callable[..., Fields], *arguments: object, **options: object) -> Fields:
        return self._session.run(partial(self._costed, lambda stop: method(stop, *arguments, options)))

    def tokenize(self, text: str, *, special: bool = True) -> list[int]:
        return self._session.run(lambda stop: self._native.tokenize(stop, checked(text, "the text"), special))

    def classify(
        self, texts: Texts, *, truncate: bool = False, chunk: bool = False, pad_to: int | None = None
    ) -> Classes:
        found = self._run(
            self._native.classify, records(texts), truncate=truncate, chunk=chunk, pad_to=pad_to
        )
        width = len(self.info.labels)
        return Classes(found["labels"], _rows(found["scores"], width), _rows(found["logits"], width))

    def embed(
        self,
        texts: Texts,
        *,
        prompt_name: str | None = None,
        truncate: bool = False,
        chunk: bool = False,
        pad_to: int | None = None,
    ) -> Floats:
        """A row for each text, even if there is just one. `prompt_name` picks one of the model's prompts."""
        found = self._run(
            self._native.embed,
            records(texts),
            prompt_name=prompt_name,
            truncate=truncate,
            chunk=chunk,
            pad_to=pad_to,
        )
        return _rows(found["values"], self.info.embedding_width)

    def tag(
        self,
        texts: str | Iterable[str],
        *,
        whole_words: bool = True,
        truncate: bool = False,
        chunk: bool = False,
        pad_to: int | None = None,
    ) -> list[list[Entity]]:
        """Each text's entities. A word has the label of its first token, unless `whole_words` is off."""
        found = self._run(
            self._native.tag,
            records(texts),
            whole_words=whole_words,
            truncate=truncate,
            chunk=chunk,
            pad_to=pad_to,
        )
        return [[Entity(*each) for each in entities] for entities in found["entities"]]

    def rerank(
        self,
        query: str,
        documents: Iterable[str],
        *,
        truncate: bool = False,
        chunk: bool = False,
        pad_to: int | None = None,
    ) -> Ranking:
        found = self._run(
            self._native.rerank,
            checked(query, "the query"),
            records(documents),
            truncate=truncate,
            chunk=chunk,
            pad_to=pad_to,
        )
        scores, logits, ranks = np.array(found["records"]).reshape(-1, 3).T
        return Ranking(np.argsort(ranks), scores.astype(np.float32), logits.astype(np.float32))

    def generate(
        self,
        prompt: Prompt,
        *,
        max_tokens: int = 128,
        temperature: float = 0,
        top_k: int = 0,
        seed: int | None = None,
        stop: str | Iterable[str] = (),
        pad_to: int | None = None,
        tools: Tools | None = None,
        enable_thinking: bool | None = None,
        cache: bool = True,
        cache_key: str = "",
        draft: str | os.PathLike[str] | None = None,
        draft_tokens: int | None = None,
    ) -> Generation:
        """Continues a text, or answers a list of messages. At temperature 0 it takes the likeliest token.

        The parties keep the cache of a list of messages only if it has a `cache_key`. Give each of your users
        a secret one.
        """
        with self.stream(
            prompt,
            max_tokens=max_tokens,
            temperature=temperature,
            top_k=top_k,
            seed=seed,
            stop=stop,
            pad_to=pad_to,
            tools=tools,
            enable_thinking=enable_thinking,
            cache=cache,
            cache_key=cache_key,
            draft=draft,
            draft_tokens=draft_tokens,
        ) as pieces:
            return pieces.result()

    def stream(
        self,
        prompt: Prompt,
        *,
        max_tokens: int = 128,
        temperature: float = 0,
        top_k: int = 0,
        seed: int | None = None,
        stop: str | Iterable[str] = (),
        pad_to: int | None = None,
        tools: Tools | None = None,
        enable_thinking: bool | None = None,
        cache: bool = True,
        cache_key: str = "",
        draft: str | os.PathLike[str] | None = None,
        draft_tokens: int | None = None,
    ) -> "Stream":
        """`generate`, with the text in pieces as it comes."""
        given = prompt_or_turns(prompt)
        if isinstance(given, str) and (tools is not None or enable_thinking is not None):
            raise TypeError("tools and enable_thinking need a list of messages, not a text")
        options = dict(
            max_tokens=max_tokens,
            temperature=temperature,
            top_k=top_k,
            seed=seed,
            stop=strings(stop, "a stop string"),
            pad_to=pad_to,
            tools=tools_json(tools),
            enable_thinking=enable_thinking,
            cache=cache,
            cache_key=cache_key,
            draft=os.fspath(draft) if isinstance(draft, os.PathLike) else draft,
            draft_tokens=draft_tokens,
        )

        def work(token: _native.Stop, on_text: Callable[[str], None]) -> Generation:
            return Generation(
                **self._costed(lambda own: self._native.generate(own, given, options, on_text), token)
            )

        return Stream(self._session, work)


class Stream(Iterator[str]):
    """The pieces of a reply. Closing or dropping it ends the request at the next bucket edge."""

    def __init__(
        self, session: Session, work: Callable[[_native.Stop, Callable[[str], None]], Generation]
    ) -> None:
        pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._pieces = pieces
        self._call = session.start(lambda stop: work(stop, pieces.put))
        self._call.outcome.add_done_callback(lambda _: pieces.put(None))
        self._cancel = weakref.finalize(self, self._call.cancel)

    def __next__(self) -> str:
        try:
            piece = self._pieces.get()
        except BaseException:
            self.close()
            raise
        if piece is not None:
            return piece
        self._pieces.put(None)
        self.result()
        raise StopIteration

    def result(self) -> Generation:
        """Waits for the whole reply."""
        return self._call.wait()

    def close(self) -> None:
        self._cancel()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
