import contextlib
import json
import os
import shutil
import sqlite3
import struct
import subprocess

import pytest
from support import BUILD, TINY, Operators, Trio, eventually, results, tercet

CLASSIFIER = TINY / "bert-classifier"
BUDGET = "--epsilon", 8, "--delta", 1e-5
RELEASE = "--statistic", "labels", "--epsilon", 1, "--delta", 1e-5


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Operators(tmp_path_factory.mktemp("operators")) as running:
        yield running


@pytest.fixture(scope="module")
def swapped(tmp_path_factory):
    """The classifier with two rows of its head exchanged, which leaves its card as it is."""
    folder = shutil.copytree(CLASSIFIER, tmp_path_factory.mktemp("swapped"), dirs_exist_ok=True)
    data = bytearray((folder / "model.safetensors").read_bytes())
    start = 8 + struct.unpack_from("<Q", data)[0]
    for name, tensor in json.loads(data[8:start]).items():
        if name.startswith("classifier."):
            first, end = (start + offset for offset in tensor["data_offsets"])
            row = (end - first) // tensor["shape"][0]
            data[first : first + 2 * row] = data[first + row : first + 2 * row] + data[first : first + row]
    (folder / "model.safetensors").write_bytes(data)
    assert results("model", "inspect", folder) == results("model", "inspect", CLASSIFIER)
    return folder


def test_nobody_else_runs_a_model_until_its_creator_says_so(cluster):
    ada, eve = cluster.flags("ada"), cluster.flags("eve")
    run = "classify", "--model", "private", "a"
    tercet("model", "share", CLASSIFIER, "--name", "private", *ada)
    tercet(*run, *ada)
    assert "tercet model grant private --to eve" in tercet(*run, *eve, code=4).stderr
    tercet("model", "grant", "private", "--to", "eve", *eve, code=4)
    for whom in (), ("--to", "eve", "--everyone"), ("--to", ""), ("--to", "eve", "--may", "add"):
        tercet("model", "grant", "private", *ada, *whom, code=2)
    tercet("model", "grant", "absent", "--everyone", *ada, code=2)

    tercet("model", "grant", "private", "--to", "eve", *ada)
    tercet(*run, *eve)
    tercet(*run, *cluster.flags(), code=4)
    tercet("model", "grant", "private", "--everyone", *ada)
    shown = results("model", "grants", "private", *ada)[0]
    assert (shown["creator"], shown["everyone"], shown["clients"]) == ("ada", ["run"], {"eve": ["run"]})
    assert "because everyone may" in tercet("model", "revoke", "private", "--to", "eve", *ada).stderr
    tercet("model", "revoke", "private", "--everyone", *ada)
    tercet(*run, *eve, code=4)

    tercet("model", "grant", "private", "--to", "eve", "--may", "own", *ada)
    tercet("model", "remove", "private", *ada, code=4)
    tercet("model", "remove", "private", *eve)


def test_a_collection_grants_each_right_apart_and_keeps_its_model(cluster, swapped):
    ada, eve = cluster.flags("ada"), cluster.flags("eve")
    tercet("model", "share", CLASSIFIER, "--name", "used", *ada)
    tercet("collection", "create", "notes", "--model", "used", "--tokens", 8, *BUDGET, *ada)
    add, release = ("collection", "add", "notes", "a"), ("collection", "release", "notes", *RELEASE)
    tercet(*add, *eve, code=4)
    tercet("collection", "grant", "notes", "--to", "eve", *ada, code=2)
    tercet("collection", "grant", "notes", "--to", "eve", *ada, "--may", "add")
    tercet(*add, *eve)
    tercet(*release, *eve, code=4)
    tercet("collection", "grant", "notes", "--everyone", *ada, "--may", "release,train")
    assert results(*release, *eve)[0]["records"] == 1
    tercet("collection", "delete", "notes", *eve, code=4)

    assert "uses model" in tercet("model", "remove", "used", *ada, code=4).stderr
    for other in swapped, TINY / "bert-tagger":
        assert (
            "uses model"
            in tercet("model", "share", other, "--name", "used", "--replace", *ada, code=4).stderr
        )
    tercet("model", "share", CLASSIFIER, "--name", "used", *ada, "--tasks", "classify,embed")
    tercet(*add, *ada)
    tercet("collection", "delete", "notes", *ada)
    tercet("model", "remove", "used", *ada)


