#!/usr/bin/env python3
"""Writes the expected values of the decoders' tests with transformers, in float32.

Usage: scripts/make_decoder_references.py [tiny] [published]

Needs torch, transformers and gguf. With no argument it writes everything. `tiny` writes small random
checkpoints to tests/data/tiny; `published` runs GPT-2 and SmolLM2 and writes to tests/data/reference.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import gguf
import tokenizers
import torch
import transformers
from make_references import REFERENCE, ROOT, TINY, load, rounded, write_json

WIKITEXT = ROOT.parent / "shared/data/wikitext2-test-head.txt"
PUBLISHED = {
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
}
PROMPTS = [
    "The lighthouse keeper opened the door and",
    "To make a good cup of tea, you first",
    "The three largest cities in Europe are",
]
TINY_TEXT = "Once upon a time the cat was in the sun, and it was 21 degrees."
TINY_PROMPTS = ["Once upon a time", "the cat", "Is it good?"]
TINY_WORDS = ["Ġthe", "Ġcat", "Ġwas", "Ġand", "Ġin", "Ġit", "Ġtime", "ing", "ed"]
TINY_CONTEXT = 128

LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_CHAT = (
    "{{ bos_token }}{% for message in messages %}"
    "{{ '<|start_header_id|>' + message['role'] + '<|end_header_id|>\n\n' + message['content'] | trim"
    " + '<|eot_id|>' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}{% endif %}"
)
CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


def greedy(model: Any, tokenizer: Any, prompt: str, count: int) -> dict[str, Any]:
    """Does not end at a stop token. A margin is the best logit less the second best."""
    prompt_ids = tokenizer(prompt).input_ids
    ids: list[int] = []
    margins = []
    step, cache = prompt_ids, None
    for _ in range(count):
        output = model(torch.tensor([step]), past_key_values=cache, use_cache=True)
        best = output.logits[0, -1].topk(2)
        step, cache = [int(best.indices[0])], output.past_key_values
        ids += step
        margins.append(rounded(best.values[0] - best.values[1]))
    text = tokenizer.decode(ids, clean_up_tokenization_spaces=False)
    return {"prompt": prompt, "prompt_ids": prompt_ids, "ids": ids, "text": text, "margins": margins}


def perplexity(model: Any, ids: list[int], context: int, windows: int) -> dict[str, Any]:
    """Within a window, every token but the first is predicted."""
    rows = torch.tensor(ids[: context * windows]).view(windows, 1, context)
    losses = torch.stack([model(row, labels=row).loss for row in rows]).double()
    return {"context": context, "windows": windows, "tokens": windows * (context - 1)} | {
        "perplexity": rounded(losses.mean().exp()),
        "each_window": rounded(losses.exp()),
    }


def published() -> None:
    for file, name in PUBLISHED.items():
        tokenizer, model = load(transformers.AutoModelForCausalLM, name)
        ids = tokenizer(WIKITEXT.read_bytes().decode()).input_ids
        write_json(
            REFERENCE / f"generation-{file}.json",
            name,
            "greedy",
            [greedy(model, tokenizer, prompt, 32) for prompt in PROMPTS],
            text_tokens=len(ids),
            perplexity=[perplexity(model, ids, context, 2) for context in (1024, 64)],
        )


def byte_pairs(specials: list[str]) -> tuple[dict[str, int], list[tuple[str, str]]]:
    tokens = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    merges = []
    for word in TINY_WORDS:
        for end in range(2, len(word) + 1):
            if word[:end] not in tokens:
                tokens.append(word[:end])
                merges.append((word[: end - 1], word[end - 1]))
    return {token: index for index, token in enumerate(tokens + specials)}, merges


def llama3_tokenizer() -> Any:
    start = "<|begin_of_text|>"
    specials = [start, "<|end_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
    vocabulary, merges = byte_pairs(specials)
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges, ignore_merges=True))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(
        [
            tokenizers.pre_tokenizers.Split(tokenizers.Regex(LLAMA3_SPLIT), "isolated"),
            tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single=f"{start} $A", pair=f"{start} $A {start}:1 $B:1", special_tokens=[(start, vocabulary[start])]
    )
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_special_tokens(specials)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token=start, eos_token="<|eot_id|>", chat_template=LLAMA3_CHAT
    )


def randomize(model: Any, seed: int) -> None:
    """Uneven attention and logits, and no gain of 1 or bias of 0 to hide a mistake. F16 holds each value."""
    torch.manual_seed(seed)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0, 0.15)
        elif parameter.dim() == 1:
            parameter.uniform_(0.6, 1.4)
        elif any(part in name for part in ("wte", "wpe", "embed_tokens", "lm_head")):
            parameter.normal_(0.02, 0.35)
        else:
            inputs = parameter.shape[0 if model.config.model_type == "gpt2" else 1]
            parameter.normal_(0, 1.4 / inputs**0.5)
        parameter.copy_(parameter.half())


def gguf_tensors(model: Any) -> dict[str, torch.Tensor]:
    config = model.config
    architecture = {name: key for key, name in gguf.MODEL_ARCH_NAMES.items()}[config.model_type]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    tensors = {}
    for name, tensor in model.named_parameters():
        if config.model_type == "gpt2" and ".c_" in name and tensor.dim() == 2:
            tensor = tensor.T
        if config.model_type == "llama" and ("q_proj" in name or "k_proj" in name):
            halves = tensor.view(-1, 2, config.head_dim // 2, config.hidden_size)
            tensor = halves.transpose(1, 2).reshape(tensor.shape)
        tensors[names.get_name(name, (".weight", ".bias"))] = tensor.half() if tensor.dim() == 2 else tensor
    if config.model_type == "llama":
        exponents = torch.arange(0, config.head_dim, 2) / config.head_dim
        unscaled = config.rope_parameters["rope_theta"] ** -exponents
        tensors["rope_freqs.weight"] = unscaled / model.model.rotary_emb.inv_freq
    return tensors


def write_gguf(path: Path, model: Any, tokenizer: Any, splitter: str) -> None:
    config = model.config
    writer = gguf.GGUFWriter(path, config.model_type)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    if config.model_type == "gpt2":
        writer.add_feed_forward_length(config.n_inner)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
    else:
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if config.model_type in ("llama", "qwen3"):
        writer.add_key_length(config.head_dim)
        writer.add_value_length(config.head_dim)
        writer.add_rope_dimension_count(config.head_dim)

    ids = range(len(tokenizer))
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(ids))
    writer.add_token_types([kinds[index in tokenizer.added_tokens_decoder] for index in ids])
    writer.add_token_merges([" ".join(pair) for pair in byte_pairs([])[1]])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    if tokenizer.bos_token_id is not None:
        writer.add_bos_token_id(tokenizer.bos_token_id)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)
    for name, tensor in gguf_tensors(model).items():
        writer.add_tensor(name, tensor.detach().contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_tiny(name: str, seed: int, config: Any, tokenizer: Any, splitter: str) -> None:
    folder = TINY / name
    shutil.rmtree(folder, ignore_errors=True)
    config.vocab_size = len(tokenizer)
    config.bos_token_id, config.eos_token_id = tokenizer.bos_token_id, tokenizer.eos_token_id
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    randomize(model, seed)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)

    tokenizer, model = load(transformers.AutoModelForCausalLM, folder)
    write_gguf(TINY / f"{name}.gguf", model, tokenizer, splitter)
    ids = tokenizer(TINY_TEXT).input_ids
    logits = model(torch.tensor([ids])).logits[0].double().round(decimals=4).tolist()
    replies = [greedy(model, tokenizer, prompt, 16) for prompt in TINY_PROMPTS]
    write_json(folder / "expected.json", name, "logits", logits, text=TINY_TEXT, ids=ids, greedy=replies)


def tiny() -> None:
    shape: dict[str, Any] = {"num_hidden_layers": 2, "hidden_size": 32, "num_attention_heads": 4}
    shape |= {"max_position_embeddings": TINY_CONTEXT}
    vocabulary, merges = byte_pairs(["<|endoftext|>"])
    tokenizer = transformers.GPT2Tokenizer(vocab=vocabulary, merges=merges)
    write_tiny("gpt2", 1, transformers.GPT2Config(**shape, n_inner=56), tokenizer, "gpt-2")

    # The heads are wider than the model, and their frequencies fall in all three of Llama 3's bands.
    shape |= {"num_key_value_heads": 2, "intermediate_size": 56}
    rope = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
    scaled = rope | {"high_freq_factor": 4.0, "original_max_position_embeddings": 32}
    config = transformers.LlamaConfig(**shape, head_dim=12, rms_norm_eps=1e-5, rope_parameters=scaled)
    write_tiny("llama3", 2, config, llama3_tokenizer(), "llama-bpe")

    vocabulary, merges = byte_pairs(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer = transformers.Qwen2Tokenizer(
        vocab=vocabulary,
        merges=merges,
        eos_token="<|im_end|>",
        extra_special_tokens=["<|im_start|>"],
        chat_template=CHATML,
    )
    rope = {"rope_type": "default", "rope_theta": 1000.0}
    config = transformers.Qwen2Config(**shape, tie_word_embeddings=True, rope_parameters=rope)
    write_tiny("qwen2", 3, config, tokenizer, "qwen2")
    config = transformers.Qwen3Config(**shape, head_dim=12, tie_word_embeddings=True, rope_parameters=rope)
    write_tiny("qwen3", 4, config, tokenizer, "qwen2")


def main() -> None:
    parts = {"tiny": tiny, "published": published}
    names = sys.argv[1:] or list(parts)
    if unknown := [name for name in names if name not in parts]:
        sys.exit(f"error: no part named {unknown[0]} (known: {', '.join(parts)})")
    with torch.no_grad():
        for name in names:
            parts[name]()


if __name__ == "__main__":
    main()
