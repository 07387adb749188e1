"""Times libtercet_kernels against PyTorch and against a copy, on one GPU. Prints a JSON object a case.

The contestants of a case take turns in a random order, since the card's clock drifts. A time is the median
over the turns, and so is a ratio. With --device cpu it rehearses: the sizes are tiny, and the library must
get as far as looking for a GPU.
"""

import argparse
import ctypes
import functools
import json
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

Work = Callable[[], object]
Times = dict[str, list[float]]
DTYPES = {torch.float16: 1, torch.bfloat16: 2}
NO_GPU = 2


class Bench:
    def __init__(self, library: str, device: str) -> None:
        self.library = ctypes.CDLL(library)
        self.library.tercet_kernels_last_error.restype = ctypes.c_char_p
        self.device = device
        self.on_gpu = device == "cuda"

    def scaled(self, size: int) -> int:
        return size if self.on_gpu else max(1, size // 512)

    def draw(self, *shape: int, dtype: Any = torch.float32) -> Any:
        return torch.randn(shape, device=self.device, dtype=dtype)

    def call(self, name: str, *arguments: Any) -> Work:
        def to_c(argument: Any) -> Any:
            if isinstance(argument, torch.Tensor):
                return ctypes.c_void_p(argument.data_ptr())
            return ctypes.c_float(argument) if isinstance(argument, float) else argument

        function = functools.partial(getattr(self.library, name), *map(to_c, arguments))

        def work() -> object:
            if function() != (0 if self.on_gpu else NO_GPU):
                sys.exit(f"error: {self.library.tercet_kernels_last_error().decode()}")
            return arguments  # They must outlive the pointers to them.

        return work

    def milliseconds(self, contestants: dict[str, Work], turns: int = 15, calls: int = 5) -> Times:
        def timed(work: Work) -> float:
            work()  # So the clock starts with the card already busy.
            if not self.on_gpu:
                return 1
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            for _ in range(calls):
                work()
            end.record()
            end.synchronize()
            return float(start.elapsed_time(end)) / calls

        times: Times = {name: [] for name in contestants}
        order = list(contestants)
        for _ in range(turns if self.on_gpu else 1):
            random.shuffle(order)
            for name in order:
                times[name].append(timed(contestants[name]))
        return times


def ratio(above: list[float], below: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(above, below, strict=True))


def report(**fields: object) -> None:
    print(json.dumps({k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in fields.items()}))


def attention(bench: Bench, tokens: int, width: int, key_heads: int, dtype: Any, causal: bool) -> None:
    batch, heads, tokens = 16384 // tokens, 32, bench.scaled(tokens)
    q, k, v = (bench.draw(batch, tokens, each, width, dtype=dtype) for each in (heads, key_heads, key_heads))
    out = torch.empty_like(q)
    arguments = (q, k, v, out, batch, tokens, tokens, heads, key_heads, width, DTYPES[dtype], int(causal))
    noise = (1.0, 0.1, ctypes.c_uint64(1))
    plain = bench.call("cuda_attention_tiled", *arguments)
    separate = bench.call("cuda_simulate_noise", out, out.numel() // width, width, DTYPES[dtype], *noise)
    theirs = functools.partial(
        torch.nn.functional.scaled_dot_product_attention,
        *(each.transpose(1, 2).contiguous() for each in (q, k, v)),
        is_causal=causal,
        enable_gqa=key_heads < heads,
    )

    def with_backend(backend: Any) -> object:
        with sdpa_kernel(backend):
            return theirs()

    plain()
    error = float((out.float() - theirs().transpose(1, 2).float()).abs().max())
    if bench.on_gpu and not error < 8 * torch.finfo(dtype).eps:
        sys.exit(f"error: attention differs from PyTorch's by {error}")
    contestants: dict[str, Work] = {"tercet": plain, "default": theirs}
    contestants["flash"] = functools.partial(with_backend, SDPBackend.FLASH_ATTENTION)
    if bench.on_gpu:
        contestants["cudnn"] = functools.partial(with_backend, SDPBackend.CUDNN_ATTENTION)
    times = bench.milliseconds(contestants, turns=7, calls=3)
    fused = bench.call("cuda_attention_tiled_simulate_noise", *arguments, *noise)
    noised = bench.milliseconds(
        {"plain": plain, "epilogue": fused, "pass": lambda: (plain(), separate())},
        turns=101 if tokens <= 2048 else 21,
        calls=3,
    )
    operations = 4 * batch * heads * tokens**2 * width / (2 if causal else 1)
    report(
        kernel="attention",
        tokens=tokens,
        width=width,
        key_heads=key_heads,
        dtype=str(dtype).removeprefix("torch."),
        causal=causal,
        **{f"{name}_tflops": operations / statistics.median(each) / 1e9 for name, each in times.items()},
        of_fastest=min(ratio(each, times["tercet"]) for name, each in times.items() if name != "tercet"),
        **{f"{name}_adds": ratio(noised[name], noised["plain"]) - 1 for name in ("epilogue", "pass")},
    )


def against_copy(bench: Bench, kernel: str, shape: str, work: Work, moved: int) -> None:
    """`moved` is the floats that must be read or written."""
    source, target = (torch.ones(bench.scaled(2**28), device=bench.device) for _ in range(2))
    times = bench.milliseconds({"tercet": work, "copy": lambda: target.copy_(source)})
    rate = 4e-6 * moved / statistics.median(times["tercet"])
    copy_rate = 8e-6 * source.numel() / statistics.median(times["copy"])
    report(
        kernel=kernel, shape=shape, gb_per_second=rate, copy_gb_per_second=copy_rate, of_copy=rate / copy_rate
    )


def rmsnorm(bench: Bench, rows: int, width: int) -> None:
    x = bench.draw(bench.scaled(rows), width)
    work = bench.call("cuda_rmsnorm", x, bench.draw(width), torch.empty_like(x), 1, len(x), width, 1e-5)
    against_copy(bench, "rmsnorm", f"{rows} x {width}", work, 2 * x.numel())


def rope(bench: Bench, name: str, width: int) -> None:
    tokens = bench.scaled(8192)
    q, k = bench.draw(4, tokens, 32, width), bench.draw(4, tokens, 8, width)
    work = bench.call(f"cuda_{name}", q, k, 4, tokens, 32, 8, width, 10000.0)
    against_copy(bench, name, f"4 x {tokens} x 32/8 x {width}", work, 2 * (q.numel() + k.numel()))


def paged_decode(bench: Bench, batch: int, tokens: int, key_heads: int, width: int) -> None:
    heads, page_size, pages_each = 32, 16, bench.scaled(tokens // 16)
    pages = batch * pages_each
    q = bench.draw(batch, heads, width)
    k, v = (bench.draw(pages, page_size, key_heads, width) for _ in range(2))
    table = torch.randperm(pages, dtype=torch.int32, device=bench.device)
    lengths = torch.full((batch,), pages_each * page_size, dtype=torch.int32, device=bench.device)
    sizes = (batch, pages, page_size, pages_each, heads, key_heads, width)
    work = bench.call("cuda_attention_decode_paged", q, k, v, table, lengths, torch.empty_like(q), *sizes)
    against_copy(bench, "paged_decode", f"{batch} x {tokens} x 32/{key_heads} x {width}", work, 2 * k.numel())


def pytorch_bert(bench: Bench) -> None:
    """What `tercet bench model --baseline` times for BERT-base, in transformers."""
    from transformers import BertConfig, BertModel

    with torch.device(bench.device):
        model = BertModel(
            BertConfig(num_hidden_layers=12 if bench.on_gpu else 1), add_pooling_layer=False
        ).eval()
    ids = torch.randint(30000, (1, 128))
    times = []
    for _ in range(51 if bench.on_gpu else 1):
        start = time.perf_counter()
        model(ids.to(bench.device)).last_hidden_state.mean(1).cpu()
        times.append(time.perf_counter() - start)
    report(kernel="pytorch_bert_base", milliseconds=1000 * statistics.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="libtercet_kernels.so")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--bert", action="store_true", help="also time BERT-base in transformers")
    arguments = parser.parse_args()
    bench = Bench(arguments.library, arguments.device)
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    for tokens in (2048, 8192, 16384):
        attention(bench, tokens, 128, 8, torch.bfloat16, causal=True)
        attention(bench, tokens, 128, 32, torch.float16, causal=False)
        attention(bench, tokens, 64, 32, torch.float16, causal=True)
    for rows, width in ((32768, 4096), (131072, 768)):
        rmsnorm(bench, rows, width)
    for name, width in (("rope", 128), ("rope_neox", 128), ("rope_neox", 64)):
        rope(bench, name, width)
    for case in ((64, 4096, 8, 128), (16, 4096, 32, 128), (64, 4096, 8, 64), (64, 4096, 4, 128)):
        paged_decode(bench, *case)
    paged_decode(bench, 4, 32768, 4, 128)
    if arguments.bert:
        pytorch_bert(bench)


if __name__ == "__main__":
    main()
