#!/usr/bin/env python3
"""Writes the tests' expected values with transformers, in float32.

Usage: scripts/make_references.py [tiny] [sst2] [embeddings] [sentences] [rerank] [entities]

Needs torch and sentence-transformers. With no argument it writes everything. `tiny` writes small random
checkpoints to tests/data/tiny; the others run published models and write to tests/data/reference.
"""

import csv
import json
import shutil
import string
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sentence_transformers
import tokenizers
import torch
import transformers

ROOT = Path(__file__).resolve().parent.parent
TINY = ROOT / "tests/data/tiny"
REFERENCE = ROOT / "tests/data/reference"
SST2 = ROOT.parent / "shared/data/sst2-dev.tsv"

TINY_TEXTS: list[tuple[str, str | None]] = [
    ("The film was good.", None),
    ("a", None),
    ("Ada met Bo in Oslo, not in Rome!", None),
    ("It is 42% bad; we hated the ending (twice).", None),
    ("Is the film good?", "It was not that good."),
]
TINY_WORDS = "the film was good bad not in it is we that and of to met end ##ing ##ed ##er ##ly"
BERT_SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
CLASSES = ["negative", "neutral", "positive"]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]

SHORT_TEXTS = [
    "The ferry leaves at dawn, whatever the weather.",
    "Zoë ordered a crème brûlée and paid €7.50 for it.",
    "ok",
]
MIXED_TEXT = "Паром уходит на рассвете. 渡轮在黎明出发。 تغادر العبّارة عند الفجر. नौका भोर में निकलती है।"
QUERY = "How long should I boil an egg?"
PASSAGES = [
    "Hens lay fewer eggs in winter because the days are short.",
    "Boil an egg for six minutes for a runny yolk, or ten for a firm one.",
    "The night train to the coast takes about nine hours.",
    "Pasta should boil in salted water for eight to twelve minutes.",
    "Put boiled eggs into cold water at once, and they will peel more easily.",
    "A fried egg needs a hot pan, a little butter and about three minutes.",
]
ENTITY_TEXTS = [
    "Maria Lindqvist flew from Stockholm to Nairobi for the United Nations.",
    "José Álvarez and Zoë Müller opened a café in São Paulo.",
    "Nothing happened on the way home.",
    "Dr. Okonkwo of Northfield Hospital speaks French, and moved to New Zealand in 2019.",
]


def long_text() -> str:
    """Well over 512 tokens, with no sentence repeated."""
    people = ["The baker", "A tired pilot", "My neighbour", "Our new teacher", "The old captain"]
    deeds = ["mended a fence", "wrote three letters", "lost an umbrella", "counted the sheep"]
    places = ["by the river", "before sunrise", "in heavy rain"]
    return " ".join(f"{people[i % 5]} {deeds[i % 4]} {places[i % 3]}." for i in range(60))


def rounded(values: torch.Tensor) -> Any:
    return values.double().round(decimals=6).tolist()


def write_json(path: Path, model: str, key: str, records: list[Any], **fields: Any) -> None:
    """One record a line, so that a change is easy to read."""
    head = {"model": model, "transformers": transformers.__version__, **fields}
    lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{json.dumps(head)[:-1]}, "{key}": [\n{lines}\n]}}\n', encoding="utf-8")


def load(kind: Any, name: str | Path) -> tuple[Any, Any]:
    model = kind.from_pretrained(name, dtype=torch.float32).eval()
    return transformers.AutoTokenizer.from_pretrained(name), model


def word_piece_vocabulary(letters: str) -> dict[str, int]:
    alphanumeric = letters + string.digits
    tokens = [*BERT_SPECIALS, *string.punctuation, *alphanumeric]
    tokens += [f"##{character}" for character in alphanumeric] + TINY_WORDS.split()
    return {token: index for index, token in enumerate(tokens)}


def byte_level_tokenizer() -> Any:
    tokens = ["<s>", "<pad>", "</s>", "<unk>"]
    tokens += sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    merges = []
    for word in ["Ġthe", "Ġfilm", "Ġwas", "Ġgood", "Ġbad", "Ġnot", "Ġin", "ing", "ed"]:
        for end in range(2, len(word) + 1):
            if word[:end] not in tokens:
                tokens.append(word[:end])
                merges.append((word[: end - 1], word[end - 1]))
    vocabulary = {token: index for index, token in enumerate([*tokens, "<mask>"])}
    return transformers.RobertaTokenizer(vocab=vocabulary, merges=merges, model_max_length=64)