def test_replacing_is_asked_for_and_keeps_tasks_protocols_policy_and_grants(cluster, swapped):
    ada = cluster.flags("ada")
    share = "model", "share", "--name", "kept"
    floor = "--epsilon", 1, "--delta", 1e-5
    assert "needs a budget" in tercet(*share, CLASSIFIER, *ada, *floor, code=2).stderr
    offer = "--tasks", "embed", "--protocol", "replicated,bgw"
    first = results(*share, CLASSIFIER, *ada, *offer, *floor, "--budget-epsilon", 5)[0]
    assert "needs a budget" in tercet("model", "policy", "kept", *ada, *floor, code=2).stderr
    tercet("model", "grant", "kept", "--to", "eve", *ada)

    def settings():
        return results("model", "policy", "kept", *ada), results("model", "grants", "kept", *ada)

    before = settings()
    other = TINY / "roberta-classifier"
    assert "--replace" in tercet(*share, other, *ada, *floor, "--budget-epsilon", 9, code=2).stderr
    refusals = {
        tercet(*share, guess, "--replace", *cluster.flags("eve"), code=4).stderr.rsplit(": ", 1)[1]
        for guess in (CLASSIFIER, swapped)
    }
    assert len(refusals) == 1
    second = results(*share, other, "--replace", *ada)[0]
    assert (second["tasks"], second["protocols"]) == (first["tasks"], first["protocols"])
    assert settings() == before


@pytest.mark.parametrize(
    ("checkpoint", "task"),
    [("bert-classifier", "classify"), ("bert-tagger", "tag"), ("qwen2", "generate")],
)
def test_a_cluster_offers_one_task_by_default(trio, checkpoint, task):
    shared = results("model", "share", TINY / checkpoint, "--name", "plain", *trio.flags("owner"))
    assert shared[0]["tasks"] == [task]
    tercet("model", "remove", "plain", *trio.flags("owner"))


def test_a_job_outlasts_the_same_weights_and_no_others(cluster, swapped, tmp_path):
    ada = cluster.flags("ada")
    share = "model", "share", "--name", "busy", *ada
    tercet(*share, CLASSIFIER)
    (tmp_path / "in.txt").write_text("a\n" * 150)
    output = tmp_path / "out.jsonl"
    job = "classify", "--model", "busy", *ada, "--input", tmp_path / "in.txt", "--batch-tokens", "16"
    with subprocess.Popen([BUILD / "bin/tercet", *job, "--output", output]) as process:
        while process.poll() is None:
            tercet(*share, CLASSIFIER)
    assert process.returncode == 0
    assert len(output.read_text().splitlines()) == 150

    tercet(*share, swapped, code=2)
    tercet(*share, CLASSIFIER, "--replace")
    tercet(*job, "--output", output)
    tercet(*share, swapped, "--replace")
    assert "another model" in tercet(*job, "--output", output, code=2).stderr


def test_a_collection_that_is_handed_over_with_its_model_goes_on(cluster):
    ada, eve = cluster.flags("ada"), cluster.flags("eve")
    tercet("model", "share", CLASSIFIER, "--name", "gift", *ada)
    tercet("collection", "create", "gift", "--model", "gift", "--tokens", 8, *BUDGET, *ada)
    for kind in "model", "collection":
        tercet(kind, "grant", "gift", "--to", "eve", "--may", "own", *ada)
    tercet("collection", "add", "gift", "a", *eve)
    assert "uses model" in tercet("model", "remove", "gift", *eve, code=4).stderr


