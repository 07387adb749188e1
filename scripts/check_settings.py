#!/usr/bin/env python3
"""Changes one setting of a tiny checkpoint at a time, and compares Tercet with the reference libraries.

Usage: check_settings.py [--write | --sweep] [FILTER]

It needs torch, transformers and sentence-transformers, and a build (TERCET_BUILD, by default build/).
The cases are those of tests/python/settings_cases.py, and --write saves the libraries' results for the tests.
--sweep tries instead every setting that the installed transformers lists for each architecture and for
generation, and so finds those that a new version adds. Each must give the same result, or be refused by name.
"""

import argparse
import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/python"))
import settings_cases as cases  # noqa: E402

# What a request's own options replace, and settings that only choose how PyTorch computes.
NOT_THE_MODELS = {"do_sample", "max_time", "dtype", "torch_dtype", "max_new_tokens", "max_length"}


def classify(folder: Path, case: Any) -> list[Any]:
    run = transformers.pipeline("text-classification", str(folder), device="cpu")
    rows = []
    for text in case.inputs():
        best = run({"text": text, "text_pair": cases.QUERY}, truncation=True)
        logits = run.model(**run.tokenizer(text, cases.QUERY, truncation=True, return_tensors="pt")).logits
        rows.append([best["label"], best["score"], *logits[0].tolist()])
    return rows


def tag(folder: Path, case: Any) -> list[Any]:
    run = transformers.pipeline(
        "token-classification", str(folder), device="cpu", aggregation_strategy="first"
    )
    return [
        [[each["entity_group"], each["start"], each["end"], float(each["score"])] for each in run(text)]
        for text in case.inputs()
    ]


def generate(folder: Path, case: Any) -> list[Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    stops = torch.tensor(model.generation_config.eos_token_id or []).flatten().tolist()
    rows = []
    for text in case.inputs():
        ids = tokenizer(text, return_tensors="pt").input_ids
        whole = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=cases.NEW_TOKENS,
            return_dict_in_generate=False,
            tokenizer=tokenizer,
        )
        reply = whole[0, ids.shape[1] :].tolist()
        rows.append([ids.shape[1], *(reply[:-1] if reply[-1] in stops else reply)])
    return rows


def embed(folder: Path, case: Any) -> list[Any]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder), device="cpu")
    return list(model.encode(case.inputs(), prompt_name=case.prompt_name or None).tolist())


def rerank(folder: Path, case: Any) -> list[Any]:
    from sentence_transformers import CrossEncoder

    pairs = [(cases.QUERY, text) for text in case.inputs()]
    return list(CrossEncoder(str(folder), device="cpu").predict(pairs).tolist())


def reference(folder: Path, case: Any) -> list[Any] | str:
    """The libraries' values, or why they fail."""
    commands = {each.__name__: each for each in (classify, tag, generate, embed, rerank)}
    try:
        with torch.no_grad():
            return commands[case.command](folder, case)
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:100]


def other_values(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1, value * 2] if value else [2]
    return [True, 2, 0.5, [2], [[2]]] if value is None else []


def sweep() -> Iterator[Any]:
    for base in ("bert", "distilbert", "roberta", "gpt2", "llama", "qwen2"):
        config = transformers.AutoConfig.from_pretrained(cases.TINY / cases.BASES[base][0])
        settings = config.to_dict() | {name: getattr(config, name) for name in config.attribute_map}
        for key in sorted(settings.keys() - NOT_THE_MODELS):
            for value in other_values(settings[key]):
                yield cases.one(base, cases.CONFIG, key, value)
    generation = transformers.GenerationConfig().to_dict()
    for key in sorted(generation.keys() - NOT_THE_MODELS):
        for value in other_values(generation[key]):
            yield cases.one("gpt2", cases.GENERATION, key, value)


def judge(case: Any, found: Any, expected: Any, is_sweep: bool) -> str:
    if isinstance(found, str):
        return "refused" if is_sweep or (case.refusal and case.refusal in found) else "WRONG"
    if case.refusal:
        return "WRONG"
    if isinstance(expected, str):
        return "no reference" if is_sweep else "WRONG"
    return "same" if cases.agree(found, expected) else "WRONG"


def rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [rounded(each) for each in value]
    return round(value, 5) if isinstance(value, float) else value


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true")
    mode.add_argument("--sweep", action="store_true")
    parser.add_argument("filter", nargs="?", default="")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)

    saved = json.loads(cases.EXPECTED.read_text()) if arguments.filter and arguments.write else {}
    counts: dict[str, int] = {}
    for case in sweep() if arguments.sweep else cases.CASES:
        if arguments.filter not in case.id:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = case.write(Path(scratch, "model"))
            found = case.run(folder)
            expected = (
                ""
                if case.refusal or (arguments.sweep and isinstance(found, str))
                else reference(folder, case)
            )
        verdict = judge(case, found, expected, arguments.sweep)
        counts[verdict] = counts.get(verdict, 0) + 1
        if verdict == "WRONG":
            print(case.id, f"Tercet:    {rounded(found)!s:.250}", sep="\n  ")
            print(f"  reference: {rounded(expected)!s:.250}")
        if not isinstance(expected, str):
            saved[case.id] = rounded(expected)
    print(f"transformers {transformers.__version__}: {counts}")
    if arguments.write:
        lines = (
            f"{json.dumps(name)}: {json.dumps(values, separators=(',', ':'))}"
            for name, values in saved.items()
        )
        cases.EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return int("WRONG" in counts)


if __name__ == "__main__":
    sys.exit(main())
