"""Gives a harness a network and processes of its own, which the kernel removes however it ends."""

import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

FOLDER_VARIABLE = "TERCET_HARNESS_FOLDER"

Harness = Callable[[Path], list[str]]
"""Works in a folder, and returns what was wrong."""


def run_inside(harness: Harness, folder: Path) -> NoReturn:
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)  # For `ip netns`.
    ip("link set lo up")
    try:
        problems = harness(folder)
    except BaseException:
        problems = [traceback.format_exc()]
    for problem in problems[:30]:
        print("FAILED", problem)
    print(f"Problems: {len(problems)}" if problems else "Passed")
    os._exit(1 if problems else 0)  # Without waiting for threads that are still making load.


def run_isolated(harness: Harness) -> NoReturn:
    """Starts this program again in new namespaces, and runs `harness` there."""
    if FOLDER_VARIABLE in os.environ:
        run_inside(harness, Path(os.environ[FOLDER_VARIABLE]))

    folder = tempfile.mkdtemp(prefix="tercet-harness-")
    unshare = ["setpriv", "--pdeathsig=KILL", "unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {FOLDER_VARIABLE: folder, "TERCET_HOME": f"{folder}/home", "PYTHONUNBUFFERED": "1"}
    code = subprocess.run([*unshare, sys.executable, *sys.argv], env=environment).returncode
    if code == 0:
        shutil.rmtree(folder)
    else:
        print(f"The logs and data are in {folder}", file=sys.stderr)
    sys.exit(code)


def ip(command: str, namespace: str | None = None) -> None:
    subprocess.run(["ip", *(["-n", namespace] if namespace else []), *command.split()], check=True)


class Host:
    """A machine on the harness's network. One without a namespace is the harness's own, where clients run."""

    def __init__(self, number: int, namespace: str | None) -> None:
        self.address = f"10.77.0.{number}"
        self.namespace = namespace
        self.launcher = ["ip", "netns", "exec", namespace] if namespace else []


class Network:
    """Hosts on one bridge. Each calls its interface `lan`."""

    def __init__(self) -> None:
        self.clients = Host(1, None)
        self.count = 1
        ip("link add lan address 02:00:00:00:00:01 type bridge")
        self._bring_up(self.clients)

    def add_host(self) -> Host:
        self.count += 1
        name = f"host{self.count}"
        host = Host(self.count, name)
        ip(f"netns add {name}")
        ip(f"link add name {name} up master lan type veth peer name lan netns {name}")
        ip("link set lo up", name)
        self._bring_up(host)
        return host

    @staticmethod
    def _bring_up(host: Host) -> None:
        ip(f"address add {host.address}/24 dev lan", host.namespace)
        ip("link set lan up", host.namespace)


def cut(one: Host, other: Host) -> None:
    """Sends the pair's frames to a hardware address that nobody has, so that they vanish without an error."""
    for source, target in (one, other), (other, one):
        ip(f"neigh replace {target.address} lladdr 02:00:00:00:00:ff nud permanent dev lan", source.namespace)


def join(one: Host, other: Host) -> None:
    for source, target in (one, other), (other, one):
        ip(f"neigh delete {target.address} dev lan", source.namespace)
