#!/usr/bin/env python3
"""Follows docs/operations.md as three operators and two clients, and checks what it promises.

Each is a Unix user of its own in a network namespace of its own, and runs the guide's own blocks.
Needs root, iproute2 and built programs.
"""

import argparse
import json
import math
import operator
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OPERATORS = ["operator0", "operator1", "operator2"]
CLIENTS = ["owner", "reader"]
NAMES = ["a.example", "b.example", "c.example"]
FIRST_USER = 61000
TASKS = {"generate": "generate --max-tokens 4", "embed": "embed"}
PROMPT = "Once upon a time"


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise SystemExit(f"error: {complaint}")


def wait_until(condition: Callable[[], object], what: str) -> float:
    """Returns the seconds that it took."""
    start = time.monotonic()
    while not condition():
        require(time.monotonic() < start + 300, f"gave up waiting until {what}")
        time.sleep(0.05)
    return time.monotonic() - start


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)


@dataclass
class Block:
    people: list[str]
    commands: str


def read_guide() -> dict[str, list[Block]]:
    """The blocks under each heading."""
    groups = {
        "Each operator": OPERATORS,
        "Each client": CLIENTS,
        "The owner": ["owner"],
        "The reader": ["reader"],
    }
    sections = {}
    for section in (ROOT / "docs/operations.md").read_text().split("\n## ")[1:]:
        blocks = []
        for who, commands in re.findall(r"```sh\n(.*?)\n(.*?)```", section, re.DOTALL):
            people = groups.get(who.removeprefix("# ")) or [OPERATORS[int(n)] for n in re.findall(r"\d", who)]
            require(people, f"a block of the guide starts with {who!r}, which names nobody")
            blocks.append(Block(people, commands))
        if blocks:
            sections[section.split("\n")[0]] = blocks
    return sections