def unigram_tokenizer() -> Any:
    specials = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    alphabet = "▁" + string.ascii_letters + string.digits + string.punctuation
    letters = [(character, -6.0) for character in alphabet]
    words = [(f"▁{word}", -4.0) for word in TINY_WORDS.split() if "#" not in word]
    return transformers.XLMRobertaTokenizer(
        vocab=[*specials, *letters, *words, ("<mask>", 0.0)], model_max_length=64
    )


def randomize(model: Any, seed: int) -> None:
    """Unit-sized activations, uneven attention, and no gain of 1 or bias of 0 to hide a mistake."""
    torch.manual_seed(seed)
    for name, parameter in model.named_parameters():
        if "relative_attention_bias" in name:
            parameter.normal_(0, 1.5)
        elif name.endswith("bias"):
            parameter.normal_(0, 0.15)
        elif parameter.dim() == 1:
            parameter.uniform_(0.6, 1.4)
        elif "embeddings" in name:
            parameter.normal_(0, 0.2)
        else:
            sharpness = 1.5 if any(part in name for part in ("query", "key", "q_lin", "k_lin")) else 1
            parameter.normal_(0, sharpness / parameter.shape[1] ** 0.5)


def spread_labels(model: Any, tokenizer: Any) -> None:
    """Centres the logits of TINY_TEXTS, so that the best label differs from text to text."""
    last = getattr(model.classifier, "out_proj", model.classifier)
    last.weight *= 2
    outputs = [model(**tokenizer(text, pair, return_tensors="pt")).logits for text, pair in TINY_TEXTS]
    last.bias -= torch.cat([logits.flatten(0, -2) for logits in outputs]).mean(0)


def write_tiny(name: str, seed: int, kind: Any, config: Any, tokenizer: Any) -> None:
    folder = TINY / name
    shutil.rmtree(folder, ignore_errors=True)
    config.vocab_size = len(tokenizer)
    model = kind.from_config(config).eval()
    randomize(model, seed)
    spread_labels(model, tokenizer)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if config.model_type == "distilbert":  # Like the published one, it has only vocab.txt.
        tokenizer.backend_tokenizer.model.save(str(folder))
        (folder / "tokenizer.json").unlink()

    tokenizer, model = load(kind, folder)
    records = []
    # MPNet's bias has a bucket for distances over 90.
    far: list[tuple[str, str | None]] = [(long_text()[:150], None)] if config.model_type == "mpnet" else []
    for text, pair in TINY_TEXTS + far:
        inputs = tokenizer(text, pair, return_tensors="pt")
        output = model(**inputs, output_hidden_states=True)
        encoding = inputs.encodings[0]
        records.append(
            {"text": text}
            | ({"pair": pair} if pair else {})
            | {"ids": encoding.ids, "type_ids": encoding.type_ids}
            | {"logits": rounded(output.logits[0])}
            | {"embedding": rounded(output.hidden_states[-1][0].mean(0))}
        )
    write_json(folder / "expected.json", name, "records", records)


