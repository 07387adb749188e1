"""Checks of generation through three local parties, for a machine with a GPU and no network.

`stories` runs every line of stories260K-greedy.jsonl. `llama` writes a random checkpoint of TinyLlama's
shape, compares Tercet with transformers and with the float engine, and reports the GPU's memory.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

from random_llama import write_llama
from small_checkpoint import tercet

PROMPT = "The patient was admitted on Monday with a fever, and went home three days later."
NEAR_TIE = 0.1


def check_stories(program: str, folder: Path, device: str) -> None:
    for line in (folder / "stories260K-greedy.jsonl").read_text().splitlines():
        case = json.loads(line)
        flags = ["--local", "--device", device, "--model", str(folder / case["model"]), "--json"]
        (reply,) = tercet(program, "generate", *flags, "--max-tokens", str(len(case["ids"])), case["prompt"])
        if (reply["ids"], reply["text"]) != (case["ids"], case["text"]):
            sys.exit(f"error: {case['model']} continued {case['prompt']!r} with {reply['text']!r}")
        print(f"{case['model']}: {len(case['ids'])} tokens, all as expected")


def ask_gpu(query: str) -> list[list[str]]:
    command = ["nvidia-smi", query, "--format=csv,noheader,nounits"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split(", ") for line in output.splitlines()]


def watch_memory(done: threading.Event, parameters: int) -> None:
    card = 0
    processes: list[int] = []
    while not done.wait(0.5):
        card = max(card, int(ask_gpu("--query-gpu=memory.used")[0][0]))
        sizes = [int(row[0]) for row in ask_gpu("--query-compute-apps=used_memory") if row[0].isdigit()]
        processes = max(processes, sizes, key=sum)
    print(f"peak GPU memory: {card} MiB in all, by process {processes}")
    print(f"a third of it is {card * 2**20 / 3 / parameters:.2f} bytes a parameter")


def check_llama(program: str, folder: Path, device: str) -> None:
    import torch
    from transformers import LlamaForCausalLM

    write_llama(folder, layers=22 if device == "cuda" else 1)
    model = LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    print(f"{model.num_parameters():,} parameters")
    secure = ["--local", "--device", device, "--model", str(folder), "--json"]
    clear = ["--clear", "float", "--model", str(folder), "--json"]

    done = threading.Event()
    watcher = threading.Thread(target=watch_memory, args=(done, model.num_parameters()))
    if device == "cuda":
        watcher.start()
    start = time.monotonic()
    try:
        (reply,) = tercet(program, "generate", *secure, "--max-tokens", "16", PROMPT)
    finally:
        done.set()
    if watcher.is_alive():
        watcher.join()
    print(f"planned, shared and generated in {time.monotonic() - start:.0f} s")

    (reference,) = tercet(program, "generate", *clear, "--max-tokens", "16", PROMPT)
    print("masked", reply["ids"], "\nfloat ", reference["ids"])
    prompt = tercet(program, "tokenize", "--model", str(folder), "--json", PROMPT)[0]["ids"]
    with torch.no_grad():
        logits = model(torch.tensor([prompt + reply["ids"][:-1]])).logits[0, len(prompt) - 1 :]
    shortfall = max(float(row.max() - row[token]) for row, token in zip(logits, reply["ids"], strict=True))
    print(f"the furthest that a token's logit falls below transformers' best: {shortfall:.4f}")

    found, expected = (tercet(program, "perplexity", *where, PROMPT)[0] for where in (secure, clear))
    print(f"perplexity: masked {found['perplexity']:.1f}, float {expected['perplexity']:.1f}")
    if not (shortfall < NEAR_TIE and abs(found["perplexity"] / expected["perplexity"] - 1) < 0.005):
        sys.exit("error: the results differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["stories", "llama"])
    parser.add_argument("program", help="the tercet command")
    parser.add_argument("folder", type=Path, help="where stories260K is, or where to write the checkpoint")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    check = check_stories if arguments.check == "stories" else check_llama
    check(arguments.program, arguments.folder, arguments.device)


if __name__ == "__main__":
    main()
