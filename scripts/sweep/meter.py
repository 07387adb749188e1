"""What a piece of work costs the client and the parties, and what its traffic predicts."""

import contextlib
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


@dataclass
class Cost:
    """A figure is None where it cannot be told from the work of setting the case up."""

    seconds: float = 0
    bytes: int = 0
    rounds: int = 0
    client_cpu_seconds: float | None = None
    party_cpu_seconds: float | None = None
    client_memory_bytes: int | None = None
    party_memory_bytes: int | None = None


@dataclass(frozen=True)
class Link:
    round_seconds: float
    bytes_per_second: float

    def predict(self, cost: Cost) -> float:
        return cost.rounds * self.round_seconds + cost.bytes / self.bytes_per_second


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def own_cpu_seconds() -> float:
    """With that of the children that have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def restart_peak(process: int) -> None:
    with contextlib.suppress(OSError):  # Some sandboxes lack it, and the peak is then the process's highest.
        Path(f"/proc/{process}/clear_refs").write_text("5")


def peak_bytes(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * max(map(int, re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status)))


def reported_traffic(output: str) -> tuple[int, int]:
    """The bytes and rounds that a program printed. Only it knows its own, and its local parties'."""
    size = re.search(r"([\d.]+) ([kMG]?B) (?:\(.* online\)|uploaded)|(\d+) bytes", output)
    rounds = re.search(r"([\d,]+) rounds?\b", output)
    return (
        0 if not size else int(size[3] or float(size[1]) * UNITS[size[2]]),
        int(rounds[1].replace(",", "")) if rounds else 0,
    )


def run_program(command: Sequence[object], text: str = "") -> Cost:
    """Its processor time includes that of any parties that it starts. Raises if it fails."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+", errors="replace") as output:
        print(text, file=given, flush=True)
        given.seek(0)
        restart_peak(os.getpid())  # A child's peak starts from its parent's.
        with subprocess.Popen(list(map(str, command)), stdin=given, stdout=output, stderr=output) as program:
            _, status, usage = os.wait4(program.pid, 0)
            program.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        ending = output.read()[-2000:]
    if program.returncode != 0:
        raise RuntimeError(f"exit code {program.returncode}: {ending}")
    size, rounds = reported_traffic(ending)
    return Cost(bytes=size, rounds=rounds, client_memory_bytes=1024 * usage.ru_maxrss)


def timed(work: Callable[[], Cost]) -> Cost:
    cpu, start = own_cpu_seconds(), time.perf_counter()
    cost = work()
    return replace(cost, seconds=time.perf_counter() - start, client_cpu_seconds=own_cpu_seconds() - cpu)