def tiny() -> None:
    def labels(names: list[str]) -> dict[str, Any]:
        return {"id2label": dict(enumerate(names)), "label2id": {n: i for i, n in enumerate(names)}}

    shape: dict[str, Any] = {"num_hidden_layers": 2, "hidden_size": 32, "num_attention_heads": 2}
    shape |= {"intermediate_size": 64, "max_position_embeddings": 64}
    uncased = word_piece_vocabulary(string.ascii_lowercase)
    cased = word_piece_vocabulary(string.ascii_letters)
    classifier = transformers.AutoModelForSequenceClassification
    write_tiny(
        "bert-classifier",
        1,
        classifier,
        transformers.BertConfig(**shape, **labels(CLASSES)),
        transformers.BertTokenizer(vocab=uncased, model_max_length=64),
    )
    write_tiny(
        "bert-tagger",
        2,
        transformers.AutoModelForTokenClassification,
        transformers.BertConfig(**shape, **labels(TAGS)),
        transformers.BertTokenizer(vocab=cased, do_lower_case=False, model_max_length=64),
    )
    write_tiny(
        "distilbert-classifier",
        3,
        classifier,
        transformers.DistilBertConfig(
            n_layers=2, dim=32, n_heads=2, hidden_dim=64, max_position_embeddings=64, **labels(CLASSES)
        ),
        transformers.DistilBertTokenizer(vocab=uncased, model_max_length=64),
    )
    # RoBERTa's positions start at 2, so 66 rows serve 64 tokens.
    shape |= {"max_position_embeddings": 66, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
    write_tiny(
        "roberta-classifier",
        4,
        classifier,
        transformers.RobertaConfig(**shape, **labels(CLASSES)),
        byte_level_tokenizer(),
    )
    config = transformers.XLMRobertaConfig(**shape, **labels(CLASSES))
    write_tiny("xlm-roberta-classifier", 5, classifier, config, unigram_tokenizer())

    del shape["type_vocab_size"]
    shape["max_position_embeddings"] = 130
    tokens = ["<s>", "<pad>", "</s>", "[UNK]", "<mask>", *list(uncased)[len(BERT_SPECIALS) :]]
    tokenizer = transformers.MPNetTokenizer(
        vocab={token: i for i, token in enumerate(tokens)}, model_max_length=128
    )
    write_tiny(
        "mpnet-classifier", 6, classifier, transformers.MPNetConfig(**shape, **labels(CLASSES)), tokenizer
    )


def sst2() -> None:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    tokenizer, model = load(transformers.AutoModelForSequenceClassification, name)
    with SST2.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    logits = torch.zeros(len(rows), 2)
    by_length = sorted(range(len(rows)), key=lambda row: len(rows[row]["text"]))
    for start in range(0, len(rows), 16):
        batch = by_length[start : start + 16]
        inputs = tokenizer([rows[row]["text"] for row in batch], padding=True, return_tensors="pt")
        logits[batch] = model(**inputs).logits
    truth = torch.tensor([int(row["label"]) for row in rows])
    correct = int((logits.argmax(1) == truth).sum())
    loss = rounded(torch.nn.functional.cross_entropy(logits, truth))
    write_json(REFERENCE / "sst2.json", name, "logits", rounded(logits), correct=correct, loss=loss)


def embeddings() -> None:
    # sentence-transformers cuts this MiniLM's texts at 256 tokens, though it has 512 positions.
    for file, name, normalize, limits in [
        ("minilm", "sentence-transformers/all-MiniLM-L6-v2", True, [256, 512]),
        ("bert", "google-bert/bert-base-uncased", False, [512]),
        ("roberta", "FacebookAI/roberta-base", False, [512]),
    ]:
        tokenizer, model = load(transformers.AutoModel, name)
        records = []
        for text, limit in [(text, 512) for text in SHORT_TEXTS] + [(long_text(), n) for n in limits]:
            inputs = tokenizer(text, truncation=True, max_length=limit, return_tensors="pt")
            mean = model(**inputs).last_hidden_state[0].mean(0)
            records.append(
                {"text": text, "tokens": inputs.input_ids.shape[1]}
                | {"truncated": bool(inputs.encodings[0].overflowing)}
                | {"embedding": rounded(mean / mean.norm() if normalize else mean)}
            )
        write_json(REFERENCE / f"embeddings-{file}.json", name, "records", records, normalized=normalize)


def sentences() -> None:
    for file, name, normalized in [
        ("mpnet", "sentence-transformers/all-mpnet-base-v2", True),
        ("multilingual", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", False),
        ("xlm-roberta", "FacebookAI/xlm-roberta-base", False),
    ]:
        model = sentence_transformers.SentenceTransformer(name, device="cpu")
        records = [
            {"text": text, "tokens": len(model.tokenizer(text).input_ids), "truncated": False}
            | {"embedding": rounded(model.encode(text, convert_to_tensor=True))}
            for text in [SHORT_TEXTS[1], MIXED_TEXT, long_text()[:450]]
        ]
        write_json(REFERENCE / f"embeddings-{file}.json", name, "records", records, normalized=normalized)


def rerank() -> None:
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    tokenizer, model = load(transformers.AutoModelForSequenceClassification, name)
    records = [
        {"text": text, "logit": rounded(model(**tokenizer(QUERY, text, return_tensors="pt")).logits[0, 0])}
        for text in PASSAGES
    ]
    write_json(REFERENCE / "rerank.json", name, "records", records, query=QUERY)


def entities() -> None:
    name = "dslim/bert-base-NER"
    tokenizer, model = load(transformers.AutoModelForTokenClassification, name)
    tag = transformers.pipeline(
        "token-classification", model=model, tokenizer=tokenizer, aggregation_strategy="first"
    )
    records = []
    for text in ENTITY_TEXTS:
        found = [
            {"label": entity["entity_group"], "score": round(float(entity["score"]), 6)}
            | {"start": entity["start"], "end": entity["end"]}
            for entity in tag(text)
        ]
        records.append({"text": text, "entities": found})
    write_json(REFERENCE / "entities.json", name, "records", records)


def main() -> None:
    jobs: list[Callable[[], None]] = [tiny, sst2, embeddings, sentences, rerank, entities]
    names = [job.__name__ for job in jobs]
    chosen = sys.argv[1:] or names
    if not set(chosen) <= set(names):
        sys.exit(__doc__)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for job in jobs:
        if job.__name__ in chosen:
            job()


if __name__ == "__main__":
    main()
