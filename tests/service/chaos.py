"""Kills, freezes and cuts off random parties under load, and checks what the clients got."""

import argparse
import random
import time
from collections import Counter
from functools import partial
from pathlib import Path

from faults import Fault, draw_fault, inflicted
from history import BUDGET_EPSILON, DELTA, Collection, History, Outage
from load import Load
from parties import Trio
from programs import REFUSED, UNAVAILABLE, Run, tercet, wait_until
from sabotage import SABOTAGES, back_up
from sandbox import Network, run_isolated
from verdict import judge, seconds_to_fail, sessions_of


def create_collections(trios: list[Trio], count: int) -> list[Collection]:
    collections = [Collection(f"collection-{n}", n % len(trios)) for n in range(count)]
    settings = ["--model", "encoder", "--tokens", 16, "--epsilon", BUDGET_EPSILON, "--delta", DELTA]
    for each in collections:
        tercet("collection", "create", each.name, *settings, *trios[each.trio].flags())
    return collections


def play_round(fault: Fault, lead: float, load: Load) -> float:
    """Returns the seconds from the end of the fault until its trio is ready."""
    load.wake()
    time.sleep(lead)
    start = time.monotonic()
    with inflicted(fault):
        time.sleep(fault.seconds)
    mended = time.monotonic()
    fault.trio.wait_until_ready()
    ready = time.monotonic()
    load.history.outages.append(Outage(load.trios.index(fault.trio), start, ready))
    # No command meets two faults, so the next one cannot excuse a late failure.
    wait_until(lambda: not load.has_run_since(ready), "the clients")
    return ready - mended


def describe(runs: list[Run], outages: list[Outage]) -> str:
    done = [run for run in runs if run.code == 0]
    met = sum(seconds_to_fail(run, outages) is not None for run in done)
    failed = [seconds_to_fail(run, outages) or 0 for run in runs if run.code == UNAVAILABLE]
    return (
        f"{len(done)} succeeded, of which {met} met "
        f"an outage, in at most {max((run.seconds for run in done), default=0):.1f} s; "
        f"{len(failed)} found no trio, after at most {max(failed, default=0):.1f} s of an outage"
    )


def report(history: History, trios: list[Trio]) -> None:
    collections = history.collections
    releases = [release for each in collections for release in each.releases]
    spent = sum(any(run.code == REFUSED for run in each.runs) for each in collections)
    print("Inference:", describe([run for _, run in history.inferences], history.outages))
    print("Collections:", describe([run for each in collections for run in each.runs], history.outages))
    print(
        f"{sum(len(each.records) for each in collections)} records, "
        f"{sum(bool(release.answers) for release in releases)} answers, {spent} budgets run out, "
        f"{sum(len(sessions_of(trio.parties[0])) for trio in trios)} sessions"
    )


def play(
    options: argparse.Namespace, network: Network, folder: Path, sabotage: str | None = None
) -> list[str]:
    trios = [Trio(folder / f"trio{n}", network) for n in range(options.trios)]
    for trio in trios:
        trio.share_models()
    history = History(len(trios), create_collections(trios, len(trios) + options.rounds // 3))
    if sabotage:
        back_up(trios[0])

    load = Load(trios, history, options.seed, options.think, options.patience)
    draw = random.Random(options.seed)
    faults = [draw_fault(draw, trios, network.clients) for _ in range(options.rounds)]
    recoveries = []
    for number, fault in enumerate(faults, 1):
        recoveries.append(play_round(fault, draw.uniform(0.02, 0.6), load))
        print(f"Round {number}: {fault}; ready {recoveries[-1]:.1f} s later")
        if sabotage and number == options.rounds - 1:
            SABOTAGES[sabotage](trios[0], load)
    load.stop()

    print(f"{dict(Counter(fault.kind for fault in faults))}; ready within {max(recoveries):.1f} s")
    report(history, trios)
    problems = list(judge(history, trios))
    for trio in trios:
        trio.stop()
    return problems


def run_chaos(options: argparse.Namespace, folder: Path) -> list[str]:
    network = Network()
    if options.sabotage is None:
        return play(options, network, folder)
    unnoticed = []
    for name in options.sabotage or SABOTAGES:
        found = Counter(problem.partition(":")[0] for problem in play(options, network, folder / name, name))
        print(f"== After the sabotage `{name}`, the checks found {dict(found)}")
        if name not in found:
            unnoticed.append(f"the sabotage `{name}` went unnoticed")
    return unnoticed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/chaos.sh", description=__doc__)
    parser.add_argument("--trios", type=int, choices=[1, 2], default=1)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and each client's draws")
    parser.add_argument("--think", type=float, default=3, help="a client's mean pause, in seconds")
    parser.add_argument("--patience", type=float, default=60, help="the seconds after which a command hangs")
    parser.add_argument(
        "--sabotage",
        nargs="*",
        metavar="PROBLEM",
        choices=SABOTAGES,
        help="in a run for each, cause these or all problems, and pass only if they are found: %(choices)s",
    )
    run_isolated(partial(run_chaos, parser.parse_args()))
