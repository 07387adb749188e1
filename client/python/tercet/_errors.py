from typing import Literal, get_args

# In the order of tercet::Reason, from 1.
Reason = Literal[
    "overloaded",
    "too_long",
    "missing_role",
    "untrusted",
    "wire_version",
    "no_model",
    "other_sharing",
    "other_model",
]


class Error(Exception):
    """Any failure of Tercet. Its message names the cause and the cure, and never a secret.

    The message's words may change. `reason` identifies the failures that a program may want to handle
    separately, and is None for the rest.
    """

    reason: Reason | None = None


class BadInputError(Error, ValueError):
    """An argument, a file or a text cannot be used."""


class UnavailableError(Error):
    """A party cannot be reached, or is overloaded."""


class RefusedError(Error):
    """Access was denied, or a limit or a budget is reached."""


class CheatingError(Error):
    """Someone deviated from the protocol."""


_KINDS = {2: BadInputError, 3: UnavailableError, 4: RefusedError, 5: CheatingError}
_REASONS: dict[int, Reason] = dict(enumerate(get_args(Reason), 1))


def from_native(kind: int, reason: int, message: bytes) -> Error:
    error = _KINDS.get(kind, Error)(message.decode(errors="replace"))
    error.reason = _REASONS.get(reason)
    return error
