"""Writes a checkpoint with random BF16 weights, in the shape of TinyLlama, Llama 3.2 3B or Llama 3.1 8B."""

import argparse
import json
import math
import random
import shutil
import struct
from pathlib import Path
from typing import NamedTuple

TOKENIZER = Path(__file__).parents[1] / "tests/data/tiny/llama3"
SPREAD = 0.02  # As transformers starts a model.


class Shape(NamedTuple):
    layers: int
    vocabulary: int
    width: int
    hidden: int
    heads: int
    key_heads: int


SHAPES = {
    "1b": Shape(22, 32000, 2048, 5632, 32, 4),
    "3b": Shape(28, 32000, 3072, 8192, 24, 8),  # Llama 3.2 3B, with a vocabulary that lets it fit 80 GB.
    "8b": Shape(32, 128256, 4096, 14336, 32, 8),
}


def list_shapes(model: Shape) -> dict[str, list[int]]:
    width, hidden, narrow = model.width, model.hidden, model.width // model.heads * model.key_heads
    layer = {
        "input_layernorm": [width],
        "self_attn.q_proj": [width, width],
        "self_attn.k_proj": [narrow, width],
        "self_attn.v_proj": [narrow, width],
        "self_attn.o_proj": [width, width],
        "post_attention_layernorm": [width],
        "mlp.gate_proj": [hidden, width],
        "mlp.up_proj": [hidden, width],
        "mlp.down_proj": [width, hidden],
    }
    table = [model.vocabulary, width]
    shapes = {"model.embed_tokens": table, "model.norm": [width], "lm_head": table}
    shapes |= {f"model.layers.{index}.{name}": layer[name] for index in range(model.layers) for name in layer}
    return {name + ".weight": shape for name, shape in shapes.items()}


def bfloat16(value: float) -> bytes:
    return struct.pack("<f", value)[2:]


def write_weights(file: Path, shapes: dict[str, list[int]]) -> None:
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)

    # Drawing every weight would take minutes, so each row is its own window of one long draw.
    generator, windows = random.Random(0), 1 << 20
    draw = b"".join(
        bfloat16(generator.gauss(0, SPREAD))
        for _ in range(windows + max(shape[-1] for shape in shapes.values()))
    )
    with file.open("wb") as output:
        output.write(len(text).to_bytes(8, "little") + text)
        for shape in shapes.values():
            if len(shape) == 1:
                output.write(bfloat16(1) * shape[0])
                continue
            starts = generator.sample(range(windows), shape[0])
            output.write(b"".join(draw[2 * start : 2 * (start + shape[1])] for start in starts))


def write_llama(folder: Path, model: Shape) -> None:
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": model.vocabulary,
        "hidden_size": model.width,
        "intermediate_size": model.hidden,
        "hidden_act": "silu",
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.key_heads,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "tie_word_embeddings": False,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(TOKENIZER / name, folder / name)
    write_weights(folder / "model.safetensors", list_shapes(model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="1b")
    parser.add_argument("--layers", type=int, help="instead of the shape's")
    arguments = parser.parse_args()
    shape = SHAPES[arguments.shape]
    write_llama(arguments.folder, shape._replace(layers=arguments.layers or shape.layers))


if __name__ == "__main__":
    main()
