#!/usr/bin/env python3
"""Writes models/tokenizer/unicode_tables.h by asking the `tokenizers` package about every character.

That package's parts follow four different versions of Unicode, so no one library classifies
characters as it does. Run this with Python 3.11, whose Unicode 14 is that of the oldest supported PCRE2.
"""

import sys
import textwrap
import unicodedata
from collections.abc import Callable
from pathlib import Path

import tokenizers
from character_map import compile_map
from tokenizers import normalizers, pre_tokenizers

OUTPUT = Path(__file__).resolve().parent.parent / "models/tokenizer/unicode_tables.h"
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]


def table(name: str, meaning: str, pairs: list[tuple[int, int]], kind: str = "CodeRange") -> str:
    entries = " ".join(f"{{{first:#x},{second:#x}}}," for first, second in pairs)
    body = textwrap.fill(entries, 110, initial_indent="  ", subsequent_indent="  ")
    return f"/// {meaning}\ninline constexpr {kind} {name}[] = {{\n{body}\n}};\n"


def ranges(member: Callable[[str], bool]) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    for code in map(ord, filter(member, CHARACTERS)):
        if found and found[-1][1] == code - 1:
            found[-1] = (found[-1][0], code)
        else:
            found.append((code, code))
    return found


def grapheme_tables() -> list[str]:
    """Precompiled drops a mark after a mapped character, if the two are a grapheme cluster by themselves."""
    acute, joiner, ka, virama, trademark = "\u0301\u200d\u0915\u094d\u2122"
    rules = {"a": "b", ka: "k", trademark: "t", acute: "x"}
    mapped: Callable[[str], str] = normalizers.Precompiled(compile_map(rules)).normalize_str

    def continues(before: str, last: str) -> bool:
        return mapped(before + last + acute).endswith(rules[last] + "x")

    def extends(c: str) -> bool:
        return mapped("a" + c) == "b"

    def is_control(c: str) -> bool:
        return mapped("\u4e00" + c + acute + acute)[1:] == c + "x"

    def is_spacing(c: str) -> bool:
        return extends(c) and not continues(trademark + c + joiner, trademark)

    def is_consonant(c: str) -> bool:
        return continues(c + virama, ka)

    def is_linker(c: str) -> bool:
        return extends(c) and continues(ka + c, ka)

    def is_pictograph(c: str) -> bool:
        return continues(c + joiner, trademark)

    return [
        table("cluster_controls", "Each is a grapheme cluster by itself.", ranges(is_control)),
        table("cluster_prefixes", "Join the character after them.", ranges(lambda c: continues(c, "a"))),
        table("cluster_marks", "Join the character before them.", ranges(extends)),
        table("spacing_marks", "Those of them that end a conjunct or an emoji.", ranges(is_spacing)),
        table("linkers", "Those of them that join two consonants.", ranges(is_linker)),
        table("consonants", "Form conjuncts.", ranges(is_consonant)),
        table("pictographs", "Form emoji with a zero-width joiner.", ranges(is_pictograph)),
    ]


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        sys.exit(__doc__)
    clean = normalizers.BertNormalizer(True, False, False, False).normalize_str
    space = normalizers.BertNormalizer(False, True, False, False).normalize_str
    strip = normalizers.BertNormalizer(False, False, True, False).normalize_str
    strip_marks = normalizers.StripAccents().normalize_str
    decompose = normalizers.NFD().normalize_str
    lower = normalizers.Lowercase().normalize_str
    bert_words = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    byte_words = pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str

    def newly_joins(first: str) -> list[tuple[int, int]]:
        return ranges(lambda c: unicodedata.category(c) == "Cn" and len(byte_words(first + c)) == 1)

    new_cases = [(ord(c), ord(lower(c))) for c in CHARACTERS if lower(c) != c.lower()]
    tables = [
        table("controls", "Removed by BertNormalizer's clean_text.", ranges(lambda c: not clean(c))),
        table("white_space", "Separates words.", ranges(lambda c: not bert_words(c))),
        table("ideographs", "Spaced by handle_chinese_chars.", ranges(lambda c: space(c) != c)),
        table("accents", "Removed by BertNormalizer's strip_accents.", ranges(lambda c: not strip(c))),
        table("marks", "Removed by StripAccents.", ranges(lambda c: not strip_marks(c))),
        table("decomposable", "Changed by NFD.", ranges(lambda c: decompose(c) != c)),
        table("punctuation", "Split off by BERT.", ranges(lambda c: len(bert_words(f"a{c}a")) == 3)),
        table("recent_letters", "Letters newer than Unicode 14.", newly_joins("a")),
        table("recent_numbers", "Numbers newer than Unicode 14.", newly_joins("1")),
        table("recent_cases", "Capitals newer than Unicode 14.", new_cases, "CasePair"),
        *grapheme_tables(),
    ]
    OUTPUT.write_text(
        f"// Written by scripts/make_unicode_tables.py from tokenizers {tokenizers.__version__}.\n"
        '#pragma once\n\n#include "models/tokenizer/unicode.h"\n\n'
        "namespace tercet::unicode_tables {\n\n// clang-format off\n"
        + "\n".join(tables)
        + "// clang-format on\n\n}  // namespace tercet::unicode_tables\n"
    )


if __name__ == "__main__":
    main()
