"""The eight clients of a chaos run: five ask for inference, one adds records, and two release statistics."""

import itertools
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from history import CONSENT, DELTA, RELEASE_EPSILON, Collection, History, Record, Release
from parties import Trio
from programs import ENCODER, REFUSED, UNAVAILABLE, Command, Run, tercet
from questions import TEXTS, Question, make_workloads


class Load:
    def __init__(self, trios: list[Trio], history: History, seed: int, think: float, patience: float) -> None:
        self.trios, self.history, self.think, self.patience = trios, history, think, patience
        rows = tercet("classify", "--json", "--clear", "fixed", "--model", ENCODER, *TEXTS).rows
        self.labels = {text: row["label"] for text, row in zip(TEXTS, rows, strict=True)}
        self.numbers = itertools.count()
        self.spent: set[str] = set()
        self.running: dict[Command, float] = {}
        self.alarm = threading.Condition()
        self.stopping = False

        steps: list[Callable[[random.Random], None]] = [self.add, self.release, self.release]
        steps += [partial(self.infer, questions) for questions in make_workloads(seed)]
        pool = ThreadPoolExecutor(len(steps))
        self.clients = [
            pool.submit(self.repeat, step, random.Random(f"{seed}/{n}")) for n, step in enumerate(steps)
        ]

    def wake(self) -> None:
        """Ends every client's pause, so that a fault finds them at work."""
        with self.alarm:
            self.alarm.notify_all()

    def has_run_since(self, moment: float) -> bool:
        """Whether a command that started before `moment` is still running."""
        return any(start < moment for start in list(self.running.values()))

    def stop(self) -> None:
        self.stopping = True
        self.wake()
        for client in self.clients:
            client.result()

    def repeat(self, step: Callable[[random.Random], None], draw: random.Random) -> None:
        while not self.stopping:
            step(draw)
            self.pause(self.think * draw.uniform(0.5, 1.5))

    def pause(self, seconds: float) -> None:
        with self.alarm:
            self.alarm.wait(0 if self.stopping else seconds)

    def run(self, role: str, *arguments: object) -> Run:
        command = Command(*arguments, *(flag for trio in self.trios for flag in trio.flags(role)))
        self.running[command] = time.monotonic()
        run = command.finish(patience=self.patience)
        del self.running[command]
        return run

    def insist(self, runs: list[Run], role: str, *arguments: object) -> None:
        """Repeats a command while its trio is unavailable, as the manual says to."""
        for _ in range(30):
            runs.append(self.run(role, *arguments))
            if runs[-1].code != UNAVAILABLE:
                return
            self.pause(1)

    def open_collection(self, draw: random.Random) -> Collection:
        """A trio's first collection whose budget is not spent, or else its last."""
        trio = draw.randrange(len(self.trios))
        own = [each for each in self.history.collections if each.trio == trio]
        return next((each for each in own if each.name not in self.spent), own[-1])

    def infer(self, questions: list[Question], draw: random.Random) -> None:
        question = draw.choice(questions)
        self.history.inferences.append((question, self.run("client", *question.arguments)))

    def add(self, draw: random.Random) -> None:
        collection, text = self.open_collection(draw), draw.choice(TEXTS)
        record = Record(f"record-{next(self.numbers)}", text, self.labels[text])
        collection.records.append(record)
        add = "collection", "add", collection.name, *CONSENT, "--id", record.id, text
        self.insist(record.runs, "contributor", *add)

    def release(self, draw: random.Random) -> None:
        collection = self.open_collection(draw)
        if not any(run.code == 0 for record in collection.records for run in record.runs):
            return
        release = Release(f"release-{next(self.numbers)}" if draw.random() < 0.7 else None)
        collection.releases.append(release)
        arguments = release_arguments(collection, release)
        if release.request_id:
            self.insist(release.runs, "analyst", *arguments)
        else:
            release.runs.append(self.run("analyst", *arguments))
        if release.runs[-1].code == REFUSED:
            self.spent.add(collection.name)


def release_arguments(collection: Collection, release: Release) -> list[object]:
    request = ["--request-id", release.request_id] if release.request_id else []
    promise = ["--epsilon", RELEASE_EPSILON, "--delta", DELTA]
    return ["collection", "release", collection.name, "--json", "--statistic", "labels", *promise, *request]