def test_only_its_creator_changes_what_was_stored_without_one(tmp_path):
    with Operators(tmp_path) as cluster:
        ada, eve = cluster.flags("ada"), cluster.flags("eve")
        homes = [tmp_path / f"party{party}" for party in range(3)]
        for name in "old", "older":
            tercet("model", "share", CLASSIFIER, "--name", name, *ada)
        tercet("collection", "create", "notes", "--model", "old", "--tokens", 8, *BUDGET, *ada)
        for home in homes:
            with contextlib.closing(sqlite3.connect(home / "data/access.sqlite")) as database, database:
                database.execute("DELETE FROM entries")
        changes = (
            ("model", "grant", "old", "--to", "eve"),
            ("model", "share", CLASSIFIER, "--name", "old", "--replace"),
            ("model", "policy", "old", "--lift"),
            ("collection", "delete", "notes"),
            ("model", "remove", "old"),
        )
        tercet("classify", "--model", "old", "a", *eve)
        tercet("collection", "add", "notes", "a", *eve)
        for change in changes:
            assert "tercet operator assign" in tercet(*change, *ada, code=4).stderr

        tercet("operator", "assign", homes[0], "--to", "ada", code=2)
        for home in homes:
            tercet("operator", "assign", home, "--models", "old", "--collections", "notes", "--to", "ada")
        for change in changes:
            tercet(*change, *eve, code=4)
            tercet(*change, *ada)

        tercet("model", "remove", "older", *ada, code=4)
        logs = [tmp_path / f"party{party}.log" for party in range(3)]
        for count, name in enumerate(("client", "eve"), start=1):
            for home in homes:
                pin = cluster.pin(tmp_path / name / "client.crt")
                tercet("operator", "admit", home, *pin, "--roles", "client")
            eventually(lambda count=count: all(log.read_text().count("reloaded") == count for log in logs))
            tercet("model", "remove", "older", *ada, code=4 if name == "client" else 0)


def test_under_aby3_two_parties_cannot_vouch_for_the_same_weights(cluster):
    ada = cluster.flags("ada")
    for protocol, code in ("masked", 0), ("aby3", 4):
        share = "model", "share", CLASSIFIER, "--name", protocol, "--protocol", protocol, *ada
        tercet(*share)
        (cluster.folder / f"party1/data/replicated-z64/{protocol}.shares").unlink()
        assert ("cluster recover" in tercet(*share, code=code).stderr) == (code == 4)
        tercet(*share, "--replace")


def test_trios_are_mixed_only_if_one_command_gave_them_the_weights(trio, swapped, tmp_path):
    with Trio(tmp_path) as other:
        east, west = trio.flags("owner"), other.flags("owner")
        share = "model", "share", "--name", "spread"
        # A trio that is slow to answer is compared when it is first used.
        run = "classify", "--model", "spread", *trio.flags(), *other.flags(), "--batch-tokens", 4, *"a" * 30
        tercet(*share, CLASSIFIER, *east)
        tercet(*share, swapped, *west)
        assert "in one `tercet model share`" in tercet(*run, code=2).stderr
        tercet(*share, CLASSIFIER, "--replace", *west, *east)
        tercet(*run)
        for one in east, west:
            tercet(*share, CLASSIFIER, *one)
            tercet(*run)

        tercet("model", "remove", "spread", *west)
        tercet(*share, CLASSIFIER, *west, *east)
        tercet(*run)
        tercet(*share, swapped, "--replace", *east)
        tercet(*run, code=2)
        tercet("model", "remove", "spread", *east)


def test_local_sees_other_weights_of_the_same_size_and_time(swapped, tmp_path):
    weights = shutil.copytree(CLASSIFIER, tmp_path / "model") / "model.safetensors"
    run = "classify", "--local", "--model", weights.parent, "a"
    first, before = results(*run)[0], weights.stat()
    weights.write_bytes((swapped / "model.safetensors").read_bytes())
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    expected = results("classify", "--clear", "float", "--model", swapped, "a")[0]["logits"]
    assert results(*run)[0]["logits"] == pytest.approx(expected, abs=0.01)
    assert first["logits"] != pytest.approx(expected, abs=0.01)
