"""Writes a checkpoint of TinyLlama's shape with random BF16 weights: 1.1 billion of them in 22 layers."""

import argparse
import json
import math
import random
import shutil
import struct
from pathlib import Path

TOKENIZER = Path(__file__).parents[1] / "tests/data/tiny/llama3"
VOCABULARY, WIDTH, HIDDEN, HEADS, KEY_HEADS = 32000, 2048, 5632, 32, 4
SPREAD = 0.02  # As transformers starts a model.


def list_shapes(layers: int) -> dict[str, list[int]]:
    narrow = WIDTH // HEADS * KEY_HEADS
    layer = {
        "input_layernorm": [WIDTH],
        "self_attn.q_proj": [WIDTH, WIDTH],
        "self_attn.k_proj": [narrow, WIDTH],
        "self_attn.v_proj": [narrow, WIDTH],
        "self_attn.o_proj": [WIDTH, WIDTH],
        "post_attention_layernorm": [WIDTH],
        "mlp.gate_proj": [HIDDEN, WIDTH],
        "mlp.up_proj": [HIDDEN, WIDTH],
        "mlp.down_proj": [WIDTH, HIDDEN],
    }
    shapes = {
        "model.embed_tokens": [VOCABULARY, WIDTH],
        "model.norm": [WIDTH],
        "lm_head": [VOCABULARY, WIDTH],
    }
    shapes |= {f"model.layers.{index}.{name}": layer[name] for index in range(layers) for name in layer}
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
    draw = b"".join(bfloat16(generator.gauss(0, SPREAD)) for _ in range(windows + HIDDEN))
    with file.open("wb") as output:
        output.write(len(text).to_bytes(8, "little") + text)
        for shape in shapes.values():
            if len(shape) == 1:
                output.write(bfloat16(1) * shape[0])
                continue
            starts = generator.sample(range(windows), shape[0])
            output.write(b"".join(draw[2 * start : 2 * (start + shape[1])] for start in starts))


def write_llama(folder: Path, layers: int) -> None:
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "hidden_act": "silu",
        "num_hidden_layers": layers,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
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
    write_weights(folder / "model.safetensors", list_shapes(layers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--layers", type=int, default=22)
    arguments = parser.parse_args()
    write_llama(arguments.folder, arguments.layers)


if __name__ == "__main__":
    main()
