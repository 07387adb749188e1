"""Inference requests whose answers are known from the cleartext engine."""

from dataclasses import dataclass

from programs import MODELS, Row, tercet

TEXTS = ["The film was good.", "a", "The film was not good at all.", "Was it bad?", "good good good", "No."]
PROMPTS = ["Once upon a time", "Lily and Tom", "One day", "The big"]
EXACT_PROTOCOLS = ["replicated", "aby3", "bgw"]

MASKED_TOLERANCE = 0.05
"""`masked` rounds at random. The answers to any two of the texts differ by more than this."""


@dataclass(frozen=True)
class Question:
    arguments: list[str]
    field: str
    expected: list[float]
    tolerance: float

    def is_answered_by(self, rows: list[Row]) -> bool:
        if len(rows) != 1 or len(rows[0][self.field]) != len(self.expected):
            return False
        pairs = zip(rows[0][self.field], self.expected, strict=True)
        return all(abs(got - wanted) <= self.tolerance for got, wanted in pairs)


def make_questions(task: str, model: str, protocols: list[str], *flags: str) -> list[Question]:
    field = {"classify": "logits", "embed": "embedding", "generate": "ids"}[task]
    texts = PROMPTS if task == "generate" else TEXTS
    exact = "masked" not in protocols
    common = [task, "--json", *flags, *(["--exact"] if exact else [])]
    rows = tercet(*common, "--clear", "fixed", "--model", MODELS[model], *texts).rows
    tolerance = 0 if exact else MASKED_TOLERANCE
    return [
        Question([*common, "--model", model, "--protocol", protocol, text], field, row[field], tolerance)
        for text, row in zip(texts, rows, strict=True)
        for protocol in protocols
    ]


def make_workloads(seed: int) -> list[list[Question]]:
    """The questions of five clients."""
    sampling = ["--temperature", "0.9", "--seed", str(seed)]
    return [
        make_questions("classify", "encoder", ["masked"]),
        make_questions("embed", "encoder", ["masked"]),
        make_questions("classify", "encoder", EXACT_PROTOCOLS),
        make_questions("generate", "decoder", ["masked"], "--max-tokens", "4"),
        make_questions("generate", "tiny-decoder", ["replicated"], "--max-tokens", "2", *sampling),
    ]
