"""What protects a contributor's records by default, and how collections come through faults."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
import urllib.request

import pytest
from support import BUILD, ROOT, TINY, Trio, eventually, free_ports, results, tercet

MODEL = TINY / "bert-classifier"
LABELS = "--statistic", "labels", "--epsilon", 1, "--delta", 1e-5


class Notes:
    """The collection "notes" of a cluster that a test has to itself."""

    def __init__(self, trio):
        self.trio = trio
        offer = "--tasks", "classify,embed", "--protocol", "masked,aby3"
        tercet("model", "share", MODEL, "--name", "films", *offer, *trio.flags("admin"))

    def command(self, verb, *arguments, role):
        return "collection", verb, "notes", *self.trio.flags(role), *arguments

    def create(self, *more, epsilon=10, delta=1e-5):
        terms = "--model", "films", "--tokens", 4, "--epsilon", epsilon, "--delta", delta
        return results(*self.command("create", *terms, *more, role="owner"))[0]

    def delete(self):
        tercet(*self.command("delete", role="owner"))

    def add(self, *arguments, role="contributor", code=0):
        return [row["status"] for row in results(*self.command("add", *arguments, role=role), code=code)]

    def refusal(self, *arguments):
        return tercet(*self.command("add", "a", *arguments, role="contributor"), code=4).stderr

    def remove(self, *arguments, role="contributor", code=0):
        rows = results(*self.command("remove", *arguments, role=role), code=code)
        return [row["id"] for row in rows if row["status"] == "removed"]

    def release(self, code=0):
        return tercet(*self.command("release", *LABELS, "--json", role="analyst"), code=code)

    def released_records(self):
        return json.loads(self.release().stdout)["records"]

    def state(self):
        return results(*self.command("budget", role="analyst"))[0]

    def file(self, party):
        return self.trio.folder / f"party{party}/data/collections.sqlite"

    def problems(self):
        return [party["problem"] for party in results("cluster", "status", *self.trio.flags())]

    def recover(self, party):
        tercet("cluster", "recover", "--party", party, *self.trio.flags("admin"))

    @contextlib.contextmanager
    def stopped(self, party):
        self.trio.parties[party].communicate()
        yield
        self.trio.parties[party] = self.trio.start(party)
        self.trio.await_ready()

    def monitor(self, party):
        """Gives a function that reads one of the party's metrics."""
        address = f"127.0.0.1:{free_ports(1)[0]}"
        with self.stopped(party), open(self.trio.folder / f"party{party}/party.toml", "a") as config:
            config.write(f'\n[monitoring]\nlisten = "{address}"\n')

        def read(name):
            with urllib.request.urlopen(f"http://{address}/metrics") as page:
                return float(dict(line.rsplit(" ", 1) for line in page.read().decode().splitlines())[name])

        return read


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_HOME", str(tmp_path / "home"))


@pytest.fixture
def notes(tmp_path):
    with Trio(tmp_path) as running:
        yield Notes(running)


def text_file(folder, texts, name="texts.txt"):
    (folder / name).write_text("".join(f"{text}\n" for text in texts))
    return "--input", folder / name


def statuses(*arguments, code=0):
    return [row["status"] for row in results(*arguments, code=code)]


def stored_subjects(file):
    with contextlib.closing(sqlite3.connect(file)) as database:
        query = "SELECT subject FROM records WHERE collection IN (SELECT id FROM collections)"
        return {subject for (subject,) in database.execute(query)}


def flip(file, at, bit=0):
    with open(file, "r+b") as stream:
        stream.seek(at)
        byte = stream.read(1)[0]
        stream.seek(at)
        stream.write(bytes([byte ^ 1 << bit]))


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
