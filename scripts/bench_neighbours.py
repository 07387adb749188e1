"""Times a short request alone, and beside another client's long prompt. It needs only the built programs."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/python"))
from support import BUILD, TINY, Trio, eventually, tercet

UNITS = {"B": 1e-6, "kB": 1e-3, "MB": 1, "GB": 1e3}
PAUSE = 0.5  # Between short requests, so that each finds the long prompt running alone.


def with_long_context(folder: Path) -> Path:
    shutil.copytree(TINY / "llama3", folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 2048}))
    return folder


def add_second_admin(trio: Trio) -> str:
    """Only an admin is told the traffic of steps that it shares with another client."""
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=second "
        "-keyout second.key -out second.crt -CA authority/authority.crt -CAkey authority/authority.key "
        "-addext basicConstraints=critical,CA:FALSE -addext subjectAltName=URI:tercet:role:admin"
    )
    subprocess.run(request.split(), cwd=trio.folder, check=True, capture_output=True)
    first = trio.config("admin").read_text()
    trio.config("second").write_text(re.sub(r'(?m)^(certificate|key) = ".*\.', r'\1 = "second.', first))
    return "second"


def start(trio: Trio, role: str, *flags: object) -> subprocess.Popen[str]:
    command = [BUILD / "bin/tercet", "generate", *trio.flags(role), "--model", "writer", "Once", *flags]
    return subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def cost_of(request: subprocess.Popen[str]) -> dict[str, float]:
    said = request.communicate()[1]
    found = re.search(r"cost: ([\d.]+) (m?)s, ([\d.]+) (\w+).*?([\d,]+) rounds", said)
    if not found:
        sys.exit(said)
    return {
        "seconds": float(found[1]) / (1000 if found[2] else 1),
        "megabytes": float(found[3]) * UNITS[found[4]],
        "rounds": int(found[5].replace(",", "")),
    }


def show(name: str, costs: list[dict[str, float]]) -> None:
    medians = {key: statistics.median(cost[key] for cost in costs) for key in costs[0]}
    worst = max(cost["seconds"] for cost in costs)
    print(json.dumps({"request": name, "runs": len(costs), **medians, "max_seconds": worst}), flush=True)


def resident_megabytes(trio: Trio) -> float:
    statuses = [Path(f"/proc/{party.pid}/status").read_text() for party in trio.parties]
    return max(int(status.split("VmRSS:")[1].split()[0]) for status in statuses) * 1024 // 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a decoder's checkpoint (default: the tests' tiny Llama)")
    parser.add_argument("--tokens", type=int, default=2000, help="of the long prompt")
    arguments = parser.parse_args()
    long = ("admin", "--max-tokens", 1, "--pad-to", arguments.tokens)

    with tempfile.TemporaryDirectory() as folder, Trio(Path(folder)) as trio:
        short = (add_second_admin(trio), "--max-tokens", 8)
        model = arguments.model or with_long_context(Path(folder) / "model")
        tercet("model", "share", model, "--name", "writer", *trio.flags("admin"))
        cost_of(start(trio, *short))
        before = resident_megabytes(trio)
        show("long, alone", [cost_of(start(trio, *long))])
        time.sleep(5)  # A party gives memory back once it has been idle for some seconds.
        print(json.dumps({"resident_megabytes_before": before, "after": resident_megabytes(trio)}))

        alone = [cost_of(start(trio, *short)) for _ in range(5)]
        neighbour, beside = start(trio, *long), []
        eventually(lambda: not trio.is_idle())
        while neighbour.poll() is None:
            beside.append(cost_of(start(trio, *short)))
            time.sleep(PAUSE)
        alone += [cost_of(start(trio, *short)) for _ in range(5)]
        show("short, alone", alone)
        show("short, beside the long", beside)
        show("long, beside the short", [cost_of(neighbour)])


if __name__ == "__main__":
    main()
