#!/usr/bin/env python3
"""Writes a small tokenizer with the parts of XLM-RoBERTa's, and tests/data/reference/multilingual.json.

The digests are those of make_tokenizer_cases.py, from the `tokenizers` package. The tests build the larger
sets of texts as this script does.
"""

import hashlib
import json
import random
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenizers
import transformers
from character_map import compile_map
from huggingface_hub import hf_hub_download
from make_tokenizer_cases import ODD, ROOT, SWEEP, TEXTS, Case, digest, own_cases
from tokenizers import AddedToken, decoders, models, normalizers, pre_tokenizers, processors

FOLDER = ROOT / "tests/data/tokenizers/unigram"
PUBLISHED = [
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "FacebookAI/xlm-roberta-base",
]
SCRIPTS = [
    "Việt Nam có 1000000 con mèo, größer als ½ ﬁlm.",
    "Сегодня идёт дождь, и мы остаёмся дома.",
    "Σήμερα βρέχει και μένουμε στο σπίτι.",
    "إنها تمطر اليوم، لذلك نبقى في البيت ﷺ",
    "היום יורד גשם, ואנחנו בַּבַּיִת.",
    "आज बारिश हो रही है, क्षमा कीजिए।",
    "วันนี้ฝนตก เราจึงทำงานอยู่บ้าน",
    "今天下雨，我们待在家里。",
    "きょうは雨です。ｶﾞｲﾄﾞと㍿へ行きます。",
    "오늘은 비가 와서 집에 있어요.",
    "ዛሬ ዝናብ እየዘነበ ነው።",
    "დღეს წვიმს და სახლში ვართ.",
]
# The last bit of a score decides how these are cut. For xlm-roberta-base, transformers 5 reads that bit
# otherwise than `tokenizers` does.
TIES = "9.----- 9.+++++++ 9.>>>>>>>"
LITERAL = "<s><pad> a<unk>b <UNK> [UNK]\u00a0\t<mask> \uff1cmask\uff1e </s >\u2581\u2581</s>"
# The normalizers that versions of transformers 4 save. None stands for the character map.
RESAVED = [
    [None, {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}],
    [
        None,
        {"type": "Strip", "strip_left": False, "strip_right": True},
        {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "\u2581"},
    ],
]
# What the map removes, spaces, lengthens and composes, and each class of character in a grapheme cluster.
MAPPED = "\x01\x0b\x7f\t\n\r\u00a0\u200b\u200d\u2581\ufffd\u00a8\u00bd\ufb01\ufdfa\u2122\u0958\uff21\u0340"
CLUSTERS = "\u0301\u0323\u0600\u0915\u094d\u0903\u200c\u1100\u1161\u11a8\uac00\u2764\ufe0f\U0001f1f3\u0897"
PARTS = [
    *MAPPED,
    *CLUSTERS,
    *ODD,
    *"aeE0. ",
    " ",
    "\r\n",
    "000",
    "...",
    "the",
    "film",
    "<mask>",
    "</s>",
    "zip",
]
# Each stands for every character in turn. Together they show its class in a cluster.
CONTEXTS = ["a{}", "{}e\u0301", "{}\u0301\u0301", "\u00aa{}", "\u0958{}\u0958\u0301", "{}\u200d\u2122\u0301"]


def small_tokenizer() -> tokenizers.Tokenizer:
    rules = {character: unicodedata.normalize("NFKC", character) for character in MAPPED}
    rules |= dict.fromkeys(MAPPED[:3], "") | dict.fromkeys(MAPPED[3:11], " ")
    rules |= {"e\u0301": "\u00e9", "e\u0323\u0301": "x", "E": "e", "E\u0301": "unreachable"}
    generator = random.Random(2)
    tokens = [*"\u2581abefhilmt0.1\u00e9\u0301\u2044", "00", "000", "..", "th", "he", "the", "fi", "lm", "e"]
    tokens += ["\u2581" + token for token in ("the", "film", "a", "b", "0")] + ["zz", "\u4e2d\u6587"]
    vocabulary = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    vocabulary += [(token, -generator.uniform(8, 12)) for token in tokens]
    tokenizer = tokenizers.Tokenizer(models.Unigram(vocabulary, unk_id=3))
    tokenizer.normalizer = normalizers.Precompiled(compile_map(rules))
    words = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(words)
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> </s> $B:0 </s>", [("<s>", 0), ("</s>", 2)]
    )
    tokenizer.add_special_tokens(["<s>", "<pad>", "</s>", "<unk>", AddedToken("<mask>", lstrip=True)])
    tokenizer.add_tokens([AddedToken("zip", normalized=True)])
    return tokenizer


