"""Times every feature, beside the time that its bytes and rounds predict. TERCET_BUILD names the build."""

import argparse
import json
import os
import re
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[2] / "tests/python"))
from cases import CASES
from meter import Link
from stage import Absent, Stage
from support import BUILD, TINY, results

# Each column's field, heading, unit and decimals.
COLUMNS = [
    ("size", "size", 1, 0),
    ("seconds", "seconds", 1, 3),
    ("predicted_seconds", "predicted", 1, 3),
    ("gap_seconds", "gap", 1, 3),
    ("bytes", "MB sent", 1e6, 2),
    ("rounds", "rounds", 1, 0),
    ("client_cpu_seconds", "client CPU", 1, 2),
    ("party_cpu_seconds", "party CPU", 1, 2),
    ("client_memory_bytes", "client MB", 1e6, 0),
    ("party_memory_bytes", "party MB", 1e6, 0),
]


def table_line(name: str, cells: list[str]) -> str:
    return f"{name:28}" + "".join(f"{cell:>11}" for cell in cells)


def show(row: dict[str, Any]) -> str:
    cells = ["" if row[key] is None else f"{row[key] / unit:,.{places}f}" for key, _, unit, places in COLUMNS]
    return table_line(row["case"], cells)


def to_json(row: dict[str, Any]) -> str:
    rounded = {key: round(value, 4) if isinstance(value, float) else value for key, value in row.items()}
    return json.dumps(rounded, separators=(",", ":"))


def measure_link() -> Link:
    found = results("bench", "link", "--connections", 4, "--repeat", 1)[0]
    return Link(found["rtt_ms"] / 2e3, found["one_way_mbit"] * 1e6 / 8)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="run the cases whose names match one")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--quick", action="store_true", help="only the smallest sizes, and a tiny encoder")
    parser.add_argument("--encoder", help="a checkpoint (default: all-MiniLM-L6-v2)")
    parser.add_argument("--decoder", default=TINY / "qwen2", help="a checkpoint (default: a tiny one)")
    parser.add_argument("--json", action="store_true", help="print a JSON object for each case and size")
    given = parser.parse_args()
    given.encoder = given.encoder or (
        TINY / "bert-classifier" if given.quick else "sentence-transformers/all-MiniLM-L6-v2"
    )
    # All the smallest sizes come first, so that neighbouring cases can use one collection.
    given.runs = [
        (name, sizes[step], run)
        for step in range(1 if given.quick else max(len(sizes) for _, sizes, _ in CASES))
        for name, sizes, run in CASES
        if step < len(sizes) and any(re.search(pattern, name) for pattern in given.patterns)
    ]
    if not given.runs:
        parser.error("no case matches. They are: " + ", ".join(name for name, _, _ in CASES))
    return given


def main() -> None:
    given = parse_arguments()
    sys.path.insert(0, str(BUILD / "python"))
    with tempfile.TemporaryDirectory(prefix="tercet-sweep-") as folder:
        os.environ["TERCET_HOME"] = f"{folder}/home"
        link = measure_link()
        rates = f"{link.round_seconds * 1e6:.0f} µs a round, and {link.bytes_per_second / 1e6:.0f} MB/s"
        print("The link takes", rates, file=sys.stderr)
        if not given.json:
            print(table_line("case", [heading for _, heading, _, _ in COLUMNS]))
        with Stage(Path(folder), given.device, given.encoder, given.decoder) as stage:
            for name, size, run in given.runs:
                try:
                    cost = run(stage, size)
                except Absent as absent:
                    print(f"Skipped {name}: {absent}", file=sys.stderr)
                    continue
                predicted = link.predict(cost)
                row = {"case": name, "size": size, "device": given.device, **asdict(cost)}
                row |= {"predicted_seconds": predicted, "gap_seconds": cost.seconds - predicted}
                print(to_json(row) if given.json else show(row), flush=True)


if __name__ == "__main__":
    main()
