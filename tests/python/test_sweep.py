"""The sweep still runs. Its times are not judged."""

import json
import subprocess
import sys

from support import ROOT


def sweep(*arguments):
    command = [sys.executable, "-B", ROOT / "scripts/sweep/sweep.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_case_reports_its_traffic():
    done = sweep("--quick", "--json")
    assert done.returncode == 0 and "Skipped" not in done.stderr, done.stderr
    rows = {row["case"]: row for row in map(json.loads, done.stdout.splitlines())}
    assert {name.split("/")[0] for name in rows} == {"command", "sdk", "python", "gateway", "party"}
    assert {name for name, row in rows.items() if row["bytes"] == 0} == {"command/status", "party/start"}
    assert all((row["predicted_seconds"] > 0) == (row["bytes"] > 0) for row in rows.values())
    # The command reports its own traffic, and the parties count that of the others.
    sizes = [rows[name]["bytes"] for name in ("command/classify", "python/classify", "gateway/predict")]
    assert max(sizes) < 1.1 * min(sizes)


def test_a_pattern_that_matches_nothing_lists_the_cases():
    done = sweep("nothing")
    assert done.returncode == 2 and "command/search" in done.stderr
