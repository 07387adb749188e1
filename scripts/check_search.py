"""Adds real passages to a searchable collection through the model, and compares searches with cleartext."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

QUERIES = ["a funny film", "the acting is dull", "an army at war", "he was born in a city", "a love story"]
NEAR_TIE = 0.002
WORDS, STEP = 10, 3


def write_passages(data: Path, target: Path) -> None:
    """Ten thousand runs of words from SST-2's validation set and WikiText-2."""
    reviews = [
        max(line.split("\t"), key=len) for line in (data / "sst2-dev.tsv").read_text().splitlines()[1:]
    ]
    words = " ".join([*reviews, (data / "wikitext2-test-head.txt").read_text()]).split()
    passages = dict.fromkeys(" ".join(words[at : at + WORDS]) for at in range(0, len(words), STEP))
    records = [{"id": number, "text": text} for number, text in enumerate(passages)][:10_000]
    target.write_text("".join(json.dumps(each) + "\n" for each in records))


def check(program: str, model: str, passages: str, device: str) -> None:
    def tercet(*words: str) -> list[Any]:
        return [
            json.loads(line) for line in subprocess.check_output([program, *words, "--json"]).splitlines()
        ]

    clear = ["embed", "--clear", "float", "--model", model, "--pad-to", "16", "--truncate"]
    vectors = [each["embedding"] for each in tercet(*clear, "--input", passages)]
    name = [f"check-{time.time_ns()}", "--local", "--device", device]
    budget = ["--epsilon", "1", "--delta", "1e-5", "--tokens", "16", "--statistics", "mean"]
    tercet("collection", "create", *name, "--model", model, *budget, "--searchable")
    try:
        tercet(
            "collection",
            "add",
            *name,
            "--input",
            passages,
            "--id-column",
            "id",
            "--allow-search",
            "--truncate",
            "--batch-tokens",
            "4096",
        )
        for query, embedded in zip(QUERIES, tercet(*clear, *QUERIES), strict=True):
            cosines = [
                sum(a * b for a, b in zip(each, embedded["embedding"], strict=True)) for each in vectors
            ]
            best = sorted(range(len(cosines)), key=lambda number: -cosines[number])[:10]
            found = tercet("collection", "search", *name, "--query", query)
            pairs = [(int(each["id"]), wanted) for each, wanted in zip(found, best, strict=True)]
            error = max(abs(each["score"] - cosines[int(each["id"])]) for each in found)
            same = sum(got == wanted for got, wanted in pairs)
            print(
                f"{query}: {same} of 10 in cleartext's places among {len(vectors)}; scores err by {error:.5f}"
            )
            if any(abs(cosines[got] - cosines[wanted]) > NEAR_TIE for got, wanted in pairs):
                sys.exit("error: a match differs from cleartext's by more than a near-tie")
    finally:
        tercet("collection", "delete", *name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    make = actions.add_parser("passages", help="write the passages")
    make.add_argument("data", type=Path, help="the folder of public test data")
    make.add_argument("target", type=Path)
    run = actions.add_parser("check", help="the model must normalise its embeddings")
    for name in "program", "model", "passages":
        run.add_argument(name)
    run.add_argument("--device", default="cuda")
    given = parser.parse_args()
    if given.action == "passages":
        write_passages(given.data, given.target)
    else:
        check(given.program, given.model, given.passages, given.device)


if __name__ == "__main__":
    main()
