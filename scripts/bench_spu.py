"""Times BERT-base's encoder layers under SecretFlow SPU's ABY3, for comparison with `tercet bench model`.

SPU is no dependency of Tercet. Run this in an environment of its own, with Python 3.10 or 3.11:

    python3 -m venv DIR && DIR/bin/pip install spu==0.9.5 && DIR/bin/python scripts/bench_spu.py

The three parties are processes on loopback, and the weights and the input are secret. The settings and the
forms of GELU and softmax are those of PUMA (Dong et al. 2023, arXiv 2307.12533), by SPU's makers. Compiling
and sharing are off the clock. There is no embedding, padding mask, pooling or TLS, which favours SPU.
`busy_cores` is the parties' processor time over the time taken: it shows if they had the machine.
"""

import argparse
import json
import math
import multiprocessing
import re
import socket
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import spu
from jax import lax
from scipy.special import erf
from spu import libspu
from spu.utils import frontend

WIDTH, HEADS, HIDDEN = 768, 12, 3072
SHAPES = {"qkv": (WIDTH, 3 * WIDTH), "output": (WIDTH, WIDTH), "up": (WIDTH, HIDDEN), "down": (HIDDEN, WIDTH)}
PARTIES = 3
SECRET = libspu.Visibility.VIS_SECRET
LEAST_COSINE = 0.99

Array = Any  # NumPy's or JAX's, which have the same methods.
Weights = dict[str, Array]


def exact_gelu(x: Array) -> Array:
    return x * (1 + erf(x / math.sqrt(2))) / 2


def exact_softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def fit_gelu(low: float, high: float, degrees: list[int]) -> dict[int, float]:
    x = np.linspace(low, high, 1000)
    factors = np.linalg.lstsq(x[:, None] ** degrees, exact_gelu(x), rcond=None)[0]
    return dict(zip(degrees, factors.tolist(), strict=True))


def puma_gelu(x: Array) -> Array:
    """Zero, two polynomials, then x itself."""
    powers = {1: x, 2: jnp.square(x)}
    powers |= {3: powers[2] * x, 4: jnp.square(powers[2])}
    powers[6] = jnp.square(powers[3])

    def piece(low: float, high: float, degrees: list[int]) -> Array:
        factors = fit_gelu(low, high, [0, *degrees])
        return sum((factors[degree] * powers[degree] for degree in degrees), factors[0])

    far_left, left, right = x < -4, x < -1.95, x > 3
    return (
        (far_left ^ left) * piece(-4, -1.95, [1, 2, 3])
        + ~(left ^ right) * piece(-1.95, 3, [1, 2, 4, 6])
        + right * x
    )


def puma_softmax(x: Array) -> Array:
    x = x - x.max(-1, keepdims=True)
    powers = jnp.exp(x) * (x > -14)
    return powers * (1 / powers.sum(-1, keepdims=True))


def layer(x: Array, weights: Weights, exact: bool = False) -> Array:
    gelu, softmax = (exact_gelu, exact_softmax) if exact else (puma_gelu, puma_softmax)

    def linear(rows: Array, name: str) -> Array:
        return rows @ weights[name] + weights[name + " bias"]

    def norm(rows: Array) -> Array:
        centred = rows - rows.mean(1, keepdims=True)
        variance = (centred * centred).mean(1, keepdims=True)
        return (
            centred * (variance**-0.5 if exact else lax.rsqrt(variance)) * weights["gain"] + weights["shift"]
        )

    # The scale of the scores is taken to be in the query's weights.
    q, k, v = linear(x, "qkv").reshape(-1, 3, HEADS, WIDTH // HEADS).transpose(1, 2, 0, 3)
    context = (softmax(q @ k.transpose(0, 2, 1)) @ v).transpose(1, 0, 2).reshape(-1, WIDTH)
    x = norm(x + linear(context, "output"))
    return norm(x + linear(gelu(linear(x, "up")), "down"))


def draw_layer(generator: np.random.Generator) -> Weights:
    shapes = SHAPES | {name + " bias": shape[1:] for name, shape in SHAPES.items()}
    shapes |= {"gain": (WIDTH,), "shift": (WIDTH,)}
    weights = {name: generator.standard_normal(shape, np.float32) * 0.02 for name, shape in shapes.items()}
    weights["gain"] += 1
    return weights


def settings() -> libspu.RuntimeConfig:
    config = libspu.RuntimeConfig(protocol=libspu.ProtocolKind.ABY3, field=libspu.FieldType.FM64)
    config.fxp_exp_iters = 5
    config.enable_pphlo_profile = True  # Only then does it log its traffic.
    return config


def compile_layer(x: Array, weights: Weights) -> bytes:
    """Its inputs are x and then the weights, in the order of their names."""
    names = ["x", *sorted(weights)]
    options = libspu.CompilerOptions(enable_optimize_denominator_with_broadcast=True)
    executable, _ = frontend.compile(
        frontend.Kind.JAX,
        layer,
        (x, weights),
        {},
        names,
        [SECRET] * len(names),
        lambda _: ["x"],
        copts=options,
    )
    return bytes(executable.code)


def log_to(file: Path) -> None:
    options = libspu.logging.LogOptions()
    options.enable_console_logger, options.system_log_path = False, str(file)
    libspu.logging.setup_logging(options)


def run_party(rank: int, ports: list[int], log: Path, driver: Connection) -> None:
    """Keeps each (name, share) that it is sent. A list is of layers to run, and None is the end."""
    log_to(log)
    description = libspu.link.Desc()
    description.recv_timeout_ms = description.http_timeout_ms = 600_000
    for party, port in enumerate(ports):
        description.add_party(f"party{party}", f"127.0.0.1:{port}")
    link = libspu.link.create_brpc(description, rank)
    runtime = spu.Runtime(link, settings())
    while (message := driver.recv()) is not None:
        if isinstance(message, tuple):
            runtime.set_var(*message)
            continue
        link.barrier()
        start, start_cpu = time.monotonic(), time.process_time()
        for code, inputs in message:
            runtime.run(libspu.Executable("layer", inputs, ["x"], code))
        driver.send((time.monotonic() - start, time.process_time() - start_cpu, runtime.get_var("x")))
    link.stop_link()


def free_ports() -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(PARTIES)]
        return [each.getsockname()[1] for each in sockets]


