"""Has Prometheus scrape three real parties, and checks the metrics and the alert rules against each other."""

import json
import re
import signal
import subprocess
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from parties import Trio, fetch
from programs import ROOT, Command, tercet, wait_until
from sandbox import Network, run_isolated

RULES = ROOT / "deploy/prometheus/alerts.yml"
ADDRESS = "127.0.0.1:9090"


def ask(path: str, **parameters: str) -> Any:
    return json.loads(fetch(f"http://{ADDRESS}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"))["data"]


def query(expression: str) -> list[Any]:
    try:
        return list(ask("query", query=expression)["result"])
    except OSError:  # It is still starting.
        return []


def firing() -> set[tuple[str, str]]:
    alerts = query('ALERTS{alertstate="firing"}')
    return {(alert["metric"]["alertname"], alert["metric"].get("instance", "")) for alert in alerts}


def start_prometheus(folder: Path, trio: Trio) -> None:
    targets = [party.monitoring for party in trio.parties]
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "tercet", "static_configs": [{"targets": targets}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", f"--web.listen-address={ADDRESS}"]
    with (folder / "prometheus.log").open("w") as log:
        subprocess.Popen(["prometheus", *flags], cwd=folder, stderr=log)
    wait_until(lambda: len(query("up == 1")) == 3, "three scrapes", pause=1)


def use(trio: Trio) -> None:
    trio.share_models()
    tercet("classify", "--model", "encoder", "The film was good.", *trio.flags())
    tercet("generate", "--model", "decoder", "--max-tokens", 2, "Once", *trio.flags())
    budget = ["--delta", 1e-5, *trio.flags()]
    tercet("collection", "create", "reviews", "--model", "encoder", "--epsilon", 4, *budget)
    tercet("collection", "add", "reviews", "The film was good.", *trio.flags())
    tercet("collection", "release", "reviews", "--statistic", "labels", "--epsilon", 1, *budget)
    Command("classify", "--model", "absent", "text", *trio.flags()).finish()


def check_metrics(trio: Trio) -> Iterator[str]:
    for party in trio.parties:
        lint = ["promtool", "check", "metrics"]
        result = subprocess.run(lint, input=party.metrics(), text=True, capture_output=True)
        if result.returncode != 0:
            yield f"promtool on {party.name}: {result.stdout}{result.stderr}"


def check_rules() -> Iterator[str]:
    rules = [rule for group in ask("rules")["groups"] for rule in group["rules"]]
    yield from (f"{rule['name']}: {rule['lastError']}" for rule in rules if rule["health"] == "err")
    selector = re.compile(r"tercet_\w+(?:\{[^}]*\})?")
    selectors = {found for rule in rules for found in selector.findall(rule["query"])}
    needing_gpu = {each for each in selectors if each.startswith("tercet_gpu_")}
    for each in sorted(selectors - needing_gpu):
        if not query(each):
            yield f"a rule reads {each}, which no party has"
    print(f"{len(rules)} rules read {len(selectors)} series, of which {len(needing_gpu)} need a GPU")


def check_scraping(folder: Path) -> list[str]:
    trio = Trio(folder / "trio", Network())
    use(trio)
    start_prometheus(folder, trio)
    problems = [*check_metrics(trio), *check_rules()]
    problems += [f"{alert} fires in a healthy trio" for alert in firing()]

    stopped, *others = trio.parties
    stopped.stop(signal.SIGTERM)
    expected = {("TercetPartyDown", stopped.monitoring)} | {("TercetLinkDown", p.monitoring) for p in others}
    wait_until(lambda: firing() == expected, f"the alerts {expected}", pause=1)
    print("A stopped party fired TercetPartyDown, and TercetLinkDown at both peers")
    stopped.start()
    wait_until(lambda: not firing(), "the alerts to end", pause=1)
    return problems


if __name__ == "__main__":
    run_isolated(check_scraping)
