#!/usr/bin/env python3
"""Writes the expected values for decoders' tokenizers: tests/data/reference/text.json, and the small
tokenizers of tests/data/tokenizers, which have the parts of Llama 2, Llama 3 and Qwen2.

Tokens and decoded text come from the `tokenizers` package, and chat prompts from transformers.
"""

import hashlib
import json
import random
import re
from pathlib import Path
from typing import Any

import transformers
from make_tokenizer_cases import DATA, ROOT, SWEEP, TEXTS, digest, own_cases
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

PUBLISHED = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
FOLDER = ROOT / "tests/data/tokenizers"
MARK = "\u2581"
PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MORE_TEXTS = [
    "In 1984, 7777777 cats ate  12\u00bd \u0663\u0664 rats.\r\n\r\n  I'VE, he'\u017f, we'Ll!?\n\n\n",
    "<s>the</s> the <|eot_id|>the<|im_end|> <|endoftext|> <tool> the<tool>",
    f" the {MARK}the whole {MARK}{MARK} <0x41> aaaaaaa",
]
CONVERSATIONS = [
    [("user", "What is 12 + 345?")],
    [("system", " Be brief. "), ("user", "\n the caf\u00e9\u00a0\x1f")],
    [("user", "Hi"), ("assistant", " Hello!\n"), ("user", "\U0001f999 [x]")],
    [("system", ""), ("user", ""), ("assistant", ""), ("user", " ")],
]
CHATS = {
    "qwen2": ["chat-ml", "chat-ml-default-turn"],
    "llama2": ["llama2", "chat-ml-default-variable"],
    "metaspace-first": ["llama2"],
    "llama3": ["llama3", "llama3-dated"],
}


