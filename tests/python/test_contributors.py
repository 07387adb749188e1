"""What protects a contributor's records by default."""

import contextlib
import hashlib
import json
import shutil
import sqlite3
import subprocess

import pytest
from collection_support import flip, statuses, stored_subjects, text_file
from support import BUILD, results, tercet

pytestmark = pytest.mark.usefixtures("own_home")


def test_a_contributor_refuses_terms_that_it_has_not_accepted(notes):
    notes.create("--searchable", epsilon=11, delta=2e-5)
    accepted = ["--max-epsilon", 11], ["--max-delta", 2e-5], ["--allow-search"]
    for left_out in accepted:
        assert left_out[0] in notes.refusal(*(word for each in accepted if each != left_out for word in each))
    everything = [word for each in accepted for word in each]
    assert "weaker than the aby3" in notes.refusal(*everything, "--protocol", "aby3")
    assert notes.state()["records"] == 0
    assert notes.add("a", *everything) == ["added"]

    notes.delete()
    notes.create()
    assert "--allow-recreated" in notes.refusal()
    assert notes.add("a", role="client") == ["added"]
    assert notes.add("a", "--allow-recreated") == ["added"]
    assert notes.add("a") == ["present"]


def test_tokens_are_kept_only_where_terms_is_named(notes):
    assert "terms" not in notes.create()["statistics"]
    notes.delete()
    assert notes.create("--statistics", "terms")["statistics"] == ["terms"]
    assert notes.add("a", "--allow-texts") == ["added"]


def test_a_file_that_grows_is_added_once_and_withdrawn_whole(notes, tmp_path):
    notes.create()
    assert notes.add(*text_file(tmp_path, ["a", "a"])) == ["added", "added"]
    shutil.rmtree(tmp_path / "home")
    tercet("cluster", "refresh", *notes.trio.flags("admin"))
    grown = text_file(tmp_path, ["bad", "a", "a", "a"])
    assert notes.add(*grown) == ["added", "present", "present", "added"]
    assert notes.released_records() == 4
    assert len(notes.remove(*grown)) == 4
    assert notes.state()["records"] == 0


def test_what_was_added_again_is_found_in_a_file_that_has_changed(notes, tmp_path):
    notes.create()
    notes.add(*text_file(tmp_path, ["good", "bad"]))
    assert notes.add(*text_file(tmp_path, ["good", "bad", "film"]), "--again") == ["added"] * 3
    changed = text_file(tmp_path, ["a", "good", "bad", "film"])
    assert notes.add(*changed) == ["added", "present", "present", "present"]
    assert len(notes.remove(*changed)) == 6
    assert notes.state()["records"] == 0


def test_withdrawing_a_file_finds_the_rows_that_it_no_longer_has(notes, tmp_path):
    notes.create()
    notes.add("film")
    notes.add("was", "--id", "0" * 32)
    notes.add(*text_file(tmp_path, ["the"], "other.txt"))
    notes.add(*text_file(tmp_path, ["good", "bad", "a"]))
    notes.add(*text_file(tmp_path, ["good", "not"]))
    assert len(notes.remove(*text_file(tmp_path, ["good", "end"]))) == 4
    assert notes.state()["records"] == 3


def test_a_row_that_has_moved_to_another_file_goes_with_that_one(notes, tmp_path):
    notes.create()
    notes.add(*text_file(tmp_path, ["good", "bad"]))
    other = text_file(tmp_path, ["bad"], "other.txt")
    assert notes.add(*other) == ["present"]
    remove = notes.command("remove", *text_file(tmp_path, ["good"]), role="contributor")
    assert statuses(*remove, code=4) == ["removed", "kept"]
    assert len(notes.remove(*other)) == 1
    assert notes.state()["records"] == 0


@pytest.mark.parametrize("loss", ["journal", "name"])
def test_withdrawing_a_file_whose_past_is_unknown_names_what_may_remain(notes, tmp_path, loss):
    notes.create()
    notes.add(*text_file(tmp_path, ["good", "bad"]))
    (tmp_path / "texts.txt").unlink()
    if loss == "journal":
        shutil.rmtree(tmp_path / "home")
    edited = text_file(tmp_path, ["good"], "renamed.txt" if loss == "name" else "texts.txt")
    rows = results(*notes.command("remove", *edited, role="contributor"), code=4)
    assert [row["status"] for row in rows] == ["removed", "unmatched"]
    notes.remove(rows[1]["id"])
    assert notes.state()["records"] == 0


def test_withdrawing_a_file_names_the_rows_that_a_pipe_may_have_added_from_it(notes, tmp_path):
    notes.create()
    notes.add("film")
    piped = notes.command("add", "--input", "-", role="contributor")
    _, deleted = results(*piped, text="good\nbad\n")
    other = text_file(tmp_path, ["the"], "other.txt")
    notes.add(*other)
    assert len(notes.remove(*other)) == 1
    rows = results(*notes.command("remove", *text_file(tmp_path, ["good"]), role="contributor"), code=4)
    assert [row["status"] for row in rows] == ["removed", "unmatched"]
    assert rows[1]["id"] == deleted["id"]


