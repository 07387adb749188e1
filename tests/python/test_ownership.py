import json
import shutil
import struct
import subprocess

import pytest
from support import BUILD, TINY, Operators, Trio, free_ports, results, tercet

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
