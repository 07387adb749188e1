"""Collections that earlier versions stored."""

import contextlib
import json
import shutil
import sqlite3

import pytest
from collection_support import LABELS, MODEL, statuses, stored_subjects, text_file
from support import BUILD, ROOT, results, tercet

pytestmark = pytest.mark.usefixtures("own_home")


def open_sample(name, folder):
    """scripts/make_stored_state.sh wrote these homes. Gives what was spent then."""
    shutil.copytree(ROOT / "tests/data/stored" / name, folder / "home")
    (note,) = (folder / "home/local/checkpoints").iterdir()
    lines = note.read_text().splitlines()
    note.write_text("".join(f"{line}\n" for line in [*lines[:-1], MODEL]))
    return json.loads((folder / "home/released.json").read_text())


@pytest.mark.parametrize("sample", ["version-4-home", "version-4-keyed-home"])
def test_stored_records_and_budgets_are_whole(sample, tmp_path):
    before = open_sample(sample, tmp_path)

    def run(verb, *arguments):
        return results("collection", verb, "visits", "--local", *arguments)

    again = run("release", *LABELS, "--request-id", "first")[0]
    assert (again["repeated"], again["counts"], again["budget"]) == (True, before["counts"], before["budget"])
    given = run("add", "a", "bad", "--id", "ada@example.org", "--id", "bob@example.org")
    assert [row["status"] for row in given] == ["present", "added"]
    assert statuses("collection", "add", "visits", "--local", "bad", "--id", "ada@example.org", code=4) == [
        "conflict"
    ]
    assert b"bob@" not in (tmp_path / "home/local/party0/data/collections.sqlite").read_bytes()
    grown = text_file(tmp_path, ["good", "good", "bad"])
    assert [row["status"] for row in run("add", *grown)] == ["present", "present", "added"]
    assert run("release", *LABELS)[0]["records"] == 5
    assert len(run("remove", *grown)) == 3
    assert len(run("remove", "ada@example.org", "bob@example.org")) == 2
    state = run("budget")[0]
    assert (state["records"], state["budget"]["releases"]) == (0, 2)


def test_stored_records_that_were_added_again_are_found(tmp_path):
    open_sample("version-4-again-home", tmp_path)
    assert len(results("collection", "remove", "visits", "--local", *text_file(tmp_path, ["good"] * 2))) == 3


def test_stored_records_that_a_changed_file_misses_are_not_added_twice(tmp_path):
    open_sample("version-4-home", tmp_path)
    changed = "visits", "--local", *text_file(tmp_path, ["bad", "good", "good"])
    assert "holds 2 records" in tercet("collection", "add", *changed, code=4).stderr
    assert statuses("collection", "add", "visits", "--local", "film", "--new-texts") == ["added"]
    assert statuses("collection", "add", "visits", "--local", "film") == ["present"]
    tercet("collection", "add", "visits", "--local", "film", "a", code=4)
    rows = results("collection", "remove", *changed, code=4)
    assert [row["status"] for row in rows] == ["unmatched"] * 2
    tercet("collection", "remove", "visits", "--local", *(row["id"] for row in rows))
    assert statuses("collection", "add", *changed) == ["added"] * 3
    assert results("collection", "budget", "visits", "--local")[0]["records"] == 5


def test_the_advice_after_an_interrupted_addition_works_beside_stored_records(tmp_path, monkeypatch):
    open_sample("version-4-home", tmp_path)
    add = "collection", "add", "visits", "--local"
    tercet(*add, "film", "--new-texts")
    party = tmp_path / "home/local/party0"
    (party / "quota").write_text(
        str(sum(file.stat().st_size for file in (party / "data").iterdir() if file.is_file()))
    )
    texts = ["bad"] * 60
    with monkeypatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(BUILD / "tests/libdisk_quota.so"))
        patch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
        assert "with --new-texts in place of --again" in tercet(*add, *texts, "--again", code=3).stderr
    tercet(*add, *texts, "--new-texts")
    assert results("collection", "budget", "visits", "--local")[0]["records"] == 64


def test_a_stored_key_for_subjects_and_a_files_notes_serve(tmp_path):
    open_sample("version-4-subjects-home", tmp_path)
    people = "people", "--local"
    assert statuses("collection", "add", *people, "a", "--subject", "ada", code=4) == ["subject_full"]
    # Only the notes say that the other record is another file's.
    source = *text_file(tmp_path, ["who,text", "bob,bad"], "in.csv"), "--subject-column", "who"
    assert statuses("collection", "remove", *people, *source) == ["removed"]
    assert statuses("collection", "remove", *people, "--subject", "ada") == ["removed"]


def test_stored_subjects_keep_their_cap_and_are_keyed_once_withdrawn(tmp_path):
    for party in range(3):
        data = tmp_path / f"home/local/party{party}/data"
        shutil.copytree(ROOT / f"tests/data/stored/version-2-privacy-party{party}", data)
        (data / "replicated-z64").mkdir()
        shutil.copy(
            ROOT / f"tests/data/stored/version-2-tiny-party{party}.shares",
            data / "replicated-z64/tiny.shares",
        )
    add = "collection", "add", "notes", "--local", "--max-epsilon", 1e6, "--subject", "ada"
    good = "The film was good."
    assert statuses(*add, good, good, "--id", 1, "--id", 2) == ["present", "present"]
    edited = statuses(*add, good, "The film was bad.", "a", "--id", 1, "--id", 2, "--id", 9, code=4)
    assert edited == ["present", "conflict", "subject_full"]
    assert (
        len(statuses("collection", "remove", "notes", "--local", "--subject", "ada", "--subject", "bob")) == 3
    )
    assert statuses(*add, good) == ["added"]
    assert [subject[:6] for subject in stored_subjects(data / "collections.sqlite")] == ["keyed:"]


def test_withdrawing_stored_records_by_file_draws_no_key(tmp_path):
    open_sample("version-4-home", tmp_path)
    assert len(results("collection", "remove", "visits", "--local", *text_file(tmp_path, ["good"] * 2))) == 2
    file = tmp_path / "home/local/party0/data/collections.sqlite"
    with contextlib.closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT id FROM records WHERE collection LIKE '% keys'").fetchall() == []
