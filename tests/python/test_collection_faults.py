"""How collections and budgets come through faults."""

import contextlib
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest
from collection_support import LABELS, MODEL, flip, text_file
from support import BUILD, eventually, results, tercet

pytestmark = pytest.mark.usefixtures("own_home")


def test_a_release_that_would_miss_records_is_refused_before_it_is_charged(notes, tmp_path):
    notes.create()
    metric = notes.monitor(1)
    notes.add("a")
    shutil.copy(notes.file(1), tmp_path / "backup")
    notes.add("good", "bad")
    assert notes.problems() == ["", "", ""]
    with notes.stopped(1):
        shutil.copy(tmp_path / "backup", notes.file(1))

    assert ["notes" in problem for problem in notes.problems()] == [False, True, False]
    assert "needs repair" in tercet("cluster", "status", *notes.trio.flags()).stdout
    assert "Party 1 lacks 2" in notes.release(code=4).stderr
    assert notes.state()["budget"]["releases"] == 0
    assert metric("tercet_records_missing") == 2

    notes.recover(1)
    assert (notes.problems(), metric("tercet_records_missing")) == (["", "", ""], 0)
    assert notes.released_records() == 3


def test_a_flipped_bit_in_an_index_stops_releases_and_no_model(notes):
    notes.create()
    metric = notes.monitor(2)
    notes.add("a", "good", "bad")
    with notes.stopped(2), contextlib.closing(sqlite3.connect(notes.file(2))) as database:
        (page,) = database.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = 'records_by_subject'"
        ).fetchone()
        (name,) = database.execute("SELECT id FROM collections").fetchone()
        flip(notes.file(2), notes.file(2).read_bytes().index(name.encode() + b"keyed:", (page - 1) * 1024))

    assert "party 2 cannot read its collections" in notes.release(code=4).stderr
    assert "recover --party 2" in notes.problems()[2]
    assert metric("tercet_collections_damaged") == 1
    tercet("classify", "--model", "films", "a", *notes.trio.flags("admin"))

    notes.recover(2)
    assert notes.state()["budget"]["releases"] == 0
    assert notes.released_records() == 3
    assert notes.add("a") == ["present"]
    assert not list(notes.file(2).parent.glob("*.damaged"))


def test_a_damaged_party_and_a_stale_one_lose_no_shares(notes, tmp_path):
    notes.create()
    notes.add("a")
    shutil.copy(notes.file(1), tmp_path / "backup")
    notes.add("good", "bad")
    with notes.stopped(1):
        shutil.copy(tmp_path / "backup", notes.file(1))
    with notes.stopped(0):
        flip(notes.file(0), 0)

    def refusal(party):
        return tercet("cluster", "recover", "--party", party, *notes.trio.flags("admin"), code=4).stderr

    aside = notes.file(0).with_suffix(".sqlite.damaged")
    assert "nothing was changed" in refusal(0)
    assert not aside.exists()
    with notes.stopped(0):
        notes.file(0).rename(aside)
    refusal(0)
    assert "they were not erased" in refusal(2)
    with contextlib.closing(sqlite3.connect(notes.file(2))) as database:
        assert database.execute("SELECT count(*) FROM records WHERE id LIKE 'keyed:%'").fetchone() == (3,)


def edit(statement):
    def damage(file):
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.executescript(statement)

    return damage