def trained(alphabet: list[str], words: Any, size: int) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """Merges are learnt across words too, so that a wrong split changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = words
    trainer = trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=alphabet, limit_alphabet=len(alphabet), max_token_length=6
    )
    tokenizer.train_from_iterator([*TEXTS[1:4], *MORE_TEXTS[:1], " the aaaa\n\n" * 3] * 2, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [(left, right) for left, right in model["merges"]]


def starting_with(tokenizer: Any, token: str) -> Any:
    return processors.TemplateProcessing(
        f"{token} $A", f"{token} $A {token}:1 $B:1", [(token, tokenizer.token_to_id(token))]
    )


def byte_level(llama: bool) -> Any:
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    vocabulary, merges = trained(spelling.alphabet(), spelling, 350)
    vocabulary["\u0120whole"] = len(vocabulary)
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, ignore_merges=llama))
    words = pre_tokenizers.Split(Regex(PATTERN.replace("DIGITS", "{1,3}" if llama else "")), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, spelling])
    tokenizer.decoder = decoders.ByteLevel()
    offsets = processors.ByteLevel(trim_offsets=False)
    if llama:
        names = ["begin_of_text", "end_of_text", "start_header_id", "end_header_id", "eot_id"]
        tokenizer.add_special_tokens([f"<|{name}|>" for name in names])
        tokenizer.post_processor = processors.Sequence(
            [offsets, starting_with(tokenizer, "<|begin_of_text|>")]
        )
    else:
        tokenizer.add_special_tokens(["<|im_start|>", "<|endoftext|>", "<|im_end|>"])
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.post_processor = offsets
    tokenizer.add_tokens([transformers.AddedToken("<tool>", normalized=False)])
    return tokenizer


def sentence_piece(scheme: str | None, split: bool = False) -> Any:
    """Without a scheme it has the normalizer of early Llama 2 files. One that splits has no byte tokens."""
    alphabet = [MARK, *map(chr, range(33, 127))]
    pieces, merges = trained(alphabet, pre_tokenizers.Metaspace(split=False), 180)
    if not split:  # Nothing else keeps the words apart.
        merges = [merge for merge in merges if not re.search(f"[^{MARK}]{MARK}", "".join(merge))]
    special = ["<unk>", "<s>", "</s>"]
    tokens = [*special, *(f"<0x{byte:02X}>" for byte in range(0 if split else 256)), *pieces]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(
        models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    tokenizer.add_special_tokens(special)
    tokenizer.post_processor = starting_with(tokenizer, "<s>")
    steps = [decoders.Replace(MARK, " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Metaspace() if split else decoders.Sequence(steps)
    if scheme:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=split)
    else:
        tokenizer.normalizer = normalizers.Sequence(
            [normalizers.Prepend(MARK), normalizers.Replace(" ", MARK)]
        )
    return tokenizer


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def decodings(tokenizer: Any) -> list[tuple[list[int], list[int], str]]:
    """Prompts, their continuations, and the text that each continuation adds."""
    generator = random.Random(1)
    cases = []
    for index, text in enumerate([*TEXTS[2:6], *MORE_TEXTS]):
        prompt = tokenizer.encode(["", "the"][index % 2]).ids
        cases.append((prompt, tokenizer.encode(text, add_special_tokens=False).ids))
    if isinstance(tokenizer.decoder, decoders.ByteLevel):
        # Any run of high bytes. With byte tokens the package also spoils the sound characters of such a run.
        high = [tokenizer.token_to_id(chr(code)) for code in [*range(0xAE, 0xF6), *range(0x122, 0x142)]]
        cases.append(([], generator.choices([token for token in high if token is not None], k=150)))
    return [(p, ids, tokenizer.decode(p + ids)[len(tokenizer.decode(p)) :]) for p, ids in cases]


def chat_digests(tokenizer: Any, template: str | None) -> str:
    hashes = []
    for conversation in CONVERSATIONS:
        turns = [{"role": role, "content": content} for role, content in conversation]
        ids = tokenizer.apply_chat_template(turns, chat_template=template, add_generation_prompt=True)
        hashes.append(short_hash("".join(f"{token} " for token in ids["input_ids"])))
    return " ".join(hashes)


def save(name: str, tokenizer: Any) -> Path:
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    start, end = (tokenizer.get_added_tokens_decoder()[i].content for i in special_ids(tokenizer))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": start, "eos_token": end}
    (folder / "tokenizer.json").write_text(tokenizer.to_str() + "\n", "utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(config) + "\n")
    return folder


def special_ids(tokenizer: Any) -> list[int]:
    """Of the start and end tokens, which come first here."""
    added = tokenizer.get_added_tokens_decoder()
    return [index for index in sorted(added) if added[index].content != "<unk>"][:2]


def expectations(tokenizer: Any, cases: list[dict[str, Any]]) -> dict[str, Any]:
    sets = {
        "wikitext": (DATA / "wikitext2-test-head.txt").read_bytes().decode().split("\n"),
        "long_words": ["a" * 131072, "the" * 43691, " " * 131072 + "x", "7" * 131072],
        "every_character": ["".join(f"a{chr(code)}1{chr(code)} " for code in SWEEP)],
    }
    entry: dict[str, Any] = {"decodings": decodings(tokenizer)}
    entry["cases"] = " ".join(digest(tokenizer, [case]) for case in cases)
    return entry | {key: digest(tokenizer, [{"text": text} for text in texts]) for key, texts in sets.items()}


def main() -> None:
    cases = [case for case in own_cases() if "pair" not in case] + [{"text": text} for text in MORE_TEXTS]
    cases += [{"text": MORE_TEXTS[1], "special": False}, {"text": "the", "pair": "the"}]
    small = {
        "llama2": sentence_piece(None),
        "metaspace-first": sentence_piece("first"),
        "metaspace-split": sentence_piece("always", split=True),
        "llama3": byte_level(llama=True),
        "qwen2": byte_level(llama=False),
    }
    entries = {}
    for name, tokenizer in small.items():
        wrapped = transformers.AutoTokenizer.from_pretrained(save(name, tokenizer))
        entries[name] = expectations(tokenizer, cases)
        entries[name]["chats"] = {
            chat: chat_digests(wrapped, (ROOT / f"tests/data/chat_templates/{chat}.jinja").read_text("utf-8"))
            for chat in CHATS.get(name, [])
        }
    for name in PUBLISHED:
        entries[name] = expectations(Tokenizer.from_pretrained(name), cases)
        wrapped = transformers.AutoTokenizer.from_pretrained(name)
        entries[name]["chats"] = {"own": chat_digests(wrapped, None)} if wrapped.chat_template else {}

    lines = [f'"cases": {json.dumps(cases)}', f'"conversations": {json.dumps(CONVERSATIONS)}']
    lines += [f'"{name}": {json.dumps(entry, separators=(",", ":"))}' for name, entry in entries.items()]
    (ROOT / "tests/data/reference/text.json").write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    main()
