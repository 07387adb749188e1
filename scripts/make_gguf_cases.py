#!/usr/bin/env python3
"""Writes the GGUF files of tests/data/reference. It needs the `gguf` package and `llama-gguf-split`.

types.gguf has a setting of every type, and a tensor of random blocks for every tensor type that Tercet reads.
The setting `sha256.NAME` is the digest of the floats that the package decodes from tensor NAME. The folder
`split` has a tiny model, as llama.cpp splits it.
"""

import hashlib
import subprocess
from pathlib import Path

import gguf
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
TYPES = ["F32", "F16", "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"]
TYPES += ["Q2_K", "Q3_K", "IQ4_NL", "IQ4_XS", "TQ1_0", "TQ2_0"]


def write_types() -> None:
    writer = gguf.GGUFWriter(ROOT / "tests/data/reference/types.gguf", "none")
    writer.add_custom_alignment(64)
    for bits in (8, 16, 32, 64):
        getattr(writer, f"add_uint{bits}")(f"uint{bits}", 2 ** min(bits, 63) - 1)
        getattr(writer, f"add_int{bits}")(f"int{bits}", -bits)
    writer.add_float32("float32", 0.5)
    writer.add_float64("float64", 0.1)
    writer.add_bool("bool", True)
    for name, values in {"integers": [1, -2], "floats": [0.25], "texts": ["", "\u00e9"]}.items():
        writer.add_array(name, values)

    generator = np.random.default_rng(1)
    for name in TYPES:
        kind = gguf.GGMLQuantizationType[name]
        block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        blocks: list[bytes] = []
        while len(blocks) < 2 * max(3, 128 // block_values):
            block = generator.integers(0, 256, block_bytes, dtype=np.uint8)
            with np.errstate(all="ignore"):
                if np.isfinite(gguf.dequantize(block, kind)).all():
                    blocks.append(block.tobytes())
        stored = np.frombuffer(b"".join(blocks), np.uint8).reshape(2, -1)
        writer.add_tensor(name, stored, raw_dtype=kind)
        floats = gguf.dequantize(stored, kind).astype("<f4")
        writer.add_string(f"sha256.{name}", hashlib.sha256(floats.tobytes()).hexdigest())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_parts() -> None:
    folder = ROOT / "tests/data/reference/split"
    folder.mkdir(exist_ok=True)
    whole = ROOT / "tests/data/tiny/qwen2.gguf"
    subprocess.run(["llama-gguf-split", "--split-max-tensors", "10", whole, folder / "qwen2"], check=True)


if __name__ == "__main__":
    write_types()
    write_parts()
