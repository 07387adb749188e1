"""Redraws the plots and the marked parts of docs/benchmarks.md from docs/plots/figures.jsonl.

It needs matplotlib. Results in the files given replace those of the same setting first. Such a file is the
figures.jsonl of scripts/gpu_check.sh, or what one benchmark printed as JSON, with --name.
"""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
FIGURES = DOCS / "plots/figures.jsonl"
ENCODERS = {"bert-base": "BERT-base", "bert-large": "BERT-large"}
DECODERS = {
    "gpt2": "GPT-2",
    "smollm2": "SmolLM2-135M",
    "llama-1b": "Llama, 1.1B",
    "llama-3b": "Llama, 3B",
    "llama-8b": "Llama, 8B",
}
PEERS = {"crypten": "CrypTen", "spu": "SPU"}
PROTOCOLS = ["masked", "replicated", "aby3", "bgw"]
SECONDS = ("seconds", "min_seconds", "max_seconds")
TITLES = ENCODERS | DECODERS | PEERS

Result = dict[str, Any]
Bars = dict[str, float]


def machine(result: Result) -> str:
    return "GPU" if "cuda" in result.get("devices", [result.get("device", "cpu")])[0] else "CPU"


def arrangement(result: Result) -> list[str]:
    return [flag.replace("_", " ") for flag in ("prepared", "threads", "public_weights") if result.get(flag)]


def protocol(result: Result) -> str:
    return str(result.get("protocol", "masked")) if result["name"] not in PEERS else "masked"


def shape(result: Result) -> str:
    return f"{result['tokens']} × {result.get('batch', 1)}"


def link(result: Result) -> str:
    if "link" not in result:
        return "Unshaped"
    mbit = result["link"]["mbit"]
    rate = f"{mbit / 1000:g} Gbit/s" if mbit >= 1000 else f"{mbit:g} Mbit/s"
    return ", ".join([rate, f"{result['link']['rtt_ms']:g} ms", *arrangement(result)])


def setting(result: Result) -> tuple[Any, ...]:
    """What tells results apart, in the order of the tables."""
    place = list(TITLES).index(result["name"])
    rate = -result["link"]["mbit"] if "link" in result else -sys.maxsize
    size = result.get("batch", 1), result["tokens"]
    engine = PROTOCOLS.index(protocol(result))
    flags = (*arrangement(result), *(["baseline"] if "baseline" in result else []))
    return machine(result) == "CPU", place, size, rate, flags, link(result), engine


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def size(count: float) -> str:
    return f"{rounded(count / 1e9)} GB" if count >= 999.5e6 else f"{rounded(count / 1e6)} MB"


def seconds(timing: Result) -> str:
    median, least, most = (rounded(timing[field]) for field in SECONDS)
    return median if least == most else f"{median} ({least} to {most})"


def traffic(timing: Result) -> dict[str, str]:
    sizes = {"Bytes": size(timing["bytes"]), "Online bytes": size(timing["online_bytes"])}
    return sizes | {"Rounds": f"{timing['rounds']:,}"}


def cost(result: Result) -> dict[str, str]:
    return {"Seconds": seconds(result), "Runs": str(result["repeat"])} | traffic(result)


def request(result: Result) -> dict[str, str]:
    where = ", ".join([machine(result), *([link(result)] if "link" in result else arrangement(result))])
    return {"Model": TITLES[result["name"]], "Machine": where, "Tokens × batch": shape(result)}


