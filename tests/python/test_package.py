import contextlib
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import tercet
from support import BUILD, ROOT, TINY, eventually, results
from tercet._errors import from_native

EXACT = ["--clear", "fixed", "--exact", "--model"]
TEXTS = ["the film was good", "a"]


def children():
    found = set()
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # A thread may end meanwhile.
            found.update((task / "children").read_text().split())
    return found


@pytest.fixture
def client(trio):
    with tercet.connect(trio.config("admin"), protocol="replicated") as connected:
        yield connected


def test_a_local_cluster_lasts_as_long_as_its_with(caplog):
    before = children()
    with tercet.local(device="cpu") as client:
        model = client.open(TINY / "bert-classifier")
        secure = model.embed(TEXTS)
        assert len(children() - before) == 3
        assert model.last_cost.bytes > 0
    assert children() == before
    assert "no separation of trust" in caplog.text
    assert np.allclose(secure, tercet.clear().open(TINY / "bert-classifier").embed(TEXTS), atol=0.02)
    with pytest.raises(tercet.BadInputError, match="closed"):
        model.embed("a")


def test_encoders_give_the_commands_results_as_arrays(client, reranker):
    films = client.open("films")
    wanted = results("classify", *EXACT, TINY / "bert-classifier", *TEXTS, "--pair", "bad")
    classes = films.classify([(text, "bad") for text in TEXTS])
    assert classes.labels == [each["label"] for each in wanted]
    assert np.array_equal(classes.logits, np.float32([each["logits"] for each in wanted]))
    assert np.allclose(classes.scores.sum(axis=1), 1)
    vectors = films.embed(np.array(TEXTS))
    assert (vectors.shape, vectors.dtype, vectors.flags.writeable) == ((2, 32), np.float32, True)
    assert films.embed([]).shape == (0, 32)
    assert films.tokenize("a", special=False) == films.tokenize("a")[1:-1]

    wanted = results("rerank", *EXACT, reranker, "--query", "film", *TEXTS, "bad")
    ranking = client.open("ranker").rerank("film", [*TEXTS, "bad"])
    assert [wanted[index]["rank"] for index in ranking.order] == [1, 2, 3]
    assert np.array_equal(ranking.logits, np.float32([each["logit"] for each in wanted]))

    entities = tercet.clear().open(TINY / "bert-tagger").tag(TEXTS)[0]
    assert entities
    assert all(TEXTS[0][each.start : each.end] == each.text for each in entities)


def test_generates_streams_and_chats(client):
    writer = client.open("writer")
    wanted = results("generate", *EXACT, TINY / "qwen2", "a", "--max-tokens", 4)[0]
    stream = writer.stream("a", max_tokens=4)
    assert "".join(stream) == wanted["text"]
    assert stream.result().ids == wanted["ids"]
    wanted = results("chat", *EXACT, TINY / "qwen2", "--max-tokens", 2, text="hello\n")[0]
    assert writer.generate([{"role": "user", "content": "hello"}], max_tokens=2).text == wanted["text"]


def test_leaving_a_stream_ends_its_request(client, trio):
    writer = client.open("writer")
    threads = threading.active_count()
    for _ in writer.stream("a", max_tokens=100):
        break
    eventually(lambda: threading.active_count() == threads)
    assert writer.last_cost.requests == 0
    eventually(trio.is_idle)


def test_shares_lists_and_removes_a_model(client, trio):
    assert client.share(TINY / "bert-tagger", "names", tasks=["tag"]).tasks == ["tag"]
    assert {each.name: each.protocols for each in client.list_models()}["names"] == ["replicated"]
    with tercet.connect(trio.config()) as other, pytest.raises(tercet.RefusedError):
        other.remove_model("names")
    client.remove_model("names")
    assert "names" not in [each.name for each in client.list_models()]
    assert [party.ready for party in client.status()] == [True] * 3


def test_replaces_grants_and_revokes_a_model(client, trio):
    client.share(TINY / "bert-classifier", "granted")
    assert client.share(TINY / "roberta-classifier", "granted", replace=True).tasks == ["classify"]
    client.revoke_model("granted", everyone=True)
    with tercet.connect(trio.config(), protocol="replicated") as other:
        with pytest.raises(tercet.RefusedError, match="no grant"):
            other.open("granted").classify(["a"])
        client.grant_model("granted", to="client")
        assert other.open("granted").classify(["a"]).logits.shape[0] == 1
    with pytest.raises(TypeError):
        client.grant_model("granted")
    client.remove_model("granted")


