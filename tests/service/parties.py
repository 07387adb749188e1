"""Real `mpc-party` processes, each on a host of its own."""

import json
import signal
import subprocess
import urllib.request
from pathlib import Path

from programs import BIN, MODELS, Command, Row, tercet, wait_until
from sandbox import Host, Network

PORT = 7000
MONITORING_PORT = 9464


def fetch(url: str) -> str:
    with urllib.request.urlopen(url, timeout=30) as reply:
        return str(reply.read().decode())


class Party:
    def __init__(self, folder: Path, host: Host, limits: dict[str, int]) -> None:
        self.name = f"{folder.parent.name}/{folder.name}"
        self.folder = folder
        self.host = host
        self.monitoring = f"{host.address}:{MONITORING_PORT}"
        config = folder / "party.toml"
        lines = ['log_format = "json"', config.read_text(), "[monitoring]", f'listen = "{self.monitoring}"']
        lines += ["[limits]", *(f"{key} = {value}" for key, value in limits.items())]
        config.write_text("\n".join(lines) + "\n")
        self.start()

    def start(self) -> None:
        command = [str(BIN / "mpc-party"), "--config", str(self.folder / "party.toml"), "--device", "cpu"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.host.launcher + command, stderr=log)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def events(self) -> list[Row]:
        """All that it has logged, over all its starts."""
        lines = (self.folder / "log").read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]

    def metrics(self) -> str:
        return fetch(f"http://{self.monitoring}/metrics")

    def metric(self, name: str, *labels: str) -> float:
        """The sum of the series that have all the labels, each given as `key="value"`."""
        samples = (line.rpartition(" ") for line in self.metrics().splitlines())
        return sum(
            float(value)
            for series, _, value in samples
            if series.partition("{")[0] == name and all(label in series for label in labels)
        )


class Trio:
    def __init__(self, folder: Path, network: Network, limits: dict[str, int] | None = None) -> None:
        self.folder = folder
        hosts = [network.add_host() for _ in range(3)]
        tercet("cluster", "init", folder, "--hosts", ",".join(f"{host.address}:{PORT}" for host in hosts))
        self.parties = [Party(folder / f"party{n}", host, limits or {}) for n, host in enumerate(hosts)]
        self.wait_until_ready()

    def flags(self, role: str = "admin") -> list[str]:
        return ["--cluster", str(self.folder / f"{role}.toml")]

    def is_ready(self) -> bool:
        for party in self.parties:
            if party.process.poll() is not None:
                raise RuntimeError(f"{party.name} ended by itself, with status {party.process.returncode}")
        return Command("cluster", "status", *self.flags()).finish().code == 0

    def wait_until_ready(self) -> None:
        wait_until(self.is_ready, f"{self.folder.name} to be ready", pause=0.25)

    def stop(self) -> None:
        for party in self.parties:
            party.stop()

    def share(self, model: Path, name: str) -> None:
        tasks = ",".join(tercet("model", "inspect", model, "--json").rows[0]["tasks"])
        offer = "--protocol", "masked,replicated,aby3,bgw", "--tasks", tasks
        tercet("model", "share", model, "--name", name, *offer, *self.flags())

    def share_models(self) -> None:
        for name, model in MODELS.items():
            self.share(model, name)
