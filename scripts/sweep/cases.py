"""The cases. A new feature adds a line: its name, its sizes from the smallest, and its timed call."""

from collections.abc import Callable

from meter import Cost
from stage import Stage, texts

FEW, MANY = 3, 333  # Texts of a task.
TOKENS = 5, 61  # Of a reply.
RECORDS = 37, 20_011  # Of a collection.
ONCE = (1,)
NOISE = "--epsilon", 1, "--delta", 1e-6
QUERY = "a film"


def task(stage: Stage, verb: str, model: str, count: int, *flags: object) -> Cost:
    return stage.command(verb, "--model", stage.model(model), *stage.file(count), "--truncate", *flags)


def release(stage: Stage, statistic: str, records: int, *flags: object) -> Cost:
    name = stage.collection(records)
    return stage.command("collection", "release", name, "--statistic", statistic, *NOISE, *flags)


# fmt: off
# ruff: noqa: E501
CASES: list[tuple[str, tuple[int, ...], Callable[[Stage, int], Cost]]] = [
    ("command/status", ONCE, lambda s, n: s.command("cluster", "status")),
    ("command/share", ONCE, lambda s, n: s.command(*s.sharing("encoder"))),
    ("command/load", ONCE, lambda s, n: s.command("embed", "--model", s.unloaded("encoder"), QUERY)),
    ("command/local", ONCE, lambda s, n: s.local("embed", "--model", s.checkpoints["encoder"], QUERY)),
    ("command/embed", (FEW, 23), lambda s, n: task(s, "embed", "encoder", n)),
    ("command/refresh-model", ONCE, lambda s, n: s.refresh(s.model("encoder"))),
    ("command/recover-model", ONCE, lambda s, n: s.recover(s.model("encoder"))),
    ("command/classify", (FEW, MANY), lambda s, n: task(s, "classify", "classifier", n)),
    ("command/classify-replicated", (FEW, 23), lambda s, n: task(s, "classify", "classifier", n, "--protocol", "replicated")),
    ("command/classify-bgw", (FEW, 23), lambda s, n: task(s, "classify", "classifier", n, "--protocol", "bgw")),
    ("command/classify-aby3", (FEW, 23), lambda s, n: task(s, "classify", "classifier", n, "--protocol", "aby3")),
    ("command/classify-noised", (FEW, MANY), lambda s, n: task(s, "classify", "classifier", n, *NOISE, "--clip", 4, "--pad-to", 24)),
    ("command/tag", (FEW, MANY), lambda s, n: task(s, "tag", "tagger", n)),
    ("command/rerank", (FEW, MANY), lambda s, n: task(s, "rerank", "reranker", n, "--query", QUERY)),
    ("command/generate", TOKENS, lambda s, n: s.command("generate", "--model", s.model("decoder"), QUERY, "--max-tokens", n)),
    ("command/chat", TOKENS, lambda s, n: s.command("chat", "--model", s.model("chatter"), "--max-tokens", n, text=QUERY)),
    ("command/perplexity", (FEW, 41), lambda s, n: s.command("perplexity", "--model", s.model("decoder"), *s.file(n))),
    ("sdk/classify", (FEW, MANY), lambda s, n: s.example("classify", s.checkpoints["classifier"], *texts(n))),
    ("sdk/generate", ONCE, lambda s, n: s.example("generate", s.checkpoints["decoder"], QUERY)),
    ("sdk/search", (101, 100_000), lambda s, n: s.bench("search", "--model", s.checkpoints["encoder"], "--records", n, "--repeat", 1)),
    ("python/classify", (FEW, MANY), lambda s, n: s.python(s.open("classifier").classify, texts(n), truncate=True)),
    ("python/embed", (FEW, MANY), lambda s, n: s.python(s.open("classifier").embed, texts(n), truncate=True)),
    ("python/tag", (FEW, MANY), lambda s, n: s.python(s.open("tagger").tag, texts(n), truncate=True)),
    ("python/rerank", (FEW, MANY), lambda s, n: s.python(s.open("reranker").rerank, QUERY, texts(n), truncate=True)),
    ("python/generate", TOKENS, lambda s, n: s.python(s.open("decoder").generate, QUERY, max_tokens=n)),
    ("gateway/embed", (FEW, MANY), lambda s, n: s.gateway("/embed", "classifier", inputs=texts(n), truncate=True)),
    ("gateway/predict", (FEW, MANY), lambda s, n: s.gateway("/predict", "classifier", inputs=[[each] for each in texts(n)], truncate=True)),
    ("gateway/rerank", (FEW, MANY), lambda s, n: s.gateway("/rerank", "reranker", query=QUERY, texts=texts(n), truncate=True)),
    ("gateway/completions", TOKENS, lambda s, n: s.gateway("/v1/completions", "decoder", prompt=QUERY, max_tokens=n, stream=True)),
    ("gateway/chat", TOKENS, lambda s, n: s.gateway("/v1/chat/completions", "chatter", messages=[{"role": "user", "content": QUERY}], max_tokens=n)),
    ("python/add", (FEW, MANY), lambda s, n: s.python(s.client.open_collection(s.empty_collection("new")).add, texts(n), truncate=True, allow_search=True, allow_recreated=True)),
    ("command/add", RECORDS, lambda s, n: s.command(*s.adding(n))),
    ("command/release-labels", RECORDS, lambda s, n: release(s, "labels", n)),
    ("command/release-mean", RECORDS, lambda s, n: release(s, "mean", n)),
    ("command/release-terms", RECORDS, lambda s, n: release(s, "terms", n)),
    ("command/release-attention", RECORDS, lambda s, n: release(s, "attention", n, "--query", "a")),
    ("command/search", RECORDS, lambda s, n: s.command("collection", "search", s.collection(n), "--query", "a")),
    ("python/release-mean", RECORDS, lambda s, n: s.python(s.client.open_collection(s.collection(n)).release, "mean", epsilon=1, delta=1e-6)),
    ("python/search", RECORDS, lambda s, n: s.python(s.client.open_collection(s.collection(n)).search, "a")),
    ("party/start", RECORDS, lambda s, n: s.restart(s.collection(n))),
    ("command/refresh-collection", RECORDS, lambda s, n: s.refresh(s.collection(n))),
    ("command/recover-collection", RECORDS, lambda s, n: s.recover(s.collection(n))),
    ("command/withdraw", RECORDS, lambda s, n: s.withdraw(n)),
]
# fmt: on
