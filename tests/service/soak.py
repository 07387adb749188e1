"""Checks that parties stay the same size over many requests, refuse an overload, and ignore slow clients."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from endurance import check_endurance
from nuisances import check_nuisances
from overload import LIMITS, check_overload
from parties import Trio
from sandbox import Network, run_isolated

PARTS = ["endurance", "overload", "nuisances"]


def run_soak(options: argparse.Namespace, folder: Path) -> list[str]:
    network = Network()
    checks: dict[str, Callable[[Trio], Iterator[str]]] = {
        "endurance": partial(check_endurance, requests=options.requests),
        "overload": check_overload,
        "nuisances": check_nuisances,
    }
    problems: list[str] = []
    for part in options.only or PARTS:
        print(f"== {part}")
        trio = Trio(folder / part, network, LIMITS if part == "overload" else {})
        trio.share_models()
        problems += checks[part](trio)
        trio.stop()
    return problems


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/soak.sh", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS)
    parser.add_argument("--requests", type=int, default=10_000, help="for endurance")
    run_isolated(partial(run_soak, parser.parse_args()))
