import contextlib
import http.client
import json
import os
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TERCET_BUILD", ROOT / "build")).resolve()
TINY = ROOT / "tests/data/tiny"


def tercet(*arguments, code=0, text=None):
    done = subprocess.run(
        [BUILD / "bin/tercet", *map(str, arguments)], input=text, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == code, done.stderr
    return done


def results(*arguments, **options):
    return [json.loads(line) for line in tercet(*arguments, "--json", **options).stdout.splitlines()]


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def read_metrics(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        reply = connection.getresponse()
        assert reply.status == 200
        lines = reply.read().decode().splitlines()
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}


def rewrite_tensors(folder, change):
    """`change` takes a tensor's name and number of rows, and gives new ones. Rows are cut off or repeat."""
    whole = (folder / "model.safetensors").read_bytes()
    start = 8 + struct.unpack_from("<Q", whole)[0]
    stored, header, data = json.loads(whole[8:start]), {"__metadata__": {"format": "pt"}}, b""
    stored.pop("__metadata__", None)
    for name, tensor in stored.items():
        first, end = tensor["data_offsets"]
        name, rows = change(name, tensor["shape"][0])
        size, tensor["shape"][0] = (end - first) // tensor["shape"][0] * rows, rows
        header[name] = tensor | {"data_offsets": [len(data), len(data) + size]}
        data += (whole[start + first : start + end] * (size // (end - first) + 1))[:size]
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_reranker(folder):
    """The tiny classifier, with only its first logit."""
    shutil.copytree(TINY / "bert-classifier", folder, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text())
    config.update(id2label={"0": "relevant"}, label2id={"relevant": 0})
    (folder / "config.json").write_text(json.dumps(config))
    rewrite_tensors(folder, lambda name, rows: (name, 1 if name.startswith("classifier.") else rows))
    return folder


class Trio(contextlib.AbstractContextManager):
    def __init__(self, folder, configure=lambda party, text: text):
        self.folder = folder / "trial"
        tercet(
            "cluster", "init", self.folder, "--hosts", ",".join(f"127.0.0.1:{port}" for port in free_ports(3))
        )
        for party in range(3):
            config = self.folder / f"party{party}/party.toml"
            config.write_text(configure(party, config.read_text()))
        self.parties = [self.start(party) for party in range(3)]
        self.await_ready()

    def start(self, party, under=()):
        """`under` is a command that runs it, such as prlimit."""
        command = [
            *under,
            BUILD / "bin/mpc-party",
            "--stop-with-stdin",
            "--config",
            self.folder / f"party{party}/party.toml",
        ]
        with open(self.folder / f"party{party}.log", "a") as log:
            return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)

    def await_ready(self):
        status = [BUILD / "bin/tercet", "cluster", "status", *self.flags()]
        eventually(lambda: subprocess.run(status, capture_output=True).returncode == 0)

    def config(self, role="client"):
        return self.folder / f"{role}.toml"

    def flags(self, role="client"):
        return ["--cluster", self.config(role)]

    def is_idle(self):
        parties = results("cluster", "status", *self.flags("admin"))
        return all(party["cache"]["pages"] == 0 for party in parties)

    def __exit__(self, *_):
        for party in self.parties:
            party.communicate()
        assert [party.returncode for party in self.parties] == [0, 0, 0]


class Gateway(contextlib.AbstractContextManager):
    def __init__(self, *flags):
        command = [BUILD / "bin/tercet", "gateway", "--port", "0", *map(str, flags)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url.endswith("/v1")
        self.root, self.port = self.url.removesuffix("/v1"), urlsplit(self.url).port

    def send(self, path, body=None, **headers):
        """Returns the status and the body. Any body but bytes goes as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET" if body is None else "POST", path, data, headers)
            reply = connection.getresponse()
            is_json = reply.getheader("Content-Type") == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read().decode()

    def begin(self, path, body, version="1.1"):
        """A socket on which a request has been sent."""
        data = json.dumps(body)
        caller = socket.create_connection(("127.0.0.1", self.port))
        caller.sendall(f"POST {path} HTTP/{version}\r\nContent-Length: {len(data)}\r\n\r\n{data}".encode())
        return caller

    def metric(self, name):
        values = dict(line.rsplit(" ", 1) for line in self.send("/metrics")[1].splitlines())
        return float(values.get(f"tercet_gateway_{name}", 0))

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()
        assert self.process.returncode == 0


class Operators(Trio):
    """Three parties with keys of their own. Each client has every role but admin."""

    def __init__(self, folder):
        self.folder = folder
        hosts = "--hosts", ",".join(f"127.0.0.1:{port}" for port in free_ports(3))
        homes = [folder / f"party{party}" for party in range(3)]
        for party, home in enumerate(homes):
            tercet("operator", "init", home, "--party", party, *hosts)
        pins = [self.pin(home / "party.crt") for home in homes]
        for party, home in enumerate(homes):
            for other in {0, 1, 2} - {party}:
                tercet("operator", "pin", home, *pins[other], "--party", other)
        for name in "client", "ada", "eve":
            tercet("client", "init", folder / name, "--name", name)
            pin = self.pin(folder / name / "client.crt")
            for home in homes:
                tercet("operator", "admit", home, *pin, "--roles", "client,analyst,owner")
            files, _, prints = (",".join(each) for each in zip(*pins, strict=True))
            tercet("client", "join", folder / name, *hosts, "--certificates", files, "--fingerprints", prints)
        self.parties = [self.start(party) for party in range(3)]
        self.await_ready()

    @staticmethod
    def pin(file):
        return str(file), "--fingerprint", tercet("certificate", file, "--fingerprint").stdout.strip()

    def config(self, role="client"):
        return self.folder / role / "client.toml"
