#!/usr/bin/env python3
"""Writes tests/data/stored/version-1.shares from the format's description, without Tercet's code."""

import hashlib
import struct
from pathlib import Path


def number(field: int, value: int) -> bytes:
    """A Protobuf field holding a number below 128."""
    return bytes([field << 3, value])


def blob(field: int, value: bytes) -> bytes:
    """A Protobuf field holding fewer than 128 bytes."""
    assert len(value) < 128
    return bytes([field << 3 | 2, len(value)]) + value


def main() -> None:
    card = b"any text"
    header = (
        blob(1, b"m")
        + blob(2, b"replicated-z64")
        + number(3, 1)
        + blob(4, b"0123456789abcdef" * 2)
        + blob(6, hashlib.sha256(card).hexdigest().encode())
    )
    tensor = blob(1, b"weight") + number(2, 2) + number(3, 3) + blob(4, b"") + blob(4, b"\x07" * 32)
    words = struct.pack("<6Q", 1, 2, 3, 4, 5, 6)

    content = b"TERCETSH" + struct.pack("<I", 1)
    digest = bytes(32)
    for part in (blob(1, header), blob(2, card), blob(3, tensor), blob(4, words), blob(5, b"")):
        digest = hashlib.sha256(digest + part).digest()
        content += struct.pack("<I", len(part)) + part + digest
    (Path(__file__).parent.parent / "tests/data/stored/version-1.shares").write_bytes(content)


if __name__ == "__main__":
    main()
