"""Tiny checkpoints with one setting changed.

scripts/check_settings.py compares Tercet with transformers and sentence-transformers on each, and writes
what they give to EXPECTED. test_settings.py compares it with that.
"""

import json
import math
import shutil
import subprocess
from dataclasses import dataclass, field

from support import BUILD, ROOT, TINY, rewrite_tensors, write_reranker

EXPECTED = ROOT / "tests/data/reference/settings.json"
GONE = "(removed)"
CONFIG, TOKENIZER, GENERATION = "config.json", "tokenizer_config.json", "generation_config.json"
SENTENCE, FIRST, POOLING = (
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
)
LONG = "The film was good. " * 9 + "But the end was bad, and the plot was dull. " * 4
TEXTS = ["The Film was GOOD, café 好.", LONG]
QUERY = "Was it good?"
NEW_TOKENS = 12


def modules(*paths):
    return [
        {"idx": place, "name": str(place), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for place, (path, kind) in enumerate(paths)
    ]


TRANSFORMER, POOL, NORMALIZE = ("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")
TAGS = {"0": "O", "1": "B-PER", "2": "I-PER"}

# Name: the tiny model, the command, and what is changed in its files.
BASES = {
    "bert": ("bert-classifier", "classify", {}),
    "distilbert": ("distilbert-classifier", "classify", {}),
    "roberta": ("roberta-classifier", "classify", {}),
    "reranker": ("bert-classifier", "rerank", {}),
    "cross-encoder": (
        "bert-classifier",
        "rerank",
        {
            "modules.json": modules(TRANSFORMER),
            SENTENCE: {"model_type": "CrossEncoder"},
            FIRST: {
                "transformer_task": "sequence-classification",
                "modality_config": {"text": {"method": "forward", "method_output_name": "logits"}},
                "module_output_name": "scores",
            },
        },
    ),
    "sentence": (
        "bert-classifier",
        "embed",
        {
            CONFIG: {"architectures": ["BertModel"]},
            "modules.json": modules(TRANSFORMER, POOL, NORMALIZE),
            POOLING: {"word_embedding_dimension": 32, "pooling_mode_mean_tokens": True},
        },
    ),
    "bert-tagger": ("bert-tagger", "tag", {}),
    "roberta-tagger": (
        "roberta-classifier",
        "tag",
        {CONFIG: {"architectures": ["RobertaForTokenClassification"], "id2label": TAGS, "label2id": GONE}},
    ),
    "gpt2": ("gpt2", "generate", {}),
    "llama": ("llama3", "generate", {}),
    "qwen2": ("qwen2", "generate", {}),
}


@dataclass
class Case:
    base: str
    name: str
    files: dict = field(default_factory=dict)  # Merged into each file's JSON. GONE removes a key or a file.
    refusal: str = ""  # What the message must name, if Tercet is to refuse it.
    prompt_name: str = ""
    texts: list = field(default_factory=lambda: TEXTS)

    @property
    def id(self):
        return f"{self.base}: {self.name}"

    @property
    def command(self):
        return BASES[self.base][1]

    def inputs(self):
        return [text[:40] for text in self.texts] if self.command == "generate" else self.texts

    def write(self, folder):
        tiny, command, files = BASES[self.base]
        shutil.copytree(TINY / tiny, folder)
        if command == "rerank":
            write_reranker(folder)
        if self.base == "roberta-tagger":
            rewrite_tensors(folder, lambda name, rows: (name.replace(".out_proj", ""), rows))
        for name, change in [*files.items(), *self.files.items()]:
            path = folder / name
            path.parent.mkdir(exist_ok=True)
            if change == GONE:
                path.unlink()
            else:
                path.write_text(
                    json.dumps(merged(json.loads(path.read_text()) if path.exists() else {}, change))
                )
        inner = (
            json.loads((folder / "modules.json").read_text())[0]["path"] if "modules.json" in files else ""
        )
        if inner:
            (folder / inner).mkdir(exist_ok=True)
            for name in (CONFIG, TOKENIZER, "tokenizer.json", "model.safetensors"):
                (folder / name).rename(folder / inner / name)
        return folder

    def run(self, folder, *where):
        """Tercet's values, or the message with which it refuses."""
        flags = {
            "classify": ["--truncate"],
            "rerank": ["--truncate", "--query", QUERY],
            "generate": ["--max-tokens", str(NEW_TOKENS)],
        }.get(self.command, ["--truncate"])
        if self.prompt_name:
            flags += ["--prompt-name", self.prompt_name]
        records = [{"text": text} for text in self.inputs()]
        if self.command == "classify":
            flags += ["--pair-column", "pair"]
            records = [record | {"pair": QUERY} for record in records]
        done = subprocess.run(
            [BUILD / "bin/tercet", self.command, *(where or ["--clear", "float"]), "--model", folder, *flags]
            + ["--input", "-", "--format", "jsonl", "--json"],
            input="".join(json.dumps(record) + "\n" for record in records),
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode in (0, 2), done.stderr
        if done.returncode == 2:
            return done.stderr.replace(str(folder), "")
        return [VALUES[self.command](json.loads(line)) for line in done.stdout.splitlines()]


VALUES = {
    "classify": lambda row: [row["label"], row["score"], *row["logits"]],
    "rerank": lambda row: row["score"],
    "embed": lambda row: row["embedding"],
    "tag": lambda row: [
        [each["label"], each["start"], each["end"], each["score"]] for each in row["entities"]
    ],
    "generate": lambda row: [row["prompt_tokens"], *row["ids"]],
}


def merged(old, change):
    if not isinstance(change, dict):
        return change
    old = old if isinstance(old, dict) else {}
    return {key: merged(old.get(key), value) for key, value in (old | change).items() if value != GONE}


def agree(found, expected, tolerance=2e-4):
    if isinstance(expected, list):
        return (
            isinstance(found, list)
            and len(found) == len(expected)
            and all(agree(*pair, tolerance) for pair in zip(found, expected, strict=True))
        )
    return (
        math.isclose(found, expected, abs_tol=tolerance) if isinstance(expected, float) else found == expected
    )


def one(base, file, key, value, refused=False, **more):
    """A case that changes one key of one file."""
    return Case(
        base, f"{file} {key} = {json.dumps(value)}", {file: {key: value}}, key if refused else "", **more
    )


def refused(base, file, key, value):
    return one(base, file, key, value, refused=True)


PROMPTS = {"prompts": {"query": "was the film good: ", "document": "", "short": "a "}}
EXCLUDED = {SENTENCE: PROMPTS | {"default_prompt_name": "query"}, POOLING: {"include_prompt": False}}
CUT_START = {"truncation": {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}}
STOPS = {"eos_token_id": list(range(0, 270, 3))}
NO_CLASS = {TOKENIZER: {"tokenizer_class": GONE}}
NAMES = ["Siobhan met O'Neill in Paris-Nord, and Anna too.", "Ann\nBo  went<unk>home. Zoë 好好 left."]

CASES = [
    *(Case(base, "as saved") for base in BASES),
    # The tokenizer's settings.
    one("bert", TOKENIZER, "model_max_length", 20),
    one("bert", TOKENIZER, "model_max_length", 10**30, texts=TEXTS[:1]),
    Case("bert", "max_len", {TOKENIZER: {"model_max_length": GONE, "max_len": 20}}),
    *(
        one(base, TOKENIZER, "truncation_side", "left")
        for base in ("bert", "distilbert", "roberta", "sentence")
    ),
    Case("bert", "tokenizer.json cuts the start", {"tokenizer.json": CUT_START}),
    Case(
        "bert", "truncation_side wins", {"tokenizer.json": CUT_START, TOKENIZER: {"truncation_side": "right"}}
    ),
    one("reranker", TOKENIZER, "model_input_names", ["input_ids", "attention_mask"]),
    one("bert", TOKENIZER, "tokenizer_class", "DistilBertTokenizer"),
    one("bert", TOKENIZER, "tokenizer_class", "TokenizersBackend"),
    one("bert", TOKENIZER, "tokenizer_class", "PreTrainedTokenizerFast"),
    Case(
        "reranker",
        "generic class",
        {TOKENIZER: {"tokenizer_class": "PreTrainedTokenizerFast"}},
        "model_input_names",
    ),
    Case("bert", "class in config.json", NO_CLASS | {CONFIG: {"tokenizer_class": "DistilBertTokenizer"}}),
    *(
        Case(base, "unknown class", NO_CLASS | {CONFIG: {"tokenizer_class": name}}, name)
        for base, name in (("distilbert", "BertJapaneseTokenizer"), ("roberta", "PhobertTokenizer"))
    ),
    one("bert", TOKENIZER, "do_lower_case", False),
    one("bert", TOKENIZER, "strip_accents", False),
    one("bert", TOKENIZER, "tokenize_chinese_chars", False),
    one("bert", TOKENIZER, "do_basic_tokenize", False),
    one("bert", TOKENIZER, "never_split", ["café"]),
    one("bert", TOKENIZER, "marker_token", "a"),
    one("bert-tagger", TOKENIZER, "do_lower_case", GONE),
    one("roberta", TOKENIZER, "add_prefix_space", True),
    Case(
        "gpt2",
        "the class adds no space",
        {
            TOKENIZER: {"add_prefix_space": GONE},
            "tokenizer.json": {"pre_tokenizer": {"add_prefix_space": True}},
        },
    ),
    one("gpt2", TOKENIZER, "add_bos_token", True),
    refused("qwen2", TOKENIZER, "add_prefix_space", True),
    Case(
        "llama",
        "two versions disagree",
        {TOKENIZER: {"tokenizer_class": "LlamaTokenizerFast", "add_bos_token": False}},
        "add_bos_token",
    ),
    refused("bert", TOKENIZER, "split_special_tokens", True),
    refused("bert", TOKENIZER, "auto_map", {"AutoTokenizer": ["own.Tokenizer", None]}),
    refused("llama", TOKENIZER, "fix_mistral_regex", True),
    Case("roberta", "padding token in a text", refusal="<pad>", texts=["The <pad> film"]),
    Case("bert", "padding token in a text", texts=["The [PAD] film"]),
    # config.json.
    *(refused(base, CONFIG, "is_causal", False) for base in ("gpt2", "llama", "qwen2")),
    refused("bert", CONFIG, "is_causal", True),
    one("llama", CONFIG, "is_causal", True),
    one("distilbert", CONFIG, "num_attention_heads", 4),
    one("gpt2", CONFIG, "num_attention_heads", 2),
    one("gpt2", CONFIG, "num_hidden_layers", 1),
    refused("llama", CONFIG, "sliding_window", 4),
    refused("llama", CONFIG, "attention_chunk_size", 4),
    one("qwen2", CONFIG, "sliding_window", 4),
    refused("bert", CONFIG, "transformers_weights", "other.safetensors"),
    refused("bert", CONFIG, "quantization_config", {"quant_method": "fp8"}),
    refused("bert", CONFIG, "pruned_heads", {"0": [1]}),
    one("bert", CONFIG, "pruned_heads", {}),
    one("bert", CONFIG, "problem_type", "multi_label_classification"),
    one("bert", CONFIG, "problem_type", "regression"),
    one("bert", CONFIG, "function_to_apply", "sigmoid"),
    *(
        Case(base, "adapter", {"adapter_config.json": {"peft_type": "LORA"}}, "adapter")
        for base in ("bert", "llama", "sentence")
    ),
    # generation_config.json.
    Case("gpt2", "stop tokens", {GENERATION: STOPS}),
    Case("gpt2", "generation_config.json wins", {CONFIG: STOPS}),
    Case("gpt2", "only config.json", {GENERATION: GONE, CONFIG: STOPS}),
    *(
        refused("gpt2", GENERATION, key, value)
        for key, value in {
            "repetition_penalty": 1.5,
            "no_repeat_ngram_size": 2,
            "num_beams": 3,
            "suppress_tokens": [1],
            "min_new_tokens": 5,
            "stop_strings": ["a"],
        }.items()
    ),
    refused("gpt2", CONFIG, "repetition_penalty", 1.5),
    one("gpt2", GENERATION, "min_length", 1),
    # sentence-transformers' files.
    one("sentence", TOKENIZER, "model_max_length", 20),
    Case(
        "sentence", "its own limit wins", {TOKENIZER: {"model_max_length": 20}, FIRST: {"max_seq_length": 30}}
    ),
    *(
        one("sentence", f"sentence_{name}_config.json", "max_seq_length", 20)
        for name in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
    ),
    one("sentence", FIRST, "tokenizer_args", {"model_max_length": 20}),
    refused("sentence", FIRST, "config_args", {"hidden_act": "relu"}),
    refused("sentence", FIRST, "processing_kwargs", {"text": {"max_length": 9}}),
    refused("sentence", FIRST, "query_length", 9),
    refused("sentence", FIRST, "transformer_task", "fill-mask"),
    refused(
        "sentence",
        FIRST,
        "modality_config",
        {"text": {"method": "forward", "method_output_name": "pooler_output"}},
    ),
    Case("sentence", "prompts, none asked for", {SENTENCE: PROMPTS}),
    Case("sentence", "default prompt", {SENTENCE: PROMPTS | {"default_prompt_name": "query"}}),
    Case("sentence", "named prompt", {SENTENCE: PROMPTS}, prompt_name="short"),
    Case("sentence", "unknown prompt", {SENTENCE: PROMPTS}, "document, query, short", prompt_name="other"),
    Case(
        "sentence",
        "a prompt that signals a word",
        {
            SENTENCE: {"prompts": {"query": "." * 45}, "default_prompt_name": "query"},
            TOKENIZER: {"added_tokens_decoder": {"4": {"content": "." * 45 + "the"}}},
        },
        "first word",
    ),
    Case("sentence", "prompt left out", EXCLUDED),
    Case("sentence", "named prompt left out", EXCLUDED, prompt_name="short"),
    Case("sentence", "empty prompt left out", EXCLUDED, prompt_name="document"),
    Case(
        "sentence",
        "prompt left out of the first token",
        EXCLUDED | {POOLING: {"include_prompt": False, "pooling_mode": "cls"}},
        "include_prompt",
    ),
    *(one("sentence", SENTENCE, "truncate_dim", width) for width in (1, 12, 32, 99)),
    Case(
        "sentence",
        "cut, not normalised",
        {SENTENCE: {"truncate_dim": 12}, "modules.json": modules(TRANSFORMER, POOL)},
    ),
    refused("sentence", SENTENCE, "model_type", "SparseEncoder"),
    one("sentence", POOLING, "pooling_mode", "cls"),
    one("sentence", POOLING, "pooling_mode", ["cls"]),
    Case("sentence", "two poolings", {POOLING: {"pooling_mode": ["cls", "max"]}}, "cls and max"),
    refused("sentence", "2_Normalize/config.json", "module_input_name", "token_embeddings"),
    Case("sentence", "another order", {"modules.json": modules(TRANSFORMER, NORMALIZE, POOL)}, "Normalize"),
    Case(
        "sentence",
        "its own code",
        {"modules.json": [{"path": "", "type": "own.Transformer"}]},
        "own.Transformer",
    ),
    Case(
        "sentence",
        "in a folder of its own",
        {
            "modules.json": modules(("0_Transformer", "Transformer"), POOL),
            f"0_Transformer/{FIRST}": {"max_seq_length": 20},
        },
    ),
    one("cross-encoder", SENTENCE, "activation_fn", "torch.nn.modules.linear.Identity"),
    refused("cross-encoder", SENTENCE, "activation_fn", "torch.nn.modules.activation.Tanh"),
    Case("cross-encoder", "default prompt", {SENTENCE: PROMPTS | {"default_prompt_name": "query"}}),
    one("reranker", CONFIG, "sentence_transformers", {"activation_fn": "torch.nn.modules.linear.Identity"}),
    refused("reranker", CONFIG, "sbert_ce_default_activation_function", "torch.nn.modules.activation.Tanh"),
    # Whole words.
    *(Case(base, "whole words", texts=NAMES) for base in ("bert-tagger", "roberta-tagger")),
]
