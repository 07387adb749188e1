#!/usr/bin/env python3
"""Writes tests/data/reference/tokenizers.json with transformers and the `tokenizers` package.

A digest covers each token's id, type id, offsets and word. The file holds one for each of its own
cases, and one for each larger set of texts, which the tests read or build as this script does.
"""

import hashlib
import json
import random
import tempfile
from pathlib import Path
from typing import Any

import tokenizers
import transformers

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared/data"
PUBLISHED = [
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "sentence-transformers/all-MiniLM-L6-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "dslim/bert-base-NER",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
]
TEXTS = [
    "",
    " \t\r\n ",
    "The film wasn't good; we'll say it's 42% BAD.",
    "  two  spaces,\ta tab\n\nand a last one ",
    "Zo\u00eb's cafe\u0301 in \u0130stanbul, Stra\u00dfe, \u039f\u0394\u039f\u03a3",
    "\u4e2d\u6587 and \ud55c\uae00 and \u1112\u1161\u11ab, \U0001f469\u200d\U0001f52c",
    "a\u0307\u0323 \u0301 \u1e69\u0334 \u212b \u0958",
    "nul\0 soft\u00adhyphen \ufffd \u00a0wide\u3000space\u180e\u0085end",
    "[CLS] the [MASK]film[SEP] [mask] <s> the  <mask> film</s>",
    "Oslo oslo, Oslofjord x_Oslo  New York  zip   zipped",
    "x" * 100 + " " + "x" * 101,
]
# Characters that tokenizers of different Unicode versions, or careless ones, treat differently.
ODD = "\u2e43\u166d\u08e2\u1734\u07fd\u1cf2\ua7cb\U00011938\U00010d40\U0002b820\U0001fae8\u11a7\u0120\u01c5"
SWEEP = [*range(0xD800), *range(0xE000, 0x33500), *range(0xE0000, 0xE0200)]

Case = dict[str, Any]


def own_cases() -> list[Case]:
    cases: list[Case] = [{"text": text} for text in TEXTS]
    cases += [{"text": TEXTS[8], "special": False}, {"text": TEXTS[2], "pair": TEXTS[4], "special": False}]
    cases += [{"text": TEXTS[2], "pair": ""}, {"text": TEXTS[2], "limit": 7}]
    cases += [
        {"text": "a " * first, "pair": "b " * second, "limit": limit}
        for first, second in [(1, 9), (9, 1), (4, 4), (5, 4), (4, 5), (20, 12)]
        for limit in (8, 9)
    ]
    generator = random.Random(1)
    parts = [*ODD, *"".join(TEXTS[3:8]), *TEXTS[8].split(), *TEXTS[9].split()]
    for index in range(24):
        text, pair = ("".join(generator.choices(parts, k=12)) for _ in range(2))
        cases.append({"text": text, "pair": pair, "limit": 5 + index} if index % 2 else {"text": text})
    return cases


def variants() -> dict[str, dict[str, Any]]:
    """Each is a tiny checkpoint, and JSON merge patches to its files. None removes a file."""

    def backend(base: str, **patch: Any) -> dict[str, Any]:
        generic = {"tokenizer_class": "PreTrainedTokenizerFast"}
        return {"base": base, "patch": {"tokenizer.json": patch, "tokenizer_config.json": generic}}

    def configured(base: str, **patch: Any) -> dict[str, Any]:
        return {"base": base, "patch": {"tokenizer_config.json": patch}}

    def added(base: str) -> dict[str, Any]:
        size = len(json.loads(read_tiny(base)["tokenizer.json"])["model"]["vocab"])
        tokens = [
            {"content": "Oslo", "single_word": True, "normalized": True},
            {"content": "York", "lstrip": True, "rstrip": True, "normalized": True},
            {"content": "zip", "rstrip": True, "normalized": False},
            {"content": "zipped", "normalized": False, "special": True},
        ]
        return configured(base, added_tokens_decoder={str(size + i): t for i, t in enumerate(tokens)})

    bert, roberta, bare = "bert-classifier", "roberta-classifier", "distilbert-classifier"
    steps = [{"type": name} for name in ("NFD", "StripAccents", "Lowercase")]
    model = json.loads(read_tiny(roberta)["tokenizer.json"])["model"]
    merges = [" ".join(pair) for pair in model["merges"]]
    size = read_tiny(bare)["vocab.txt"].count("\n")
    older_bert = {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]}
    older_bert_patch = older_bert | dict.fromkeys(["single", "pair", "special_tokens"])
    return {
        "uncased": configured(bert),
        "cased": configured("bert-tagger"),
        "vocab_txt": configured(bare),
        "byte_level": configured(roberta),
        "config_says_cased": configured(bert, do_lower_case=False, strip_accents=True),
        "config_keeps_accents": configured(bare, strip_accents=False, tokenize_chinese_chars=False),
        "config_adds_prefix_space": configured(roberta, add_prefix_space=True),
        "config_keeps_offsets": configured(roberta, trim_offsets=False),
        "generic_class": configured(bert, do_lower_case=False, tokenizer_class="PreTrainedTokenizerFast"),
        "added_word_pieces": added(bert),
        "added_bytes": added(roberta),
        "nfc": backend(roberta, normalizer={"type": "NFC"}),
        "sequence": backend(roberta, normalizer={"type": "Sequence", "normalizers": steps}),
        "string_merges": backend(roberta, model={"merges": merges}, pre_tokenizer={"use_regex": False}),
        "bert_processing": backend(bert, post_processor=older_bert_patch),
        "unknown_characters": backend(
            roberta,
            model={"unk_token": "<unk>", "fuse_unk": True, "ignore_merges": True},
            pre_tokenizer={"type": "BertPreTokenizer"},
            post_processor=None,
        ),
        "merges_txt": {
            "base": roberta,
            "patch": {
                "tokenizer.json": None,
                "vocab.json": model["vocab"],
                "merges.txt": "\n".join(["#version: 0.2", *merges, ""]),
            },
        },
        "older_added_tokens": {
            "base": bare,
            "patch": {
                "added_tokens.json": {"York": size, "zip": size + 1},
                "special_tokens_map.json": {"additional_special_tokens": ["zip"]},
            },
        },
    }