def test_a_collection_releases_and_is_searched(client):
    notes = client.create_collection("notes", "films", epsilon=3e4, delta=1e-5, tokens=8, searchable=True)
    assert notes.add(TEXTS, ["x", "y"]) == ["added", "added"]
    opened = client.open_collection("notes")
    with pytest.raises(tercet.RefusedError, match="over 10.*searchable"):
        opened.add("a", "y")
    assert opened.add(["a", "b"], ["y", "x"], max_epsilon=3e4, allow_search=True) == ["present", "conflict"]
    assert notes.add(["a", "a"]) == ["added", "added"]
    assert len(notes.remove(notes.derive_ids(["a", "a"]))) == 2
    found = notes.search("a")
    assert (found.ids, found.records) == (["y", "x"], 2)
    assert found.scores[0] == pytest.approx(1, abs=0.002)

    release = notes.release("labels", epsilon=2e4, delta=1e-5)
    assert sum(release.counts.values()) == pytest.approx(2, abs=0.2)
    with pytest.raises(tercet.RefusedError, match="budget"):
        notes.release("mean", epsilon=2e4, delta=1e-5)
    assert notes.remove("x", all_contributors=True) == ["x"]
    assert client.list_collections() == [notes.info()]
    assert (notes.info().records, notes.info().budget.releases) == (1, 1)
    client.delete_collection("notes")
    assert client.list_collections() == []


def test_the_accountant_agrees_with_itself_and_the_command():
    sigma = tercet.calibrate(1, 1e-5)
    assert sigma == results("privacy", "calibrate", "--epsilon", 1, "--delta", 1e-5)[0]["sigma"]
    assert tercet.compose([tercet.Mechanism("gaussian", 2 * sigma, count=4)], 1e-5).pld == pytest.approx(
        1, abs=0.01
    )


def test_mistakes_get_plain_errors(client):
    films = client.open("films")
    with pytest.raises(ValueError, match="index 1: the text has 101 tokens.*option `truncate`"):
        films.embed(["a", "a " * 99])
    with pytest.raises(TypeError, match="index 1 is of type float"):
        films.embed(["a", float("nan")])
    with pytest.raises(tercet.BadInputError, match="surrogate"):
        films.embed("\udc80")
    with pytest.raises(TypeError, match="pad_to"):
        films.embed("a", pad_to="8")
    with pytest.raises(tercet.BadInputError, match="encoder"):
        next(films.stream("a"))
    with pytest.raises(tercet.BadInputError, match="known: auto, cpu, cuda"):
        tercet.local(device="gpu")


def test_errors_carry_their_reason(client, trio):
    def remove_as_a_plain_client():
        with tercet.connect(trio.config()) as other:
            other.remove_model("absent")

    films = client.open("films")
    for call, kind, reason in [
        (lambda: films.embed("a " * 99), tercet.BadInputError, "too_long"),
        (remove_as_a_plain_client, tercet.RefusedError, "missing_role"),
        (lambda: films.embed("a", pad_to=9999), tercet.BadInputError, None),
        (lambda: films.embed("\udc80"), tercet.BadInputError, None),
    ]:
        with pytest.raises(kind) as raised:
            call()
        assert raised.value.reason == pickle.loads(pickle.dumps(raised.value)).reason == reason
        assert " --" not in str(raised.value)


def test_names_every_reason_as_the_header_does():
    header = (ROOT / "include/tercet/error.h").read_text().partition("enum class Reason")[2]
    reasons = {name: int(number) for name, number in re.findall(r"^  (\w+) = (\d+),", header, re.M)}
    assert reasons.pop("none") == 0
    assert [from_native(1, number, b"").reason for number in reasons.values()] == list(reasons) != []
    assert from_native(1, max(reasons.values()) + 1, b"").reason is None


WAITS_FOR_A_FROZEN_PARTY = """
import os, signal, sys, threading, tercet
with tercet.connect(sys.argv[1], patience=1000) as client:
    model = client.open("films")
    os.kill(int(sys.argv[2]), signal.SIGSTOP)
    threading.Timer(0.5, lambda: print("another thread ran", flush=True)).start()
    model.embed("a")
"""


def test_a_call_releases_the_gil_and_stops_on_ctrl_c(trio):
    command = [sys.executable, "-c", WAITS_FOR_A_FROZEN_PARTY, trio.config(), str(trio.parties[1].pid)]
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as script:
        try:
            assert script.stdout.readline() == "another thread ran\n"
            script.send_signal(signal.SIGINT)
            assert script.communicate(timeout=120)[1].endswith("KeyboardInterrupt\n")
        finally:
            script.kill()
            trio.parties[1].send_signal(signal.SIGCONT)
    trio.await_ready()


def test_only_the_float_engine_takes_a_gpu():
    anywhere = tercet.clear(device="auto").open(TINY / "bert-classifier").embed(TEXTS)
    assert np.allclose(anywhere, tercet.clear().open(TINY / "bert-classifier").embed(TEXTS), atol=1e-4)
    with pytest.raises(tercet.BadInputError, match="CPU only"):
        tercet.clear("fixed", device="cuda")
