"""Judges a chaos run. Each problem starts with the name of the promise that it breaks."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import NormalDist

from history import BUDGET_EPSILON, CONSENT, DELTA, RELEASE_EPSILON, Collection, History, Outage
from load import release_arguments
from parties import Party, Trio
from programs import REFUSED, UNAVAILABLE, Command, Row, Run, tercet

FAILURE_SECONDS = 10
NOISE_DEVIATIONS = 6


def gaussian_shift(epsilon: float) -> float:
    """Sensitivity over deviation of the Gaussian mechanism at (epsilon, DELTA). Shifts compose in squares."""
    cdf = NormalDist().cdf
    low, high = 1e-3, 100.0
    for _ in range(60):
        shift = (low + high) / 2
        delta = cdf(shift / 2 - epsilon / shift) - math.exp(epsilon) * cdf(-shift / 2 - epsilon / shift)
        low, high = (shift, high) if delta < DELTA else (low, shift)
    return low


MOST_ANSWERS = math.floor((gaussian_shift(BUDGET_EPSILON) / gaussian_shift(RELEASE_EPSILON)) ** 2)


def seconds_to_fail(run: Run, outages: list[Outage]) -> float | None:
    """From the first moment at which the command met an outage, or None if it met none."""
    met = [outage.start for outage in outages if outage.start < run.end and run.start < outage.end]
    return run.end - max(run.start, min(met)) if met else None


def check_ending(run: Run, excuses: list[Outage]) -> Iterator[str]:
    if run.code is None:
        yield f"hang: {run}"
    elif run.code != 0:
        seconds = seconds_to_fail(run, excuses)
        if run.code != UNAVAILABLE or seconds is None:
            yield f"failure: {run}"
        elif seconds > FAILURE_SECONDS:
            yield f"late failure: {seconds:.1f} s into an outage, {run}"


def check_inferences(history: History) -> Iterator[str]:
    for question, run in history.inferences:
        yield from check_ending(run, history.outages if history.trios == 1 else [])
        if run.code == 0 and not question.is_answered_by(run.rows):
            yield f"wrong answer: {run.output.strip()} for {question.expected} from {run}"


def check_counts(collection: Collection, first: Run, answered: Run) -> Iterator[str]:
    """An answer counts every record acknowledged before it was first asked for, and none sent after it."""
    sent = [record for record in collection.records if record.runs[0].start < answered.end]
    held = [record for record in sent if record.runs[-1].code == 0 and record.runs[-1].end < first.start]
    answer = answered.rows[0]
    if not len(held) <= answer["records"] <= len(sent):
        yield f"lost record: {answer['records']} of {len(held)} to {len(sent)} records in {answered}"
    slack = NOISE_DEVIATIONS * answer["privacy"]["noise_std"]
    least, most = Counter(record.label for record in held), Counter(record.label for record in sent)
    for label, count in answer["counts"].items():
        if not least[label] - slack <= count <= most[label] + slack:
            yield f"wrong answer: {count} for {least[label]} to {most[label]} times {label} in {answered}"


def check_releases(collection: Collection, trio: Trio) -> Iterator[str]:
    for release in collection.releases:
        if not release.answers:
            continue
        first = release.runs[0]
        if not release.request_id and release.answers[0]["repeated"]:
            # It has finished one that was given up on.
            unnamed = [each.runs[0] for each in collection.releases if not each.request_id]
            first = min((run for run in unnamed if run.code != 0), key=lambda run: run.start, default=first)
        yield from check_counts(collection, first, release.runs[-1])
        if release.request_id:
            again = Command(*release_arguments(collection, release), *trio.flags()).finish()
            if again.code != 0 or again.rows[0]["counts"] != release.answers[0]["counts"]:
                yield f"lost answer: {again}"


def check_budget(collection: Collection, budget: Row) -> Iterator[str]:
    name, charged = collection.name, budget["releases"]
    answered = sum(bool(release.answers) for release in collection.releases)
    # A release without an id that its command gave up on may have been charged, once.
    abandoned = sum(release.runs[-1].code not in (0, REFUSED) for release in collection.releases)
    if answered > min(charged, MOST_ANSWERS) or budget["spent"] > BUDGET_EPSILON:
        yield f"overspent: {name} gave {answered} answers, of {MOST_ANSWERS} at most, and has {budget}"
    if charged > answered + abandoned:
        yield f"charged twice: {name} has {charged} debits for {answered} answers and {abandoned} abandoned"
    refused = any(run.code == REFUSED for release in collection.releases for run in release.runs)
    if refused and charged < MOST_ANSWERS:
        yield f"failure: {name} refused a release after only {charged} of {MOST_ANSWERS}"


def check_collection(collection: Collection, history: History, trio: Trio) -> Iterator[str]:
    own_outages = [outage for outage in history.outages if outage.trio == collection.trio]
    refusals = [run for release in collection.releases for run in release.runs if run.code == REFUSED]
    for run in collection.runs:
        if run not in refusals:
            yield from check_ending(run, own_outages)
    yield from check_releases(collection, trio)
    state = tercet("collection", "budget", collection.name, "--json", *trio.flags()).rows[0]
    yield from check_budget(collection, state["budget"])

    kept = [record for record in collection.records if record.runs[-1].code == 0]
    if kept:
        again = [part for record in kept for part in ("--id", record.id)] + [record.text for record in kept]
        run = Command(
            "collection", "add", collection.name, "--json", *CONSENT, *trio.flags("contributor"), *again
        ).finish()
        if [row["status"] for row in run.rows] != ["present"] * len(kept):
            yield f"lost record: {run.output.strip()} from {run}"


def check_holdings(history: History, number: int, trio: Trio) -> Iterator[str]:
    names = {row["name"] for row in tercet("collection", "list", "--json", *trio.flags()).rows}
    if names != {each.name for each in history.collections if each.trio == number}:
        yield f"lost record: {trio.folder.name} has the collections {sorted(names)}"
    trio.stop()  # So that the models come from the disks.
    for party in trio.parties:
        party.start()
    trio.wait_until_ready()
    one_of_each = {tuple(question.arguments[:-1]): question for question, _ in history.inferences}
    for question in one_of_each.values():
        run = Command(*question.arguments, *trio.flags()).finish()
        if run.code != 0 or not question.is_answered_by(run.rows):
            yield f"lost model: {run}"


def sessions_of(party: Party) -> list[str]:
    return [event["session"] for event in party.events() if event.get("event") == "session"]


def check_freshness(history: History, parties: list[Party]) -> Iterator[str]:
    """Pads come from a session's keys, and so does noise. Both signs of a repeat show from outside."""
    for party in parties:
        uses = Counter(sessions_of(party))
        if not uses:
            yield f"reuse: {party.name} logged no session, so none can be checked"
        yield from (
            f"reuse: {party.name} opened {id} {count} times" for id, count in uses.items() if count > 1
        )
    releases = [release for each in history.collections for release in each.releases if release.answers]
    noises = Counter(tuple(count % 1 for count in each.answers[0]["counts"].values()) for each in releases)
    yield from (
        f"reuse: {count} answers have the noise {noise}" for noise, count in noises.items() if count > 1
    )


def judge(history: History, trios: list[Trio]) -> Iterator[str]:
    yield from check_inferences(history)
    for collection in history.collections:
        yield from check_collection(collection, history, trios[collection.trio])
    for number, trio in enumerate(trios):
        yield from check_holdings(history, number, trio)
    yield from check_freshness(history, [party for trio in trios for party in trio.parties])
