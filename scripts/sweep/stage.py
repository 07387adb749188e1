"""A cluster, the inputs that cases need, and a timed call through each interface.

An input is made when a case first names it. That happens while the arguments of the timed call are evaluated,
and so off the clock.
"""

import contextlib
import importlib
import os
import random
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from meter import Cost, cpu_seconds, peak_bytes, restart_peak, run_program, timed
from support import BUILD, TINY, Gateway, Trio, free_ports, read_metrics, results, tercet, write_reranker

WORDS = (
    "a an the of in on was is and but not very film story actor night city river doctor patient train army "
    "letter garden winter dull fine late old small funny walked wrote found lost came Anna London 1984"
).split()
TERMS = "--epsilon", 10, "--delta", 1e-5, "--tokens", 6
LOST = 2  # The party that is stopped, or loses its disk.


class Absent(Exception):
    """This build lacks an interface."""


def texts(count: int, words: int = 9) -> list[str]:
    """Of uneven lengths, all different, and the same on every run."""
    draw = random.Random(count)
    return [f"{' '.join(draw.choices(WORDS, k=draw.randint(1, words)))} {each}" for each in range(count)]


class Stage(contextlib.ExitStack):
    def __init__(self, folder: Path, device: str, encoder: str, decoder: str) -> None:
        super().__init__()
        self.folder, self.device = folder, device
        self.checkpoints = {
            "classifier": TINY / "bert-classifier",
            "tagger": TINY / "bert-tagger",
            "reranker": write_reranker(folder / "reranker"),
            "chatter": TINY / "qwen2",
            "encoder": encoder,
            "decoder": decoder,
        }
        self.models: set[str] = set()
        self.collections: set[str] = set()
        self.monitors = free_ports(3)
        self.trio = self.enter_context(Trio(folder, self.configure))
        self.admin = self.trio.flags("admin")

    def configure(self, party: int, text: str) -> str:
        text = text.replace('device = "auto"', f'device = "{self.device}"')
        monitoring = f'[monitoring]\nlisten = "127.0.0.1:{self.monitors[party]}"'
        return f"{text}\n[limits]\nmax_loaded_models = 16\n{monitoring}\n"

    # Inputs

    def file(self, count: int, words: int = 9) -> tuple[object, ...]:
        path = self.folder / "texts.txt"
        path.write_text("\n".join(texts(count, words)))
        return "--input", path

    def sharing(self, name: str) -> tuple[object, ...]:
        """The command that shares a model which the parties do not have."""
        if name in self.models:
            tercet("model", "remove", name, *self.admin)
        self.models.add(name)
        tasks = {"classifier": "classify,embed", "encoder": "embed", "decoder": "generate,score"}
        offer = ("--tasks", tasks[name]) if name in tasks else ()
        protocols = ("--protocol", "masked,replicated,aby3,bgw") if name == "classifier" else ()
        return "model", "share", self.checkpoints[name], "--name", name, *offer, *protocols

    def model(self, name: str) -> str:
        if name not in self.models:
            tercet(*self.sharing(name), *self.admin)
        return name

    def unloaded(self, name: str) -> str:
        """A model that is only on the parties' disks."""
        self.model(name)
        for party in range(3):
            self.stop(party)
            self.start(party)
        self.trio.await_ready()
        return name

    def adding(self, records: int) -> tuple[object, ...]:
        """The command that fills an empty collection."""
        name = self.empty_collection(f"of-{records}")
        flags = "--truncate", "--allow-search", "--allow-recreated", "--batch-tokens", 8192
        return "collection", "add", name, *self.file(records), *flags

    def empty_collection(self, name: str) -> str:
        self.delete(self.collections & {name})
        kinds = "--statistics", "labels,mean,terms,attention", "--searchable"
        tercet("collection", "create", name, "--model", self.model("classifier"), *TERMS, *kinds, *self.admin)
        self.collections.add(name)
        return name

    def collection(self, records: int) -> str:
        if f"of-{records}" not in self.collections:
            tercet(*self.adding(records), *self.admin)
        return f"of-{records}"

    def delete(self, collections: set[str]) -> None:
        for name in collections:
            tercet("collection", "delete", name, *self.admin)
        self.collections -= collections

    def only(self, kept: str) -> None:
        """Leaves the parties one model, or one collection and its model."""
        self.delete(self.collections - {kept})
        for name in self.models - {"classifier" if self.collections else kept}:
            tercet("model", "remove", name, *self.admin)
            self.models.remove(name)

    def stop(self, party: int) -> None:
        self.trio.parties[party].communicate()

    def start(self, party: int) -> None:
        self.trio.parties[party] = self.trio.start(party)

    # Timed calls

    def sent(self) -> list[tuple[float, float]]:
        pages = map(read_metrics, self.monitors)
        return [(page["tercet_peer_bytes_total"], page["tercet_rounds_total"]) for page in pages]

    def measure(self, work: Callable[[], Cost]) -> Cost:
        """Adds what the parties count between them, since not every call reports its traffic."""
        parties = [party.pid for party in self.trio.parties]
        before, cpu = self.sent(), sum(map(cpu_seconds, parties))
        for party in parties:
            restart_peak(party)
        cost = timed(work)
        cost.party_cpu_seconds = sum(map(cpu_seconds, parties)) - cpu
        cost.party_memory_bytes = max(map(peak_bytes, parties))
        pairs = list(zip(before, self.sent(), strict=True))
        cost.bytes = max(cost.bytes, int(sum(now[0] - then[0] for then, now in pairs)))
        cost.rounds = cost.rounds or int(max(now[1] - then[1] for then, now in pairs))
        return cost

    def command(self, *words: object, text: str = "") -> Cost:
        return self.measure(lambda: run_program([BUILD / "bin/tercet", *words, *self.admin], text))

    def alone(self, command: Sequence[object]) -> Cost:
        """A program with parties of its own. An untimed run first shares its model with them."""
        if not os.path.exists(str(command[0])):
            raise Absent(f"there is no {command[0]}")
        run_program(command)
        return timed(lambda: run_program(command))

    def local(self, *words: object) -> Cost:
        return self.alone([BUILD / "bin/tercet", *words, "--local", "--device", self.device])

    def example(self, name: str, *words: object) -> Cost:
        return self.alone([BUILD / f"bin/example-{name}", *words])

    def bench(self, *words: object) -> Cost:
        """A benchmark that sets itself up, and reports its own time."""
        found = results("bench", *words, "--device", self.device)[0]
        return Cost(found["seconds"], found["bytes"], found["rounds"])

    @cached_property
    def client(self) -> Any:
        try:
            importlib.import_module("tercet._native")
        except ImportError as error:
            raise Absent(str(error)) from error
        return self.enter_context(importlib.import_module("tercet").connect(self.trio.config("admin")))

    def open(self, model: str) -> Any:
        return self.client.open(self.model(model))

    def python(self, method: Callable[..., object], *arguments: object, **options: object) -> Cost:
        def work() -> Cost:
            restart_peak(os.getpid())
            method(*arguments, **options)
            return Cost(client_memory_bytes=peak_bytes(os.getpid()))

        return self.measure(work)

    def gateway(self, route: str, model: str, **body: object) -> Cost:
        with Gateway(*self.admin, "--model", self.model(model)) as gateway:
            process = gateway.process.pid

            def work() -> Cost:
                status, reply = gateway.send(route, body)
                if status != 200:
                    raise RuntimeError(f"status {status}: {reply}")
                return Cost(client_memory_bytes=peak_bytes(process))

            before = cpu_seconds(process)
            cost = self.measure(work)
            cost.client_cpu_seconds = cpu_seconds(process) - before
            return cost

    def withdraw(self, records: int) -> Cost:
        name = self.collection(records)
        cost = self.command("collection", "remove", name, *self.file(records))
        self.delete({name})
        return cost

    def restart(self, kept: str) -> Cost:
        """From a party's start until the cluster is ready."""
        self.only(kept)
        self.stop(LOST)

        def work() -> Cost:
            self.start(LOST)
            self.trio.await_ready()
            party = self.trio.parties[LOST].pid
            return Cost(party_cpu_seconds=cpu_seconds(party), party_memory_bytes=peak_bytes(party))

        return timed(work)

    def refresh(self, kept: str) -> Cost:
        self.only(kept)
        return self.command("cluster", "refresh")

    def recover(self, kept: str) -> Cost:
        self.only(kept)
        self.stop(LOST)
        shutil.rmtree(self.trio.folder / f"party{LOST}/data")
        self.start(LOST)
        self.trio.await_ready()
        return self.command("cluster", "recover", "--party", LOST)
