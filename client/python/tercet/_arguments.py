"""Checks of what callers pass, so that a mistake gets a plain error."""

import json
from collections.abc import Iterable, Mapping, Sequence

from ._errors import BadInputError

Text = str | tuple[str, str]
Texts = str | Iterable[Text]
"""One text, or several. A tuple among them is a pair of texts."""

Prompt = str | Sequence[Mapping[str, str]]
"""A text to continue, or messages that each have a "role" and a "content"."""

Tools = Sequence[Mapping[str, object]]
"""The JSON schemas of functions, for the chat template."""


def checked(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{what} is of type {type(text).__name__}, not str")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise BadInputError(f"{what} has a lone surrogate at character {error.start}") from None
    return text


def records(texts: Texts) -> list[tuple[str, str | None]]:
    found: list[tuple[str, str | None]] = []
    for index, item in enumerate([texts] if isinstance(texts, str) else texts):
        what = f"the text at index {index}"
        if isinstance(item, tuple | list) and len(item) == 2:
            found.append((checked(item[0], what), checked(item[1], what)))
        else:
            found.append((checked(item, what), None))
    return found


def strings(values: str | Iterable[str], what: str) -> list[str]:
    return [checked(each, what) for each in ([values] if isinstance(values, str) else values)]


def prompt_or_turns(prompt: Prompt) -> str | list[tuple[str, str]]:
    if isinstance(prompt, str):
        return checked(prompt, "the prompt")
    if not all(isinstance(each, Mapping) and each.keys() == {"role", "content"} for each in prompt):
        raise TypeError('a prompt is one text, or a list of messages that each have a "role" and a "content"')
    return [(checked(each["role"], "a role"), checked(each["content"], "a message")) for each in prompt]


def tools_json(tools: Tools | None) -> str:
    return "" if tools is None else json.dumps(tools)


def choice(value: str, known: Sequence[str], what: str) -> int:
    if value not in known:
        raise BadInputError(f"unknown {what} {value!r} (known: {', '.join(known)})")
    return known.index(value)
