#!/usr/bin/env python3
"""Changes one setting at a time in small GGUF files, and compares `tercet --clear float` with llama.cpp.

Usage: scripts/check_gguf_settings.py LIBLLAMA [--tercet PROGRAM] [--only TEXT]

LIBLLAMA is llama.cpp's shared library, and Python needs the `gguf` package. Each case must give the same
tokens, end tokens, perplexity and greedy reply, or be refused by name. One that llama.cpp ignores must not be
refused. Every key of a model that the `gguf` package knows is tried, so a newer package finds newer keys.
"""

import argparse
import collections
import ctypes
import json
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
PROSE = "The cat sat on the mat, and the rain came in the night."
NEW_TOKENS = 4
VOCABULARY = "tokenizer.ggml."
MARK = "\u2581"
MARKERS = [
    *"<|endoftext|> <|end_of_text|> <|im_end|> <|eot_id|> <|eom_id|> <|end|> <|return|> <|call|>".split(),
    *"<|calls|> <|flush|> <end_of_turn> <end_of_utterance> <eos> <turn|> </s>".split(),
    *"<EOT> _<EOT> [EOT] [EOS] <|fim_prefix|> <|fim_suffix|> <|fim_middle|> <|fim_pad|> <fim-pad>".split(),
    *"<fim_pad> <PAD> [PAD] <|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame> <|file_sep|>".split(),
    *"<PRE> <SUF> <MID> <|start|> <|channel|> <|message|> <|constrain|> <|user|> <pad>".split(),
    f"<\uff5cend{MARK}of{MARK}sentence\uff5c>",
]
# These may be refused though they change nothing here. They matter in later releases of llama.cpp, for
# other texts or batches, or for other tensors, or they are damage that llama.cpp passes over.
MAY_BE_REFUSED = ["nextn_predict_layers", "suppress_tokens", "default", "attention.causal", "head_count"]
MAY_BE_REFUSED += ["feed_forward_length", "_token_id", "token_type"]


@dataclass
class Model:
    settings: dict[str, Any]
    tensors: dict[str, Any]

    def write(self, path: Path) -> None:
        writer = gguf.GGUFWriter(path, self.settings["general.architecture"])
        adders = {bool: writer.add_bool, int: writer.add_uint32, float: writer.add_float32}
        adders |= {str: writer.add_string, list: writer.add_array}
        for key, value in self.settings.items():
            if key != "general.architecture":
                adders[type(value)](key, value)
        for name, values in self.tensors.items():
            writer.add_tensor(name, values.astype(np.float32))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


