"""What the tests of collections share."""

import contextlib
import json
import sqlite3

from support import TINY, free_ports, read_metrics, results, tercet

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
        port = free_ports(1)[0]
        with self.stopped(party), open(self.trio.folder / f"party{party}/party.toml", "a") as config:
            config.write(f'\n[monitoring]\nlisten = "127.0.0.1:{port}"\n')
        return lambda name: read_metrics(port)[name]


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
