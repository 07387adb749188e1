#!/usr/bin/env python3
"""Prints tests/data/reference/sharing.txt: shares made with Python's integers, as docs/libraries.md says.

A line is a name and then hexadecimal shares, or decimal values. Needs only the standard library.
"""

import hashlib
import itertools
import random
import struct
from dataclasses import dataclass, replace

ADDITIVE, REPLICATED, SHAMIR = range(3)
MODULI = [2**32, 2**64, 2**31 - 1, 2**61 - 1, 2**64 - 2**32 + 1]
RANDOM = random.Random(1)

Vector = list[int]


@dataclass(frozen=True)
class Layout:
    scheme: int
    domain: int
    parties: int
    threshold: int


def encode(layout: Layout, holder: int, vectors: list[Vector]) -> str:
    fields = (layout.scheme, layout.domain, layout.parties, layout.threshold, holder)
    data = b"TERCETSH" + struct.pack("<HBBHHHHHHQQQ", 1, *fields, 0, 0, 0, 0, 989, len(vectors[0]))
    width = 4 if MODULI[layout.domain] <= 2**32 else 8
    data += b"".join(value.to_bytes(width, "little") for vector in vectors for value in vector)
    return (data + hashlib.sha256(data).digest()).hex()


def lacking_sets(layout: Layout) -> list[set[int]]:
    """For each summand, the parties that do not hold it."""
    everyone = range(layout.parties)
    if layout.scheme == ADDITIVE:
        return [set(everyone) - {party} for party in everyone]
    sets = [set(each) for each in itertools.combinations(everyone, layout.threshold - 1)]
    return sorted(sets, key=lambda each: sum(2 ** ((party - 1) % layout.parties) for party in each))


def print_shares(name: str, layout: Layout, shares: list[list[Vector]]) -> None:
    print(name, *(encode(layout, holder, vectors) for holder, vectors in enumerate(shares)))


def mix(weights: list[int], vectors: list[Vector], modulus: int) -> Vector:
    columns = zip(*vectors, strict=True)
    return [sum(w * x for w, x in zip(weights, column, strict=True)) % modulus for column in columns]


def print_case(layout: Layout) -> None:
    modulus = MODULI[layout.domain]
    secret = [modulus - 1, RANDOM.randrange(modulus)]
    print("secret", *secret)
    print("square", *(value * value % modulus for value in secret))
    points = range(1, layout.parties + 1)
    count = layout.threshold if layout.scheme == SHAMIR else len(lacking_sets(layout))
    drawn = [secret] + [[RANDOM.randrange(modulus) for _ in secret] for _ in range(count - 1)]
    if layout.scheme == SHAMIR:
        print_shares("shares", layout, [[mix([x**i for i in range(count)], drawn, modulus)] for x in points])
        return

    summands = [mix([1] + [-1] * (count - 1), drawn, modulus), *drawn[1:]]
    lacking = lacking_sets(layout)
    shares = []
    for party in range(layout.parties):
        order = [*range(party, count), *range(party)]
        shares.append([summands[i] for i in order if party not in lacking[i]])
    print_shares("shares", layout, shares)
    if modulus % 2 == 1:
        shares = []
        for x in points:
            weights = [1] * count
            for i, parties in enumerate(lacking):
                for party in parties:
                    weights[i] *= 1 - x * pow(party + 1, -1, modulus)
            shares.append([mix(weights, summands, modulus)])
        print_shares("shamir", replace(layout, scheme=SHAMIR), shares)


def main() -> None:
    for layout in [
        Layout(ADDITIVE, 0, 2, 2),
        Layout(ADDITIVE, 4, 3, 3),
        Layout(REPLICATED, 1, 3, 2),
        Layout(REPLICATED, 3, 3, 2),
        Layout(REPLICATED, 2, 5, 3),
        Layout(SHAMIR, 2, 3, 2),
        Layout(SHAMIR, 3, 4, 2),
        Layout(SHAMIR, 4, 5, 3),
    ]:
        print_case(layout)


if __name__ == "__main__":
    main()