@dataclass
class Case:
    """None removes a setting or a tensor. A refusal must mention `name`."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, Any] = field(default_factory=dict)
    text: str = ""

    def applied(self, base: Model) -> Model:
        settings, tensors = base.settings | self.settings, base.tensors | self.tensors
        return Model(*({k: v for k, v in part.items() if v is not None} for part in (settings, tensors)))


@dataclass
class Outcome:
    ids: list[int]
    plain_ids: list[int]
    ends: list[int]
    reply: list[int]
    reply_text: str
    loss: float
    margin: float = math.inf  # The least lead of a token of the reply over the next likeliest.

    def differences(self, other: "Outcome") -> list[str]:
        # llama.cpp keeps keys and values in 16 bits.
        close = ["margin", "loss"] if abs(self.loss - other.loss) < 2e-3 else ["margin"]
        close += ["reply", "reply_text"] if other.margin < 5e-3 else []
        return [
            f"{name}: {value!r} against {vars(other)[name]!r}"
            for name, value in vars(self).items()
            if name not in close and value != vars(other)[name]
        ]


def read_tiny(name: str) -> Model:
    reader = gguf.GGUFReader(ROOT / f"tests/data/tiny/{name}.gguf")
    settings = {key: value.contents() for key, value in reader.fields.items() if not key.startswith("GGUF.")}
    return Model(settings, {tensor.name: np.array(tensor.data) for tensor in reader.tensors})


def with_sentence_piece(base: Model) -> Model:
    pieces = [MARK, *"acehnt", "th", "he", "at", f"{MARK}t", f"{MARK}c", "the", f"{MARK}the", f"{MARK}cat"]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces, "<|endoftext|>"]
    tokens += [f"<spare{index}>" for index in range(len(base.tensors["token_embd.weight"]) - len(tokens))]
    kinds = [2, 3, 3, *[6] * 256, *[1] * len(pieces)]
    vocabulary = {"model": "llama", "tokens": tokens, "token_type": kinds + [3] * (len(tokens) - len(kinds))}
    vocabulary["scores"] = [-float(index % 7) for index in range(len(tokens))]
    settings = {key: value for key, value in base.settings.items() if not key.startswith("tokenizer.")}
    return Model(settings | {VOCABULARY + key: value for key, value in vocabulary.items()}, base.tensors)


def model_cases(base: Model) -> Iterator[list[Case]]:
    """Of each list, the first case that llama.cpp loads is used, since a key's type is not published."""
    architecture = base.settings["general.architecture"]
    groups = [group for group in vars(gguf.Keys).values() if isinstance(group, type)]
    keys = {key for group in groups for key in vars(group).values() if str(key).startswith("{arch}.")}
    for key in sorted(key.removeprefix("{arch}.") for key in keys):
        full = f"{architecture}.{key}"
        if full not in base.settings:
            yield [Case(key, {full: value}) for value in (2.0, 2, False, "linear", ["a"])]

    def setting(key: str, value: Any, **more: Any) -> list[Case]:
        changes = {key: value} | {f"rope.scaling.{name}": other for name, other in more.items()}
        return [Case(key, {f"{architecture}.{name}": other for name, other in changes.items()})]

    for kind in ("none", "linear", "yarn", "longrope"):
        yield setting("rope.scaling.type", kind, factor=4.0)
    yield setting("rope.scale_linear", 4.0, factor=0.0)
    yield setting("rope.freq_base", 50.0)
    yield setting("rope.freq_base", None)
    yield setting("attention.layer_norm_epsilon", 0.1)
    yield setting("attention.layer_norm_rms_epsilon", 0.1)
    for key, size in {"attention.head_count": 4, "feed_forward_length": 56}.items():
        yield setting(key, [size, size])
        yield setting(key, [size, size // 2])
    yield [
        Case("general.type", {"general.type": "adapter", "adapter.type": "lora"}, dict.fromkeys(base.tensors))
    ]


def tensor_cases(base: Model) -> Iterator[list[Case]]:
    generator = np.random.default_rng(1)
    parts = {name.removesuffix(".weight") for name in base.tensors if name.endswith(".weight")}
    for part in sorted(part for part in parts if not part.startswith("blk.1.") and part != "rope_freqs"):
        for suffix, size in {
            "bias": len(base.tensors[f"{part}.weight"]),
            "scale": 1,
            "input_scale": 1,
        }.items():
            names = {f"{part}.{suffix}", f"{part}.{suffix}".replace("blk.0.", "blk.1.")}
            changes = {
                name: None if name in base.tensors else generator.uniform(1, 2, size) for name in names
            }
            yield [Case(f".{suffix}", tensors=changes)]
    for group in (["attn_q", "attn_k", "attn_v"], ["ffn_gate", "ffn_up", "ffn_down"]):
        blocks = [f"blk.{layer}.{part}" for layer in (0, 1) for part in group]
        if all(block in parts for block in blocks):
            biases = {
                f"{block}.bias": generator.normal(size=len(base.tensors[f"{block}.weight"]))
                for block in blocks
            }
            yield [Case(".bias", tensors=biases)]
            yield [Case(".bias", tensors=dict.fromkeys(biases))]
    if "blk.0.attn_q" in parts:
        fused: dict[str, Any] = {}
        for block in ("blk.0.attn_", "blk.1.attn_"):
            fused |= {f"{block}{part}.{suffix}": None for part in "qkv" for suffix in ("weight", "bias")}
            fused[f"{block}qkv.weight"] = np.vstack([base.tensors[f"{block}{part}.weight"] for part in "qkv"])
        yield [Case("attn_qkv", tensors=fused)]
    pairs = len(base.tensors.get("rope_freqs.weight", range(4)))
    for name in ("rope_freqs", "rope_factors_long", "rope_factors_short"):
        yield [Case(name, tensors={f"{name}.weight": generator.uniform(1, 4, pairs)})]
    table = generator.normal(size=base.tensors["token_embd.weight"].shape)
    yield [Case("output.weight", tensors={"output.weight": None if "output" in parts else table})]


def vocabulary_cases(base: Model) -> Iterator[list[Case]]:
    tokens, kinds = (base.settings[VOCABULARY + key] for key in ("tokens", "token_type"))

    def setting(key: str, value: Any, **more: Any) -> list[Case]:
        return [Case(key, {VOCABULARY + name: other for name, other in ({key: value} | more).items()})]

    for key in (
        "add_bos_token",
        "add_eos_token",
        "add_sep_token",
        "add_space_prefix",
        "remove_extra_whitespaces",
    ):
        for value in (False, True):
            yield setting(key, value)
    roles = "bos eos eot eom unknown seperator padding mask cls prefix suffix middle".split()
    for role in roles + [f"fim_{name}" for name in ("pre", "suf", "mid", "pad", "rep", "sep")]:
        yield setting(f"{role}_token_id", tokens.index("t"))
        yield setting(f"{role}_token_id", 9999)
    for name in ("gpt-2", "smollm", "qwen2", "llama-bpe", "llama3", "llama-v3", "default", "tekken"):
        yield [Case(name, {VOCABULARY + "pre": name, VOCABULARY + "bos_token_id": len(tokens) - 1})]
    yield setting("suppress_tokens", [tokens.index("t")])
    yield setting("precompiled_charsmap", [0])
    if VOCABULARY + "scores" in base.settings:
        yield setting("scores", [int(score) for score in base.settings[VOCABULARY + "scores"]])
        yield setting("scores", None)
        yield setting("merges", ["h e", "t he"])
        yield [Case("general.name", {"general.name": "Phi-3-mini"}, text="</s>  a<s>  a<|endoftext|> a")]
    else:
        merges = base.settings[VOCABULARY + "merges"]
        yield setting("merges", [*merges, merges[0]])

    # The last tokens that the header does not name take other texts and types.
    named = [value for key, value in base.settings.items() if key.endswith("_token_id")]
    spare = [index for index, kind in enumerate(kinds) if kind == 3 and index not in named]

    def respelled(texts: list[str], kind: int) -> list[Case]:
        free = [index for index in reversed(spare) if tokens[index] not in texts]
        changes = dict(zip(free, [text for text in texts if text not in tokens], strict=False))
        settings = {"tokens": [changes.get(index, token) for index, token in enumerate(tokens)]}
        settings["token_type"] = [kind if index in changes else old for index, old in enumerate(kinds)]
        changed = {VOCABULARY + key: value for key, value in settings.items()}
        return [Case("token_type", changed, text=" a ".join(texts))]

    for kind in range(6):
        yield respelled(["<tool>"], kind)
    for marker in MARKERS:
        for kind in (1, 3, 4):
            yield respelled([marker], kind)
    if "</s>" not in tokens:
        yield respelled(["<|tool_response>"], 3)
    if len(spare) > 2:
        yield respelled(["<|end|>", "<|return|>", "<|call|>"], 3)
        yield respelled(["<|end|>", "<|flush|>", "<|calls|>"], 3)


class Parameters(ctypes.Structure):
    """Room for llama.cpp's defaults, which are handed back unread, so that their layout does not matter."""

    _fields_ = [("words", ctypes.c_uint64 * 128)]


class Batch(ctypes.Structure):
    _fields_ = [("tokens", ctypes.c_int32), ("arrays", ctypes.c_void_p * 6)]


class Llama:
    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(library)
        self.call("backend_init")

    def call(self, name: str, *arguments: Any, result: Any = ctypes.c_int32) -> Any:
        function = getattr(self.library, f"llama_{name}")
        function.restype = result
        value = function(*arguments)
        return ctypes.c_void_p(value) if result is ctypes.c_void_p else value

    def run(self, path: Path, text: str) -> Outcome | None:
        """In a process of its own, since llama.cpp aborts on some files."""
        receiver, sender = multiprocessing.Pipe(duplex=False)
        if (child := os.fork()) == 0:
            try:
                os.environ["GGML_NO_BACKTRACE"] = "1"
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                sender.send(self.observe(path, text))
            finally:
                os._exit(0)
        sender.close()
        os.waitpid(child, 0)
        try:
            outcome: Outcome | None = receiver.recv()
        except EOFError:
            return None
        return outcome

    def observe(self, path: Path, text: str) -> Outcome | None:
        call, pointer = self.call, ctypes.c_void_p
        defaults = call("model_default_params", result=Parameters)
        model = call("model_load_from_file", bytes(path), defaults, result=pointer)
        if not model:
            return None
        vocabulary = call("model_get_vocab", model, result=pointer)
        size = call("vocab_n_tokens", vocabulary)
        context = call(
            "init_from_model", model, call("context_default_params", result=Parameters), result=pointer
        )
        call("set_n_threads", context, 1, 1)

        def tokenize(words: str, special: bool) -> list[int]:
            ids, data = (ctypes.c_int32 * 1024)(), words.encode()
            return list(ids[: call("tokenize", vocabulary, data, len(data), ids, len(ids), special, special)])

        def logits_after(token: int) -> Any:
            ids = (ctypes.c_int32 * 1)(token)
            if call("decode", context, call("batch_get_one", ids, 1, result=Batch)) != 0:
                raise RuntimeError("llama.cpp cannot run the model")
            row = call("get_logits_ith", context, -1, result=ctypes.POINTER(ctypes.c_float))
            return np.array(row[:size])

        def piece(token: int) -> bytes:
            buffer = ctypes.create_string_buffer(256)
            length = call("token_to_piece", vocabulary, token, buffer, len(buffer), 0, False)
            return buffer.raw[:length]

        ends = [
            token for token in range(size) if call("vocab_is_eog", vocabulary, token, result=ctypes.c_bool)
        ]
        prompt = tokenize(PROSE, True)
        rows = [logits_after(token) for token in prompt]
        losses = [np.logaddexp.reduce(row) - row[token] for row, token in zip(rows, prompt[1:], strict=False)]
        reply: list[int] = []
        while len(reply) < NEW_TOKENS and (token := int(rows[-1].argmax())) not in ends:
            reply.append(token)
            rows.append(logits_after(token))
        spelled = readable(b"".join(map(piece, reply)).decode(errors="replace"))
        margin = min(float(np.diff(np.sort(row))[-1]) for row in rows[len(prompt) - 1 :][:NEW_TOKENS])
        ids = tokenize(text, True), tokenize(text, False)
        return Outcome(*ids, ends, reply, spelled, float(np.mean(losses)), margin)


def readable(text: str) -> str:
    """Programs differ in how many U+FFFD they make of broken characters."""
    return text.replace("\ufffd", "")


def run_tercet(program: str, path: Path, text: str) -> Outcome | str:
    """The outcome, or the refusal."""

    def run(*arguments: Any) -> Any:
        command = [program, *map(str, arguments), "--json"]
        return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)

    clear = ["--clear", "float", "--device", "cpu", "--model", path]
    try:
        ends = run("model", "inspect", path)["decoder"]["stop_ids"]
        ids, plain = (run("tokenize", "--model", path, text, *flag)["ids"] for flag in ([], ["--no-special"]))
        reply = run("generate", *clear, "--max-tokens", NEW_TOKENS, PROSE)
        loss = math.log(run("perplexity", *clear, PROSE)["perplexity"])
    except subprocess.CalledProcessError as error:
        if error.returncode != 2:
            raise
        return str(error.stderr).strip()
    return Outcome(ids, plain, sorted(ends), reply["ids"], readable(reply["text"]), loss)


def judge(case: Case, ours: Outcome | str, theirs: Outcome | None, unchanged: Outcome | None) -> str:
    if isinstance(ours, str):
        if theirs is None:
            return "refused by both"
        if theirs == unchanged and case.settings and not case.name.endswith(tuple(MAY_BE_REFUSED)):
            return f"WRONG: llama.cpp ignores it, but {ours}"
        return "refused by name" if case.name in ours else f"WRONG: not refused by name: {ours}"
    if theirs is None:
        return "refused by llama.cpp alone" if case.settings else "WRONG: llama.cpp refuses these tensors"
    differences = ours.differences(theirs)
    return f"WRONG: {'; '.join(differences)}" if differences else "same"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("library")
    parser.add_argument("--tercet", default=str(ROOT / "build/bin/tercet"))
    parser.add_argument("--only", default="", help="run the cases whose names have this text")
    options = parser.parse_args()
    llama = Llama(options.library)
    bases = {name: read_tiny(name) for name in ("gpt2", "llama3", "qwen2")}
    bases["qwen2"].settings[VOCABULARY + "bos_token_id"] = 277
    cases = {name: [*model_cases(base), *tensor_cases(base)] for name, base in bases.items()}
    bases["pieces"] = with_sentence_piece(bases["llama3"])
    cases["pieces"] = []
    for name in ("qwen2", "pieces"):
        cases[name] += vocabulary_cases(bases[name])
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gguf")
        for name, base in bases.items():
            base.write(path)
            usual = f"  {PROSE}  1234 it's\n\n  the end "
            unchanged = llama.run(path, usual)
            if unchanged is None:
                sys.exit(f"error: {options.library} cannot run the unchanged model {name}")
            for choices in [[Case("nothing")], *cases[name]]:
                if options.only not in choices[0].name:
                    continue
                for case in choices:
                    case.applied(base).write(path)
                    if (theirs := llama.run(path, case.text + usual)) is not None:
                        break
                else:
                    case = choices[min(1, len(choices) - 1)]
                    case.applied(base).write(path)
                verdict = judge(case, run_tercet(options.tercet, path, case.text + usual), theirs, unchanged)
                counts[verdict.split(":")[0]] += 1
                if verdict not in ("same", "refused by both"):
                    change = case.text or [*case.settings.values(), *case.tensors]
                    print(f"{name}, {case.name} {change!s:.40}: {verdict}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    sys.exit(1 if counts["WRONG"] else 0)


if __name__ == "__main__":
    main()