DAMAGE = {
    "no database": lambda file: file.write_bytes(b"no database" * 500),
    "unknown format": lambda file: flip(file, 63, bit=3),
    "earlier format": lambda file: flip(file, 63, bit=1),
    "party": edit("UPDATE collections SET party = 2"),
    "protocol": edit("INSERT INTO protocols SELECT id, 'aby2' FROM collections"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_local_parties_run_models_with_a_damaged_file_and_can_be_recovered(tmp_path, damage):
    terms = "--model", MODEL, "--tokens", 4, "--epsilon", 3, "--delta", 1e-5
    tercet("collection", "create", "notes", "--local", *terms)
    tercet("collection", "add", "notes", "--local", "a")
    tercet("collection", "release", "notes", "--local", *LABELS)
    DAMAGE[damage](tmp_path / "home/local/party0/data/collections.sqlite")
    for model in MODEL, shutil.copytree(MODEL, tmp_path / "another"):
        tercet("classify", "--local", "--model", model, "a")
    assert "--local" in tercet("collection", "budget", "notes", "--local", code=4).stderr
    tercet("cluster", "recover", "--party", 0, "--local")
    release = results("collection", "release", "notes", "--local", *LABELS)[0]
    assert (release["records"], release["budget"]["releases"]) == (1, 2)


def test_a_collection_that_has_filled_a_disk_can_be_withdrawn_from_and_deleted(notes, tmp_path, monkeypatch):
    notes.create()
    data = notes.file(0).parent
    with monkeypatch.context() as patch, notes.stopped(0):
        patch.setenv("LD_PRELOAD", str(BUILD / "tests/libdisk_quota.so"))
        patch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")

    def fill_disk():
        used = sum(file.stat().st_size for file in data.iterdir() if file.is_file())
        (data.parent / "quota").write_text(str(used))
        return used

    notes.add(*text_file(tmp_path, ["a"] * 60))
    fill_disk()
    notes.add(*["good"] * 60, "--patience", 0, code=3)
    assert len(notes.remove(*text_file(tmp_path, ["a"] * 30, "half.txt"))) == 30
    used = fill_disk()
    notes.delete()
    assert results("collection", "list", *notes.trio.flags()) == []
    assert fill_disk() < used - 200_000


def test_a_new_file_in_a_local_checkpoint_refills_no_budget(tmp_path):
    model = shutil.copytree(MODEL, tmp_path / "model")
    floor = "--epsilon", 1, "--delta", 1e-5
    tercet("model", "policy", model, "--local", *floor, "--budget-epsilon", 1, "--budget-delta", 1e-5)
    noised = "classify", "--local", "--model", model, "a", *floor, "--clip", 4
    tercet(*noised)
    (model / "notes.txt").write_text("new")
    assert "too little privacy budget" in tercet(*noised, code=4).stderr
    tercet("model", "remove", results("model", "list", "--local")[0]["name"], "--local")
    (model / "config.json").touch()
    assert "too little privacy budget" in tercet(*noised, code=4).stderr


def test_a_stored_local_floor_without_a_budget_allows_no_repeats(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_HOME", str(tmp_path / "home"))
    model = shutil.copytree(MODEL, tmp_path / "model")
    floor = "--epsilon", 1, "--delta", 1e-5
    tercet("model", "policy", model, "--local", *floor, "--budget-epsilon", 9)
    for file in tmp_path.glob("home/local/party*/data/policies.sqlite"):
        with contextlib.closing(sqlite3.connect(file)) as policies, policies:
            policies.execute("UPDATE policies SET budget_epsilon = 0, budget_delta = 0")
    noised = "classify", "--local", "--model", model, "a", *floor, "--clip", 4
    assert "--budget-epsilon" in tercet(*noised, code=4).stderr
    assert results("model", "policy", model, "--local")[0]["floor"]["epsilon"] == 1
    (model / "notes.txt").write_text("This gives the model a new name, which takes over its policy.")
    assert "pays for a single record" in tercet(*noised).stderr
    assert "too little privacy budget" in tercet(*noised, code=4).stderr


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_loses_no_answer(notes, presses):
    notes.create()
    notes.add("a")
    # While its ledger cannot be written, party 2 holds the release between the others' debits and the answer.
    with contextlib.closing(sqlite3.connect(notes.file(2).with_name("ledger.sqlite"))) as held:
        held.execute("BEGIN IMMEDIATE")
        words = map(str, notes.command("release", *LABELS, "--json", role="analyst"))
        command = subprocess.Popen(
            [BUILD / "bin/tercet", *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        with contextlib.closing(sqlite3.connect(notes.file(0).with_name("ledger.sqlite"))) as ledger:
            eventually(lambda: ledger.execute("SELECT count(*) FROM entries").fetchall() != [(0,)])
        command.send_signal(signal.SIGINT)
        assert "waiting for the answer" in command.stderr.readline()
        if presses == 2:
            command.send_signal(signal.SIGINT)
            command.wait()
    answer = command.communicate()[0]
    assert command.returncode == -signal.SIGINT
    assert json.loads(answer if presses == 1 else notes.release().stdout)["budget"]["releases"] == 1
    assert json.loads(notes.release().stdout)["budget"]["releases"] == 2


def test_a_release_that_failed_over_a_day_ago_is_named_but_not_taken_up(notes, tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_HOME", str(tmp_path / "home"))
    notes.create()
    notes.add("a")
    release = notes.command("release", *LABELS, role="analyst")
    with contextlib.closing(sqlite3.connect(notes.file(2).with_name("ledger.sqlite"))) as held:
        held.execute("BEGIN IMMEDIATE")
        with subprocess.Popen([BUILD / "bin/tercet", *map(str, release)]) as command:
            with contextlib.closing(sqlite3.connect(notes.file(0).with_name("ledger.sqlite"))) as ledger:
                eventually(lambda: ledger.execute("SELECT count(*) FROM entries").fetchall() != [(0,)])
            command.kill()
    (note,) = tmp_path.glob("home/releases/*")
    then = time.time() - 25 * 3600
    os.utime(note, (then, then))
    notes.add("b")
    anew = notes.release()
    old = re.search(r"--request-id (\S+)", anew.stderr)[1]
    assert note.name.endswith(old)
    assert json.loads(anew.stdout)["records"] == 2
    assert json.loads(anew.stdout)["budget"]["releases"] == 2
    assert results(*release, "--request-id", old)[0]["budget"]["releases"] == 2
    assert "--request-id" not in notes.release().stderr


def test_a_release_under_aby3_is_not_sent_again(notes):
    notes.create("--protocol", "aby3")
    notes.add("a")
    words = map(str, notes.command("release", *LABELS, role="analyst"))
    with contextlib.closing(sqlite3.connect(notes.file(2).with_name("ledger.sqlite"))) as held:
        held.execute("BEGIN IMMEDIATE")
        command = subprocess.Popen([BUILD / "bin/tercet", *words], stderr=subprocess.PIPE, text=True)
        with contextlib.closing(sqlite3.connect(notes.file(0).with_name("ledger.sqlite"))) as ledger:
            eventually(lambda: ledger.execute("SELECT count(*) FROM entries").fetchall() != [(0,)])
        notes.trio.parties[2].kill()
    with notes.stopped(2):
        pass
    assert "within a day of its first try, or with --request-id" in command.communicate()[1]
    assert command.returncode != 0
    assert json.loads(notes.release().stdout)["budget"]["releases"] == 1