def random_texts(parts: list[str]) -> Iterator[str]:
    """By std::minstd_rand."""
    state = 1

    def below(bound: int) -> int:
        nonlocal state
        state = state * 48271 % 2147483647
        return state % bound

    for _ in range(20000):
        yield "".join(parts[below(len(parts))] for _ in range(1 + below(12)))


def resaved(steps: Any, cases: list[Case]) -> dict[str, Any]:
    """The small tokenizer as transformers 4 saves it, and as transformers 5 then reads it."""
    description = json.loads((FOLDER / "tokenizer.json").read_text("utf-8"))
    description["normalizer"] = {"type": "Sequence", "normalizers": [description["normalizer"], *steps[1:]]}
    description["pre_tokenizer"] = description["pre_tokenizer"]["pretokenizers"][1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokenizer.json").write_text(json.dumps(description))
        Path(folder, "config.json").write_text('{"model_type": "xlm-roberta"}')
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
    return {"steps": steps, "cases": " ".join(digest(tokenizer, [case]) for case in cases)}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "tokenizer.json").write_text(small_tokenizer().to_str() + "\n", "utf-8")
    cases = own_cases() + [{"text": text} for text in [*SCRIPTS, TIES, LITERAL]]
    cases += [{"text": LITERAL, "special": False}]
    cases += [{"text": SCRIPTS[i - 1], "pair": text, "limit": 9 + 2 * i} for i, text in enumerate(SCRIPTS)]
    parts = PARTS + " ".join(SCRIPTS + TEXTS[4:5]).split()[::3]
    sets = {
        "random": list(random_texts(parts)),
        "long_words": ["a" * 131072, "the" * 43691, " " * 131072 + "x", "7" * 131072],
        "contexts": [" ".join(context.format(chr(code)) for context in CONTEXTS) for code in SWEEP],
    }
    paths = {"unigram": str(FOLDER / "tokenizer.json")}
    paths |= {name: hf_hub_download(name, "tokenizer.json") for name in PUBLISHED}
    result: dict[str, Any] = {"tokenizers": tokenizers.__version__, "transformers": transformers.__version__}
    result |= {"cases": cases, "parts": parts, "contexts": CONTEXTS}
    result["resaved"] = [resaved(steps, cases) for steps in RESAVED]
    for name, path in paths.items():
        tokenizer = tokenizers.Tokenizer.from_file(path)
        expected = {key: digest(tokenizer, [{"text": text} for text in texts]) for key, texts in sets.items()}
        decoded = hashlib.sha256()
        for text in sets["random"] + [case["text"] for case in cases]:
            decoded.update(f"{tokenizer.decode(tokenizer.encode(text).ids)}\n".encode())
        expected["decoded"] = decoded.hexdigest()[:8]
        result[name] = expected | {"cases": " ".join(digest(tokenizer, [case]) for case in cases)}
        if name in PUBLISHED:
            automatic = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
            untied = [case for case in cases if case["text"] != TIES]
            if digest(automatic, untied) != digest(tokenizer, untied):
                raise SystemExit(f"transformers reads {name} otherwise than its tokenizer.json says")
    lines = ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in result.items())
    (ROOT / "tests/data/reference/multilingual.json").write_text(f"{{{lines}}}\n")


if __name__ == "__main__":
    main()