def table(rows: list[dict[str, str]]) -> str:
    if not rows:
        return ""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def plot(name: str, description: str, panels: dict[str, Bars]) -> str:
    """Writes a chart of bars for each panel, side by side, and returns the Markdown that shows them."""
    panels = {title: bars for title, bars in panels.items() if bars}
    rows = max(map(len, panels.values()))
    figure = Figure(figsize=(4.2 * max(len(panels), 1.4), 0.5 + 0.32 * rows), layout="constrained")
    for place, (title, bars) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), place)
        drawn = axes.barh(list(bars), list(bars.values()), height=0.62, color="#2b6cb0")
        axes.bar_label(drawn, [rounded(value) for value in bars.values()], padding=4)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.set(xticks=[], xlim=(0, 1.2 * max(bars.values())), ylim=(rows - 0.5, -0.5))
        axes.tick_params(length=0, pad=6)
        axes.spines[:].set_visible(False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(FIGURES.with_name(f"{name}.svg"), metadata={"Date": None, "Creator": None})
    return f"![{description}](plots/{name}.svg)\n"


def plain(results: list[Result], names: dict[str, str], where: str = "GPU") -> list[Result]:
    """Those of three processes with nothing prepared and no shaper."""
    return [
        each
        for each in results
        if each["name"] in names and machine(each) == where and "link" not in each and not arrangement(each)
    ]


def headline(results: list[Result], where: str = "GPU") -> Result:
    return next(each for each in plain(results, {"bert-base": ""}, where) if shape(each) == "128 × 1")


def models_part(results: list[Result]) -> list[str]:
    encoders = {
        TITLES[each["name"]]: each["seconds"] for each in plain(results, ENCODERS) if shape(each) == "128 × 1"
    }
    decoders = {
        TITLES[each["name"]]: each["per_token"]["seconds"]
        for each in plain(results, DECODERS)
        if shape(each) == "128 × 1"
    }
    panels = {"Seconds for 128 tokens, GPU": encoders, "Seconds a new token, GPU": decoders}
    return [plot("models", "The time of each model", panels)]


def encoding_part(results: list[Result]) -> list[str]:
    return [
        table(
            [
                request(each) | cost(each)
                for each in results
                if each["name"] in ENCODERS and "link" not in each
            ]
        )
    ]


def generating_part(results: list[Result]) -> list[str]:
    def row(result: Result) -> dict[str, str]:
        step, prefill = result["per_token"], ""
        if "seconds" in result and result["batch"] == 1:
            prefill = rounded(result["seconds"] - (result["new_tokens"] - 1) * step["seconds"])
        times = {"Prefill, seconds": prefill, "Seconds a step": seconds(step), "Runs": str(result["repeat"])}
        return request(result) | times | traffic(step)

    return [table([row(each) for each in results if each["name"] in DECODERS])]


def baseline_part(results: list[Result]) -> list[str]:
    def row(result: Result, what: str, clear: Result) -> dict[str, str]:
        times = {"Float, ms": rounded(1000 * clear["seconds"]), "Multiple": rounded(clear["multiple"])}
        return request(result) | {"Timed": what} | times

    rows = []
    for each in results:
        whole = f"Reply of {each['new_tokens']}" if "per_token" in each else "Request"
        rows.append(row(each, whole, each["baseline"]))
        if "per_token" in each:
            rows.append(row(each, "Step", each["baseline"]["per_token"]))
    return [table(rows)]


def growth_part(results: list[Result]) -> list[str]:
    shapes = plain(results, {"bert-base": ""})
    memory = {
        shape(each): max(each["request_device_bytes"]) / 1e6
        for each in shapes
        if "request_device_bytes" in each
    }
    panels = {
        "Seconds, BERT-base on the GPU": {shape(each): each["seconds"] for each in shapes},
        "MB that the request adds on the card": memory,
    }
    fields = {
        "Device: model": "model_device_bytes",
        "Device: request": "request_device_bytes",
        "Host: model": "model_host_bytes",
        "Host: request": "request_host_bytes",
        "Host: peak": "peak_host_bytes",
    }
    rows = [
        request(each)
        | {title: size(max(each[field])) if field in each else "" for title, field in fields.items()}
        for each in results
        if "model_device_bytes" in each
        and "link" not in each
        and (not each["threads"] or each["name"].startswith("llama"))
    ]
    return [plot("growth", "Growth with tokens × batch", panels), table(rows)]


def peers_part(results: list[Result]) -> list[str]:
    rows = []
    for peer in (each for each in results if each["name"] in PEERS):
        ours = peer.get("tercet") or headline(results, machine(peer))
        names = {"Peer": f"{TITLES[peer['name']]} {peer[peer['name']]}", "Machine": machine(peer)}
        times = {"Seconds": seconds(peer), "Runs": str(peer["repeat"])}
        rows.append(names | times | {"Times Tercet's": f"{peer['seconds'] / ours['seconds']:.1f}"})
    return [table(rows)]


def engines_part(results: list[Result]) -> list[str]:
    shaped = [
        each
        for each in results
        if each["name"] == "bert-base" and shape(each) == "128 × 1" and "link" in each
    ]
    panels: dict[str, Bars] = {}
    rows = []
    for each in shaped:
        if not arrangement(each):
            panels.setdefault(f"Seconds at {link(each)}", {})[protocol(each)] = each["seconds"]
        names = {"Link": link(each), "Protocol": f"`{protocol(each)}`"}
        rows.append(names | {"Predicted": rounded(each["predicted_seconds"])} | cost(each))
    return [plot("engines", "The time of each engine", panels), table(rows)]


PARTS = {
    "models": models_part,
    "encoding": encoding_part,
    "generating": generating_part,
    "baseline": baseline_part,
    "growth": growth_part,
    "peers": peers_part,
    "engines": engines_part,
}


def is_breakdown(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) for each in value)


