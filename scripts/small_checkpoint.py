"""A copy of all-MiniLM-L6-v2 small enough to take to a GPU machine, and a check of Tercet on it.

The copy has the real weights in F16, and only the vocabulary of the reference texts and of --also.
"""

import argparse
import json
import math
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

REFERENCE = json.loads(
    (Path(__file__).parents[1] / "tests/data/reference/embeddings-minilm.json").read_text()
)
RECORDS = [record for record in REFERENCE["records"] if record["tokens"] <= 256]
TEXTS = [record["text"] for record in RECORDS]
SPECIAL_TOKENS = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}
WORD_TABLE = "embeddings.word_embeddings.weight"


def tercet(program: str, *arguments: str) -> list[Any]:
    output = subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def cached_folder(model: str) -> Path:
    home = os.environ.get(
        "HF_HOME", Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface")
    )
    repository = Path(
        os.environ.get("HF_HUB_CACHE", Path(home, "hub")), "models--" + model.replace("/", "--")
    )
    return repository / "snapshots" / (repository / "refs/main").read_text().strip()


def halve(source: Path, target: Path, kept_rows: list[int]) -> None:
    content = source.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header: dict[str, Any] = {}
    data = bytearray()
    for name, tensor in json.loads(content[8:start]).items():
        if tensor.get("dtype") != "F32":
            continue
        first, last = tensor["data_offsets"]
        values = memoryview(content)[start + first : start + last].cast("f").tolist()
        shape = tensor["shape"]
        if name == WORD_TABLE:
            values = [value for row in kept_rows for value in values[row * shape[1] : (row + 1) * shape[1]]]
            shape = [len(kept_rows), shape[1]]
        header[name] = {
            "dtype": "F16",
            "shape": shape,
            "data_offsets": [len(data), len(data) + 2 * len(values)],
        }
        data += struct.pack(f"<{len(values)}e", *values)
    text = json.dumps(header).encode()
    target.write_bytes(len(text).to_bytes(8, "little") + text + data)


def make(program: str, folder: Path, also: list[str]) -> None:
    model = REFERENCE["model"]
    tercet(program, "model", "inspect", model, "--json")  # Downloads it.
    source = cached_folder(model)
    rows = json.loads((source / "tokenizer.json").read_text())["model"]["vocab"]
    vocabulary = sorted(rows, key=rows.get)
    used = {
        row
        for text in [*([text] for text in TEXTS), *(["--input", file] for file in also)]
        for row in tercet(program, "tokenize", "--model", model, "--json", *text)[0]["ids"]
    }
    kept = sorted(used | {row for row, token in enumerate(vocabulary) if token in SPECIAL_TOKENS})

    (folder / "1_Pooling").mkdir(parents=True, exist_ok=True)
    for name in ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json"):
        shutil.copyfile(source / name, folder / name)
    config = json.loads((source / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": len(kept)}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True}))
    (folder / "vocab.txt").write_text("".join(vocabulary[row] + "\n" for row in kept))
    halve(source / "model.safetensors", folder / "model.safetensors", kept)


def check(program: str, folder: Path, device: str) -> None:
    flags = ["--local", "--device", device, "--model", str(folder), "--truncate", "--json"]
    for record, result in zip(RECORDS, tercet(program, "embed", *flags, *TEXTS), strict=True):
        expected, found = record["embedding"], result["embedding"]
        product = sum(a * b for a, b in zip(expected, found, strict=True))
        cosine = product / math.hypot(*expected) / math.hypot(*found)
        print(f"{record['tokens']:4} tokens: cosine with transformers {cosine:.7f}")
        if not cosine >= 0.9999:
            sys.exit("error: the embedding is not close enough")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["make", "check"])
    parser.add_argument("program", help="the tercet command")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--also", action="append", default=[], help="a file whose tokens make keeps too")
    arguments = parser.parse_args()
    if arguments.action == "make":
        make(arguments.program, arguments.folder, arguments.also)
    else:
        check(arguments.program, arguments.folder, arguments.device)


if __name__ == "__main__":
    main()
