import re


class Error(Exception):
    """Any failure of Tercet. Its message names the cause and the cure, and never a secret."""


class BadInputError(Error, ValueError):
    """An argument, a file or a text cannot be used."""


class UnavailableError(Error):
    """A party cannot be reached, or is overloaded."""


class RefusedError(Error):
    """Access was denied, or a limit or a budget is reached."""


class CheatingError(Error):
    """Someone deviated from the protocol."""


_KINDS = {2: BadInputError, 3: UnavailableError, 4: RefusedError, 5: CheatingError}
_SWITCHES = re.compile(r"(?<!\S)--(truncate|chunk|searchable)\b")
_OPTIONS = re.compile(r"(?<!\S)--(pad-to|batch-tokens|max-tokens|top-k|max-per-subject|request-id|tokens)\b")


def from_native(kind: int, message: bytes) -> Error:
    """The SDK's advice names the command's flags, which here are keyword arguments."""
    text = _SWITCHES.sub(r"\1=True", message.decode(errors="replace"))
    return _KINDS.get(kind, Error)(_OPTIONS.sub(lambda flag: flag[1].replace("-", "_"), text))
