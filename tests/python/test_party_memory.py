"""A party's memory: what one client can make it hold, and what a request leaves when it runs out."""

import contextlib
import json
import shutil
import socket
import ssl
import struct
import subprocess
import tomllib
from pathlib import Path

import pytest
from support import BUILD, TINY, Trio, eventually, results, rewrite_tensors, tercet

MIB = 1 << 20
DATA, HEADERS, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 4, 6, 8


def mebibytes(party, figure):
    lines = Path(f"/proc/{party.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(figure)) >> 10


class SlowCaller(contextlib.AbstractContextManager):
    """Enough of HTTP/2 to send party 0 the start of a message, which a gRPC library cannot do."""

    def __init__(self, trio):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname = False
        tls.load_verify_locations(trio.folder / "client/authority.crt")
        tls.load_cert_chain(trio.folder / "client/client.crt", trio.folder / "client/client.key")
        tls.set_alpn_protocols(["h2"])
        port = tomllib.loads((trio.folder / "party0/party.toml").read_text())["listen"].split(":")[-1]
        self.socket = tls.wrap_socket(socket.create_connection(("127.0.0.1", int(port)), timeout=60))
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.send(SETTINGS, 0, 0, b"")
        self.replies = self.socket.makefile("rb")
        self.first_window, self.credit, self.stream = 65535, {0: 65535}, -1
        self.hear()  # Its settings.

    def send(self, kind, flags, stream, body):
        self.socket.sendall(len(body).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + body)

    def hear(self):
        head = self.replies.read(9)
        if len(head) < 9:
            raise ConnectionError
        kind, flags, stream = struct.unpack(">BBI", head[3:])
        body = self.replies.read(int.from_bytes(head[:3]))
        if kind == WINDOW_UPDATE:
            self.credit[stream] += int.from_bytes(body)
        if kind == SETTINGS:
            self.first_window = dict(struct.iter_unpack(">HI", body)).get(4, self.first_window)
        if kind in (SETTINGS, PING) and not flags:
            self.send(kind, 1, 0, body if kind == PING else b"")

    def begin(self, method, size):
        """Sends all but the last byte of a message."""
        self.stream += 2
        self.credit[self.stream] = 0
        fields = {":method": "POST", ":scheme": "https", ":path": method, ":authority": "party"}
        fields |= {"content-type": "application/grpc", "te": "trailers", "tercet-wire-version": "2"}
        text = "".join(f"\0{chr(len(name))}{name}{chr(len(value))}{value}" for name, value in fields.items())
        self.send(HEADERS, 4, self.stream, text.encode())
        piece = struct.pack(">BI", 0, size + 1)
        while piece:
            while min(self.credit[0], self.first_window + self.credit[self.stream]) < len(piece):
                self.hear()
            self.send(DATA, 0, self.stream, piece)
            self.credit[0] -= len(piece)
            self.credit[self.stream] -= len(piece)
            piece = bytes(min(size, 16000))
            size -= len(piece)

    def __exit__(self, *_):
        self.replies.close()
        self.socket.close()


@pytest.fixture
def own_trio(tmp_path):
    with Trio(tmp_path) as trio:
        tercet("model", "share", TINY / "bert-classifier", "--name", "films", *trio.flags("admin"))
        yield trio


def classify(trio):
    return results("classify", "--model", "films", "a good film", *trio.flags())[0]["label"]


@pytest.mark.parametrize(
    ("method", "connections", "messages", "size"),
    [
        ("/tercet.v1.Party/Run", 1, 32, 63 * MIB),
        ("/tercet.v1.Party/Run", 32, 1, 63 * MIB),
        ("/grpc.health.v1.Health/Check", 1, 1, 2000 * MIB),
    ],
)
def test_counts_unfinished_messages_and_gives_memory_back(own_trio, method, connections, messages, size):
    party, label = own_trio.parties[0], classify(own_trio)
    before = mebibytes(party, "VmRSS")
    with contextlib.ExitStack() as stack:
        for _ in range(connections):
            caller = stack.enter_context(SlowCaller(own_trio))
            with contextlib.suppress(ConnectionError, ssl.SSLError):
                for _ in range(messages):
                    caller.begin(method, size)
    assert 400 < mebibytes(party, "VmHWM") - before < 1024
    eventually(lambda: mebibytes(party, "VmRSS") < before + 150)
    assert classify(own_trio) == label


def share_long_encoder(trio, folder):
    shutil.copytree(TINY / "bert-classifier", folder)
    limits = {"config.json": "max_position_embeddings", "tokenizer_config.json": "model_max_length"}
    for name, key in limits.items():
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | {key: 2048}))
    rewrite_tensors(folder, lambda name, rows: (name, 2048 if "position_embeddings" in name else rows))
    tercet("model", "share", folder, "--name", "long", *trio.flags("admin"))
    return ["classify", "--model", "long", "--patience", 0, *trio.flags()]


def test_gives_back_the_memory_of_a_large_request(own_trio, tmp_path):
    command, party = share_long_encoder(own_trio, tmp_path / "long"), own_trio.parties[1]
    before = mebibytes(party, "VmRSS")
    tercet(*command, "a " * 900)
    assert mebibytes(party, "VmHWM") > before + 150
    eventually(lambda: mebibytes(party, "VmRSS") < before + 75)


@pytest.mark.parametrize("limit", ["--as", "--data"])
def test_serves_small_requests_after_one_that_ran_out_of_memory(own_trio, tmp_path, limit):
    command, label = share_long_encoder(own_trio, tmp_path / "long"), classify(own_trio)
    tercet("model", "share", TINY / "qwen2", "--name", "writer", *own_trio.flags("admin"))
    for index, party in enumerate(own_trio.parties):
        most = mebibytes(party, "VmSize") + 160
        party.communicate()
        own_trio.parties[index] = own_trio.start(index, under=["prlimit", f"{limit}={most * MIB}"])
    own_trio.await_ready()
    assert "out of memory" in tercet(*command, "a " * 2000, code=1).stderr
    for words in 1400, 1000, 700:  # Each fills what the last has left, with smaller tensors.
        arguments = [BUILD / "bin/tercet", *map(str, command), "a " * words]
        done = subprocess.run(arguments, capture_output=True, text=True)
        assert done.returncode == 0 or "out of memory" in done.stderr
    tercet(*command, "a " * 100)  # Twice as many can need all the room, if the helper runs far ahead.
    assert classify(own_trio) == label
    tercet("generate", "--model", "writer", "--max-tokens", 2, "--patience", 0, "a", *own_trio.flags())