class World:
    """Five machines on one switch, with no way out."""

    def __init__(self, stack: ExitStack, programs: Path, model: Path, task: str) -> None:
        self.stack = stack
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tercet-guide-")))
        self.root.chmod(0o755)
        for program in ["tercet", "mpc-party"]:
            shutil.copy(programs / program, self.root)
        subprocess.run(["cp", "-rL", "--no-preserve=mode", model, self.root / model.name], check=True)
        (self.root / "hosts").write_text("".join(f"192.0.2.{n + 1} {name}\n" for n, name in enumerate(NAMES)))
        (self.root / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        self.variables = {
            "PATH": f"{self.root}:{os.environ['PATH']}",
            "HOSTS": ",".join(f"{name}:7000" for name in NAMES),
            "MODEL": str(self.root / model.name),
            "TASK": TASKS[task],
        }
        self.switch = self.add_namespace("switch")
        ip(f"-n {self.switch} link add bridge up type bridge")
        for number, person in enumerate(OPERATORS + CLIENTS):
            self.add_machine(person, number)

    def namespace(self, name: str) -> str:
        return f"{self.root.name}-{name}"

    def add_namespace(self, name: str) -> str:
        ip(f"netns add {self.namespace(name)}")
        self.stack.callback(self.remove_namespace, name)
        return self.namespace(name)

    def remove_namespace(self, name: str) -> None:
        self.signal(name, signal.SIGKILL)
        ip(f"netns delete {self.namespace(name)}")

    def add_machine(self, person: str, number: int) -> None:
        namespace = self.add_namespace(person)
        ip(f"-n {self.switch} link add {person} up master bridge type veth peer name wire netns {namespace}")
        ip(f"-n {namespace} address add 192.0.2.{number + 1}/24 dev wire")
        for device in ["lo", "wire"]:
            ip(f"-n {namespace} link set {device} up")
        for folder in [self.root / person, self.root / person / "inbox", self.root / person / "outbox"]:
            folder.mkdir(mode=0o700)
            os.chown(folder, FIRST_USER + number, FIRST_USER + number)

    def processes(self, person: str) -> list[int]:
        listing = subprocess.check_output(["ip", "netns", "pids", self.namespace(person)], text=True)
        return [int(process) for process in listing.split()]

    def signal(self, person: str, number: signal.Signals) -> None:
        for process in self.processes(person):
            with suppress(ProcessLookupError):
                os.kill(process, number)

    def plug(self, person: str, connected: bool) -> None:
        """Packets of a machine that is unplugged vanish, and neither end is told."""
        ip(f"-n {self.switch} link set {person} {'master bridge' if connected else 'nomaster'}")

    def run(self, person: str, commands: str) -> subprocess.CompletedProcess[str]:
        number = (OPERATORS + CLIENTS).index(person)
        user = FIRST_USER + number
        enter = (
            f"for file in hosts resolv.conf; do mount --bind {self.root}/$file /etc/$file || exit; done; "
            f'exec setpriv --reuid {user} --regid {user} --clear-groups bash -euc "$0"'
        )
        home = self.root / person
        # A party that a block leaves running would hold a pipe open.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            code = subprocess.call(
                ["ip", "netns", "exec", self.namespace(person), "sh", "-c", enter, commands],
                cwd=home,
                env={**self.variables, "HOME": str(home), "USER": person, "N": str(number)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                timeout=1200,
            )
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(commands, code, out.read(), err.read())

    def must(self, person: str, commands: str) -> str:
        result = self.run(person, commands)
        require(
            result.returncode == 0, f"{person} ran\n{commands}\nand got {result.returncode}: {result.stderr}"
        )
        return result.stdout

    def follow(self, block: Block) -> None:
        for person in block.people:
            changes_trust = re.search(
                r"operator (pin|admit|revoke|switch)", block.commands
            ) and self.processes(person)
            reloads = self.log(person).count("reloaded keys and trust")
            self.hand_over(person, self.must(person, block.commands))
            if changes_trust:
                self.await_log(person, "reloaded keys and trust", reloads)

    def hand_over(self, sender: str, printed: str) -> None:
        """The file goes to everyone, and so does the fingerprint that its maker was shown."""
        for file in (self.root / sender / "outbox").iterdir():
            require("PRIVATE KEY" not in file.read_text(), f"{sender} sent a key")
            self.variables[file.stem.upper()] = re.findall(r"\b[0-9a-f]{64}\b", printed)[0]
            for person in OPERATORS + CLIENTS:
                shutil.copy(file, self.root / person / "inbox")
            file.unlink()

    def log(self, person: str) -> str:
        file = self.root / person / "party.log"
        return file.read_text() if file.exists() else ""

    def await_log(self, person: str, text: str, before: int) -> float:
        return wait_until(lambda: self.log(person).count(text) > before, f"{person} logs {text!r}")

    def status(self, person: str = "owner") -> list[dict[str, Any]]:
        printed = self.run(person, "tercet cluster status --cluster me/client.toml --json").stdout
        return [json.loads(line) for line in printed.splitlines()]

    def await_ready(self) -> float:
        return wait_until(lambda: [party["ready"] for party in self.status()] == [True] * 3, "all are ready")


class Load:
    """Clients that run the model again and again, and compare each answer with the cleartext engine's."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.request = f'tercet $TASK --json "{PROMPT}"'
        self.expected = json.loads(world.must("owner", f'{self.request} --clear float --model "$MODEL"'))
        self.outcomes: dict[str, list[str]] = {person: [] for person in CLIENTS}
        self.stopping = threading.Event()
        self.rounds = [0] * 2 * len(CLIENTS)
        self.threads = [threading.Thread(target=self.repeat, args=each) for each in enumerate(CLIENTS * 2)]
        for thread in self.threads:
            thread.start()

    def is_right(self, answer: dict[str, Any]) -> bool:
        if "ids" in answer:
            return bool(answer["ids"] == self.expected["ids"])
        wanted = self.expected["embedding"]
        return math.dist(answer["embedding"], wanted) < 0.05 * math.hypot(*wanted)

    def repeat(self, thread: int, person: str) -> None:
        while not self.stopping.is_set():
            result = self.world.run(person, f"{self.request} --cluster me/client.toml --model demo")
            if result.returncode != 0:
                self.outcomes[person].append(f"exit {result.returncode}: {result.stderr}")
            else:
                self.outcomes[person].append("right" if self.is_right(json.loads(result.stdout)) else "wrong")
            self.rounds[thread] += 1

    def await_turnover(self) -> None:
        """Until every request that is running now has ended."""
        ended = list(self.rounds)
        wait_until(lambda: all(map(operator.gt, self.rounds, ended)), "requests have ended")

    def require_right(self, person: str) -> None:
        others = [outcome for outcome in self.outcomes[person] if outcome != "right"]
        require(not others, f"{len(others)} of {person}'s requests went wrong: {others[:3]}")

    def stop(self) -> None:
        self.stopping.set()
        for thread in self.threads:
            thread.join()


def check_separation(world: World) -> None:
    for person in OPERATORS + CLIENTS:
        readable = world.must(person, f"grep -rlsI 'PRIVATE KEY' {world.root} || true").split()
        require(
            [Path(file).parents[1].name for file in readable] == [person], f"{person} can read {readable}"
        )
    print("Each of the five can read one key: their own.")


def check_changes_under_load(world: World, guide: dict[str, list[Block]]) -> None:
    load = Load(world)
    world.stack.callback(load.stop)
    parties = [world.processes(person) for person in OPERATORS]
    load.await_turnover()
    logged = {person: len(world.log(person)) for person in OPERATORS}
    for block in guide.pop("Rotate a party's key") + guide.pop("Rotate a client's key"):
        world.follow(block)
        if "operator switch" in block.commands:
            world.await_log("operator1", "the links use the new certificate", 0)
        load.await_turnover()
    for person in CLIENTS:
        load.require_right(person)
    for person in OPERATORS:  # A client's retry would hide a failure.
        troubles = re.findall(r".*(?:warning|unavailable).*", world.log(person)[logged[person] :])
        require(not troubles, f"{person} logged {troubles[:3]}")
    in_use = {each["fingerprint"] for party in world.status() for each in party["certificates"]}
    require(
        in_use == {world.variables[name] for name in ["PARTY0", "PARTY1_NEXT", "PARTY2", "OWNER_NEXT"]},
        "old keys",
    )
    count = sum(map(len, load.outcomes.values()))
    print(f"Both rotations: {count} requests, all right, and none failed at a party.")

    for block in guide.pop("Revoke"):
        world.follow(block)
    load.await_turnover()
    before = len(load.outcomes["reader"])
    load.await_turnover()
    load.stop()
    since = load.outcomes["reader"][before:]
    require(all(outcome.startswith("exit 4") for outcome in since), f"the revoked client got {since}")
    load.require_right("owner")
    require(parties == [world.processes(person) for person in OPERATORS], "a party has restarted")
    count = len(load.outcomes["owner"])
    print(f"Revocation: the reader is refused, and all {count} of the owner's requests were right.")


def check_outage(world: World, what: str, set_working: Callable[[bool], None]) -> None:
    complaint = "party 2 at c.example:7000 is unavailable"
    before = {person: world.log(person).count(complaint) for person in OPERATORS[:2]}
    set_working(False)
    noticed = sum(world.await_log(person, complaint, count) for person, count in before.items())
    status = world.status()
    faults = [status[2]["fault"], status[0]["links"][1]["fault"], status[1]["links"][1]["fault"]]
    require(faults == ["network"] * 3, f"the status of a party that is {what} is {status}")
    set_working(True)
    healed = world.await_ready()
    print(f"Party 2 {what}: both peers knew after {noticed:.1f} s. Back, it was ready in {healed:.1f} s.")
    require(noticed < 10, "that took too long")


def check_diagnosis(world: World) -> None:
    check_outage(
        world, "frozen", lambda on: world.signal("operator2", signal.SIGCONT if on else signal.SIGSTOP)
    )
    check_outage(world, "cut off", lambda on: world.plug("operator2", on))
    world.must(
        "owner",
        "cp -r me lost && sed -i 's/a.example/d.example/; s/b.example:7000/b.example:7001/' lost/*.toml",
    )
    world.must("owner", "cp inbox/party1.crt lost/pinned2.crt")
    printed = world.run("owner", "tercet cluster status --cluster lost/client.toml").stdout
    causes = re.findall(r"client -> party \d +\S+ +(\S+)", printed)
    require(causes == ["name", "port", "certificate"], f"the status of a wrong configuration is\n{printed}")
    print("The status tells a wrong name, port and certificate apart.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    parser.add_argument(
        "--model", type=Path, default=ROOT.parent / "shared/data/stories260K.gguf", help="A path"
    )
    parser.add_argument("--task", choices=TASKS, default="generate")
    arguments = parser.parse_args()
    require(
        os.geteuid() == 0 and shutil.which("ip"), "this needs root and iproute2, for its users and namespaces"
    )
    require(
        arguments.model.exists(), f"there is no {arguments.model}. Give a checkpoint's path with --model."
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))

    guide = read_guide()
    with ExitStack() as stack:
        world = World(stack, arguments.programs, arguments.model, arguments.task)
        for block in guide.pop("Set up the parties"):
            world.follow(block)
        for person in OPERATORS:
            world.await_log(person, "linked to party", 1)
        for block in guide.pop("Admit clients") + guide.pop("Serve a model"):
            world.follow(block)
        print(f"Three operators serve {arguments.model.name}.")
        check_separation(world)
        check_changes_under_load(world, guide)
        check_diagnosis(world)
    require(not guide, f"the commands under {list(guide)} were not run")


if __name__ == "__main__":
    main()