def time_layers(pipes: list[Connection], arguments: argparse.Namespace) -> dict[str, float]:
    io = spu.Io(PARTIES, settings())

    def share(name: str, value: Array) -> None:
        for pipe, part in zip(pipes, io.make_shares(value, SECRET), strict=True):
            pipe.send((name, part))

    generator = np.random.default_rng(1)
    text = generator.standard_normal((arguments.tokens, WIDTH), np.float32)
    code = compile_layer(text, draw_layer(generator))
    expected, layers = text.astype(np.float64), []
    for index in range(arguments.layers):
        weights = draw_layer(generator)
        expected = layer(expected, weights, exact=True)
        for name, value in weights.items():
            share(f"{index} {name}", value)
        layers.append((code, ["x", *(f"{index} {name}" for name in sorted(weights))]))

    def run(chosen: list[tuple[bytes, list[str]]]) -> tuple[float, float, Array]:
        share("x", text)
        for pipe in pipes:
            pipe.send(chosen)
        seconds, cpu_seconds, parts = zip(*(pipe.recv() for pipe in pipes), strict=True)
        return max(seconds), sum(cpu_seconds), io.reconstruct(list(parts))

    run(layers[:1])  # To warm up.
    seconds, cpu_seconds, results = zip(*(run(layers) for _ in range(arguments.repeat)), strict=True)
    outputs = np.stack(results)
    cosines = (
        (outputs * expected).sum(-1) / np.linalg.norm(outputs, axis=-1) / np.linalg.norm(expected, axis=-1)
    )
    if not cosines.min() >= LEAST_COSINE:
        sys.exit(f"error: SPU's result differs from cleartext (cosine {cosines.min()}), so it is not timed")
    return {
        "seconds": statistics.median(seconds),
        "min_seconds": min(seconds),
        "max_seconds": max(seconds),
        "busy_cores": sum(cpu_seconds) / sum(seconds),
        "cosine": float(cosines.min()),
    }


def traffic(logs: list[Path], layers: int) -> dict[str, int]:
    """SPU counts each party's sends, and not their longest chain."""
    pattern = r"total send bytes (\d+), recv bytes \d+, send actions (\d+)"
    counts = np.array([re.findall(pattern, log.read_text())[-layers:] for log in logs], np.int64).sum(1)
    return {"bytes": int(counts[:, 0].sum()), "most_sends": int(counts[:, 1].max())}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--repeat", type=int, default=1)
    arguments = parser.parse_args()
    if min(vars(arguments).values()) < 1:
        parser.error("--layers, --tokens and --repeat must be at least 1")
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        ports, logs = free_ports(), [Path(folder, f"party{rank}.log") for rank in range(PARTIES)]
        log_to(Path(folder, "driver.log"))
        pipes, parties = [], []
        for rank in range(PARTIES):
            ours, theirs = context.Pipe()
            pipes.append(ours)
            parties.append(
                context.Process(target=run_party, args=(rank, ports, logs[rank], theirs), daemon=True)
            )
            parties[-1].start()
            theirs.close()
        report = time_layers(pipes, arguments)
        for pipe in pipes:
            pipe.send(None)
        for party in parties:
            party.join()
        print(
            json.dumps(report | traffic(logs, arguments.layers) | {"spu": spu.__version__} | vars(arguments))
        )


if __name__ == "__main__":
    main()