def read_results(file: Path, name: str | None) -> dict[tuple[Any, ...], Result]:
    """Those that the page has a place for."""
    results = {}
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if not line.strip():
            continue
        try:
            result = {"name": name} | json.loads(line)
        except (ValueError, TypeError):
            sys.exit(f"error: line {number} of {file} is not a JSON object. Run the benchmark with --json.")
        if result["name"] is None:
            sys.exit(f"error: line {number} of {file} does not say what was timed. Say it with --name.")
        if result["name"] not in TITLES or "cut" in result:
            continue
        if "tokens" not in result or (
            result["name"] in PEERS and (result.get("layers"), result["tokens"]) != (12, 128)
        ):
            sys.exit(
                f"error: line {number} of {file} is not a full run of {TITLES[result['name']]}. Remove it."
            )
        # A breakdown, such as that by operator, is long and has no place on the page.
        results[setting(result)] = {
            field: value for field, value in result.items() if not is_breakdown(value)
        }
    # Hosts differ, so a peer keeps Tercet's time from its own run.
    for peer in (each for each in results.values() if each["name"] in PEERS):
        ours = results.get(setting(peer | {"name": "bert-base", "protocol": "masked"}))
        if ours is not None:
            peer.setdefault("tercet", {field: ours[field] for field in SECONDS})
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--name", choices=TITLES, help="what was timed, for results that do not say")
    arguments = parser.parse_args()
    known = read_results(FIGURES, None)
    new: dict[tuple[Any, ...], Result] = {}
    for file in arguments.files:
        if not file.is_file():
            sys.exit(f"error: there is no file {file}")
        new |= read_results(file, arguments.name)
    results = sorted((known | new).values(), key=setting)

    def refreshed(match: re.Match[str]) -> str:
        shown = [each for each in results if match[1] == "engines" or protocol(each) == "masked"]
        # A multiple needs both times from one run, so those runs are kept apart.
        shown = [each for each in shown if ("baseline" in each) == (match[1] == "baseline")]
        return "\n".join(
            [f"<!-- {match[1]}: refreshed -->\n", *filter(None, PARTS[match[1]](shown)), "<!-- end -->"]
        )

    page = (DOCS / "benchmarks.md").read_text()
    page = re.sub(r"(?s)<!-- (\w+): refreshed -->\n.*?<!-- end -->", refreshed, page)
    (DOCS / "benchmarks.md").write_text(page)
    FIGURES.write_text("".join(json.dumps(each) + "\n" for each in results))
    for each in results:
        if new and setting(each) not in new:
            print("kept from before:", *request(each).values(), link(each), protocol(each), sep="  ")


if __name__ == "__main__":
    main()