def read_tiny(name: str) -> dict[str, str]:
    paths = (ROOT / "tests/data/tiny" / name).iterdir()
    return {path.name: path.read_text("utf-8") for path in paths if path.suffix != ".safetensors"}


def merged(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    kept = {key: value for key, value in target.items() if key not in patch}
    return kept | {key: merged(target.get(key), value) for key, value in patch.items() if value is not None}


def load_variant(variant: dict[str, Any]) -> Any:
    files = read_tiny(variant["base"])
    for name, patch in variant["patch"].items():
        before = files.pop(name, "{}")
        if patch is not None:
            files[name] = patch if isinstance(patch, str) else json.dumps(merged(json.loads(before), patch))
    if variant["patch"].get("tokenizer.json"):
        return tokenizers.Tokenizer.from_str(files["tokenizer.json"])
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_text(content, "utf-8")
        return transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer


def digest(tokenizer: Any, cases: list[Case]) -> str:
    hashed = hashlib.sha256()
    tokenizer.no_padding()
    for case in cases:
        special = case.get("special", True)
        tokenizer.encode_special_tokens = not special
        tokenizer.enable_truncation(case.get("limit", 1 << 30))
        found = tokenizer.encode(case["text"], case.get("pair"), add_special_tokens=special)
        for token, kind, (start, end), word in zip(
            found.ids, found.type_ids, found.offsets, found.word_ids, strict=True
        ):
            hashed.update(f"{token} {kind} {start} {end} {-1 if word is None else word};".encode())
        hashed.update(b"\n")
    return hashed.hexdigest()[:8]


def main() -> None:
    def split(name: str, separator: str) -> list[str]:
        return (DATA / name).read_bytes().decode().split(separator)

    sets = {
        "sst2": split("sst2-dev.tsv", "\n"),
        "wikitext": split("wikitext2-test-head.txt", "\n"),
        "vocabulary_tests": split("tokenizer/ggml-vocab-gpt-2.gguf.inp", "\n__ggml_vocab_test__\n"),
        "long_words": ["a" * 131072, "the" * 43691, " " * 131072 + "x"],
        "every_character": ["".join(f"a{chr(code)}1{chr(code)} " for code in SWEEP)],
    }
    cases = own_cases()
    entries: dict[str, dict[str, Any]] = variants()
    for variant in entries.values():
        tokenizer = load_variant(variant)
        variant["cases"] = " ".join(digest(tokenizer, [case]) for case in cases)
    for name in PUBLISHED:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
        entries[name] = {"cases": " ".join(digest(tokenizer, [case]) for case in cases)}
        for key, texts in sets.items():
            if key != "every_character" or name in PUBLISHED[-2:]:
                entries[name][key] = digest(tokenizer, [{"text": text} for text in texts])

    case_lines = ",\n".join(json.dumps(case) for case in cases)
    entry_lines = ",\n".join(f'"{name}": {json.dumps(entry)}' for name, entry in entries.items())
    (ROOT / "tests/data/reference/tokenizers.json").write_text(
        f'{{"tokenizers": "{tokenizers.__version__}", "transformers": "{transformers.__version__}",\n'
        f'"cases": [\n{case_lines}\n],\n"expected": {{\n{entry_lines}\n}}}}\n'
    )


if __name__ == "__main__":
    main()
