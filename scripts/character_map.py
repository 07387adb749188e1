"""Writes SentencePiece's precompiled character map, for the scripts that make tables and test cases."""

import itertools
import struct


def compile_map(rules: dict[str, str]) -> bytes:
    """The size of a double-array trie, the trie, and the replacements, each ended by a zero."""
    encoded = {key.encode(): value.encode() for key, value in rules.items()}
    units = {0: 0}
    bases = set()
    replacements = bytearray()

    def place(node: int, prefix: bytes) -> None:
        labels = sorted({(key + b"\0")[len(prefix)] for key in encoded if key.startswith(prefix)})
        free = (base for base in itertools.count(1) if base not in bases)
        base = next(base for base in free if all(base ^ label not in units for label in labels))
        bases.add(base)
        units[node] |= (node ^ base) << 10 | (prefix in encoded) << 8
        units.update({base ^ label: label for label in labels})
        for label in labels:
            if label:
                place(base ^ label, prefix + bytes([label]))
            else:
                units[base] = 1 << 31 | len(replacements)
                replacements.extend(encoded[prefix] + b"\0")

    place(0, b"")
    size = (max(units) | 255) + 1
    return struct.pack(f"<{size + 1}I", 4 * size, *(units.get(at, 0) for at in range(size))) + replacements
