"""Checks of generation through three local parties, for a machine with a GPU and no network.

`stories` runs every line of stories260K-greedy.jsonl under every protocol, and `floats` on the float engine.
`llama` writes a random checkpoint of TinyLlama's shape, compares Tercet with transformers and with the float
engine, and reports the GPU's memory.
"""

import argparse
import contextlib
import functools
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from random_llama import SHAPES, write_llama
from small_checkpoint import tercet

PROMPT = "The patient was admitted on Monday with a fever, and went home three days later."
NEAR_TIE = 0.1
PROTOCOLS = ["masked", "replicated", "aby3", "bgw"]


@contextlib.contextmanager
def trial_cluster(program: str, device: str) -> Iterator[Path]:
    """Three parties on loopback. Gives the folder of their configuration."""
    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as parties:
        folder = Path(temporary, "cluster")
        with contextlib.ExitStack() as stack:
            sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            hosts = ",".join(f"127.0.0.1:{each.getsockname()[1]}" for each in sockets)
        run = functools.partial(subprocess.run, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        run([program, "cluster", "init", folder, "--hosts", hosts], check=True)
        for party in range(3):
            config = folder / f"party{party}/party.toml"
            config.write_text(config.read_text().replace('device = "auto"', f'device = "{device}"'))
            command = [str(Path(program).with_name("mpc-party")), "--config", str(config)]
            process = parties.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            parties.callback(process.terminate)
        deadline = time.monotonic() + 60
        while run([program, "cluster", "status", "--cluster", folder / "client.toml"]).returncode != 0:
            if time.monotonic() > deadline:
                sys.exit("error: the parties did not start")
            time.sleep(0.2)
        yield folder


def read_cases(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / "stories260K-greedy.jsonl").read_text().splitlines()]


def check_cases(
    program: str, engine: str, cases: list[dict[str, Any]], flags: list[str], models: Path
) -> None:
    def continues_rightly(case: dict[str, Any]) -> bool:
        request = ["--model", str(models / case["model"]), "--max-tokens", str(len(case["ids"])), "--json"]
        (reply,) = tercet(program, "generate", *flags, *request, case["prompt"])
        return (reply["ids"], reply["text"]) == (case["ids"], case["text"])

    start = time.monotonic()
    # All at once, since they mostly wait for their turn on the card.
    with ThreadPoolExecutor(len(cases)) as pool:
        right = sum(pool.map(continues_rightly, cases))
    print(f"{engine}: {right} of {len(cases)} lines as expected, in {time.monotonic() - start:.0f} s")
    if right < len(cases):
        sys.exit(f"error: {engine} continued a prompt differently")


def check_floats(program: str, folder: Path, device: str) -> None:
    check_cases(
        program, f"float on {device}", read_cases(folder), ["--clear", "float", "--device", device], folder
    )


def check_stories(program: str, folder: Path, device: str) -> None:
    cases = read_cases(folder)
    with trial_cluster(program, device) as cluster:
        admin = ["--cluster", str(cluster / "admin.toml")]
        subprocess.run([program, "cluster", "status", *admin], check=True)
        for model in sorted({case["model"] for case in cases}):
            share = ["model", "share", folder / model, "--name", model, "--protocol", ",".join(PROTOCOLS)]
            subprocess.run(
                [program, *share, "--tasks", "generate,score", *admin], check=True, capture_output=True
            )
        for protocol in PROTOCOLS:
            check_cases(program, protocol, cases, [*admin, "--protocol", protocol], Path())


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

    write_llama(folder, SHAPES["1b"] if device == "cuda" else SHAPES["1b"]._replace(layers=1))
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
    parser.add_argument("check", choices=["stories", "floats", "llama"])
    parser.add_argument("program", help="the tercet command")
    parser.add_argument("folder", type=Path, help="where stories260K is, or where to write the checkpoint")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    check = {"stories": check_stories, "floats": check_floats, "llama": check_llama}[arguments.check]
    check(arguments.program, arguments.folder, arguments.device)


if __name__ == "__main__":
    main()