def test_withdrawing_a_link_finds_what_it_led_to_before(notes, tmp_path):
    notes.create()
    link = tmp_path / "latest.txt"
    for name, texts in {"v1.txt": ["good", "bad"], "v2.txt": ["good", "a"], "v3.txt": ["the"]}.items():
        link.unlink(missing_ok=True)
        link.symlink_to(text_file(tmp_path, texts, name)[1])
        notes.add("--input", link)
    assert len(notes.remove(*text_file(tmp_path, ["end"], "v3.txt"))) == 1
    assert len(notes.remove("--input", f"{tmp_path}/home/.././latest.txt")) == 3
    assert notes.state()["records"] == 0


def test_files_that_were_read_through_one_descriptor_stay_apart(notes, tmp_path):
    notes.create()
    for verb, text in ("add", "good"), ("add", "bad"), ("remove", "bad"):
        words = map(str, notes.command(verb, "--input", "/dev/stdin", role="contributor"))
        with open(text_file(tmp_path, [text], f"{text}.txt")[1]) as file:
            subprocess.run([BUILD / "bin/tercet", *words], stdin=file, check=True)
    assert notes.state()["records"] == 1


def test_a_file_that_was_deleted_loses_no_record_in_silence(notes, tmp_path):
    notes.create()
    january = text_file(tmp_path, ["good", "bad"], "january.txt")
    both, moved = results(*notes.command("add", *january, role="contributor"))
    january[1].unlink()
    notes.add(*text_file(tmp_path, ["good", "bad"]))
    done = tercet(
        *notes.command("remove", *text_file(tmp_path, ["good"]), "--json", role="contributor"), code=4
    )
    rows = map(json.loads, done.stdout.splitlines())
    assert {row["id"]: row["status"] for row in rows} == {both["id"]: "removed", moved["id"]: "kept"}
    assert f"also came from {january[1]}" in done.stderr
    assert notes.state()["records"] == 1


def test_repeating_a_withdrawal_takes_no_other_contributors_record(notes):
    terms = "--model", "films", "--tokens", 4, "--epsilon", 1, "--delta", 1e-5, "--searchable"
    tercet(*notes.command("create", *terms, role="admin"))
    for role in "admin", "contributor":
        notes.add("a", "--id", "r1", "--allow-search", role=role)
    assert notes.remove("r1", role="admin") == ["r1"]
    assert notes.remove("r1", role="admin", code=2) == []
    assert notes.remove("r1", "--all-contributors", role="client", code=2) == []
    assert notes.remove("r1", "--all-contributors", role="admin") == ["r1"]


def test_ids_are_hidden_and_each_contributors_own(notes):
    notes.create("--searchable")
    address, longest = "ada@example.org", "é" * 128
    mine = "--allow-search", "--id", address
    assert notes.add("good", "a", *mine, "--id", longest) == ["added", "added"]
    assert notes.add("bad", *mine, code=4) == ["conflict"]
    assert notes.add("bad", *mine, role="client") == ["added"]
    for party in range(3):
        assert address.encode() not in notes.file(party).read_bytes()
        assert address not in (notes.trio.folder / f"party{party}.log").read_text()

    found = results(*notes.command("search", "--query", "a", role="owner"))
    assert sorted(row["id"] for row in found) == [address, address, longest]
    assert notes.remove(address, role="client") == [address]
    assert notes.remove(longest, role="client", code=2) == []
    assert notes.remove(longest, "--all-contributors", role="owner") == [longest]
    assert notes.add("good", *mine) == ["present"]


def test_a_subjects_cap_spans_contributors_and_shows_them_nothing(notes):
    notes.create("--max-per-subject", 2, epsilon=1e6)
    for role in "contributor", "client":
        added = notes.add("a", "good", "bad", "--subject", "ada", "--max-epsilon", 1e6, role=role, code=4)
        assert added == ["added", "added", "subject_full"]

    def release(epsilon):
        flags = "--statistic", "labels", "--epsilon", epsilon, "--delta", 1e-5
        return results(*notes.command("release", *flags, role="analyst"))[0]

    faint = release(1e5)
    assert (faint["records"], round(sum(faint["counts"].values()))) == (2, 2)
    # Each is 1 or 4 about half the time, whatever the subjects, and however many each contributor has.
    assert {1, 4} <= {release(0.1)["records"] for _ in range(32)} <= {1, 2, 3, 4}
    assert len(notes.remove("--subject", "ada", role="owner")) == 4


def test_subjects_are_hashed_under_a_key_that_outlasts_a_party(notes):
    notes.create("--max-per-subject", 1)
    notes.add("a", "--subject", "ada")
    with contextlib.closing(sqlite3.connect(notes.file(0))) as database:
        (name,) = database.execute("SELECT id FROM collections").fetchone()
    guess = hashlib.sha256(f"tercet subject 1 {name}ada".encode()).hexdigest()
    assert all(guess.encode() not in notes.file(party).read_bytes() for party in range(3))

    tercet("cluster", "refresh", *notes.trio.flags("admin"))
    with notes.stopped(1):
        flip(notes.file(1), 0)
    notes.recover(1)
    assert notes.add("good", "--subject", "ada", code=4) == ["subject_full"]
    notes.add("good", "--subject", "ada", role="client")
    assert len(stored_subjects(notes.file(1))) == 1
    tercet(*notes.command("revoke", "--everyone", "--may", "add", role="owner"))
    assert len(notes.remove("--subject", "ada")) == 1
    assert len(notes.remove("--subject", "ada", role="owner")) == 1
