#!/usr/bin/env python3
"""Writes a small ledger of format 1 from its description in docs/formats.md, with none of Tercet's code.

It made tests/data/stored/version-1-ledger.sqlite, which must stay as it is.
"""

import argparse
import hashlib
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

SCHEMA = """
PRAGMA page_size = 1024;
PRAGMA user_version = 1;
CREATE TABLE entries (
  account TEXT NOT NULL, id BLOB NOT NULL, agreement BLOB NOT NULL, opens BLOB NOT NULL,
  request BLOB NOT NULL, parameters BLOB NOT NULL, shift_squared REAL NOT NULL, pure_epsilon REAL NOT NULL,
  samples REAL NOT NULL, records INTEGER NOT NULL, PRIMARY KEY (account, id)) WITHOUT ROWID;
CREATE TABLE answers (
  account TEXT NOT NULL, request BLOB NOT NULL, debit BLOB NOT NULL, agreement BLOB NOT NULL,
  records INTEGER NOT NULL, bits INTEGER NOT NULL, fraction INTEGER NOT NULL, words BLOB NOT NULL,
  checksum BLOB NOT NULL, PRIMARY KEY (account, request));
"""
ZEROS = bytes(32)


def sha256(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def add_entry(
    ledger: sqlite3.Connection, digests: list[bytes], charge: tuple[float, float, float], records: int
) -> bytes:
    entry = sha256(b"tercet ledger entry 1", *digests, struct.pack("<3dQ", *charge, records))
    ledger.execute(
        "INSERT INTO entries VALUES ('notes', ?, ?, ?, ?, ?, ?, ?, ?, ?)", (entry, *digests, *charge, records)
    )
    return entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="must not exist")
    file = parser.parse_args().file
    file.touch(exist_ok=False)
    with closing(sqlite3.connect(file)) as ledger, ledger:
        ledger.executescript(SCHEMA)
        agreement, request = sha256(b"first"), sha256(b"monday")
        debit = add_entry(ledger, [agreement, ZEROS, request, ZEROS], (0.125, 0, 6), 19)
        add_entry(ledger, [agreement, debit, ZEROS, ZEROS], (0, 0, 0), 0)
        add_entry(ledger, [sha256(b"second"), ZEROS, ZEROS, ZEROS], (0.25, 0.375, 0), 1)
        words = struct.pack("<3Q", 1, 2, 2**40 - 1)
        checksum = sha256(
            b"tercet stored answer 1", request, debit, agreement, struct.pack("<Qii", 19, 40, 12), words
        )
        ledger.execute(
            "INSERT INTO answers VALUES ('notes', ?, ?, ?, 19, 40, 12, ?, ?)",
            (request, debit, agreement, words, checksum),
        )


if __name__ == "__main__":
    main()
