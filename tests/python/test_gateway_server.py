"""The gateway as a server: who may call it, its limits, and callers and parties that go away."""

import json
import os
import re
import signal
import socket
import ssl
import subprocess
import urllib.request
from pathlib import Path

import openai
import pytest
from support import TINY, Gateway, Trio, eventually, tercet

CLEAR = ["--clear", "float", "--model", TINY / "bert-classifier"]
LONG_REPLY = {"prompt": "a", "max_tokens": 100, "temperature": 0}


def read_all(caller):
    with caller, caller.makefile("rb") as stream:
        return stream.read().decode()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--host", "0.0.0.0"], "needs an API key"),
        (["--api-key", " "], "one word"),
        (["--port", 70000], "--port"),
        (["--tls-cert", "a.pem"], "go together"),
        (["--tls-cert", __file__, "--tls-key", __file__], "not a certificate"),
        (["--alias", "a=absent"], "NAME=M"),
        (["--pad-to", 999], "--pad-to"),
    ],
)
def test_does_not_start_wrongly(flags, words):
    assert (
        words
        in tercet("gateway", *CLEAR, *([] if "--port" in flags else ["--port", 0]), *flags, code=2).stderr
    )


def test_serves_plaintext_beyond_loopback_only_if_told_to():
    with socket.create_server(("127.0.0.1", 0)) as taken:  # So that it never comes to listen.
        flags = [*CLEAR, "--host", "0.0.0.0", "--port", taken.getsockname()[1], "--api-key", "sesame"]
        assert "in the clear" in tercet("gateway", *flags, code=2).stderr
        assert "in use" in tercet("gateway", *flags, "--allow-plaintext", code=2).stderr


def test_without_a_key_answers_only_to_names_that_no_web_page_can_have():
    with Gateway(*CLEAR) as gateway:
        for host in "localhost", "LocalHost:80", "127.0.0.1:8080", "127.1.2.3", "[::1]", "[::1]:8080":
            assert gateway.send("/v1/models", Host=host)[0] == 200
        for host in "a.example", "localhost.example:80", "127.0.0.1.example", "192.0.2.1", "[::2]:80":
            for path in "/v1/models", "/metrics", "/health":
                assert gateway.send(path, Host=host)[0] == 403
            assert gateway.send("/embed", {"inputs": "a"}, Host=host)[0] == 403
        assert gateway.send("/metrics", **{"Sec-Fetch-Site": "cross-site"})[0] == 403
    with Gateway(*CLEAR, "--allow-host", "tercet") as gateway:
        assert gateway.send("/v1/models", Host="tercet:8080")[0] == 200
        assert gateway.send("/v1/models", Host="tercet.example")[0] == 403
    with Gateway(*CLEAR, "--api-key", "sesame") as gateway:
        assert gateway.send("/v1/models", Host="tercet", Authorization="Bearer sesame")[0] == 200


def test_shows_token_counts_only_to_holders_of_its_key():
    def metrics(text, *flags):
        key = {"Authorization": "Bearer sesame"}
        with Gateway(*CLEAR, *flags) as gateway:
            assert gateway.send("/embed", {"inputs": text}, **key)[0] == 200
            eventually(lambda: "requests_in_progress 1" in gateway.send("/metrics", **key)[1])
            lines = gateway.send("/metrics", **key)[1].splitlines()
            return [line for line in lines if not re.search('in_progress|"/metrics"', line)]

    assert metrics("a") == metrics("a a a")
    assert 'tercet_gateway_tokens_total{kind="prompt"} 3' in metrics("a", "--api-key", "sesame")


def test_needs_its_key_for_all_but_health(tmp_path):
    (tmp_path / "key").write_text("\ufeffsesame\r\n")
    with Gateway(*CLEAR, "--api-key-file", tmp_path / "key") as gateway:
        assert gateway.url.startswith("http://127.0.0.1:")
        assert gateway.send("/health") == (200, {"status": "ok"})
        for path, body in ("/metrics", None), ("/v1/models", None), ("/embed", {"inputs": "a"}):
            assert gateway.send(path, body)[0] == 401
            assert gateway.send(path, body, Authorization="Bearer sesame")[0] == 200
        with pytest.raises(openai.AuthenticationError):
            openai.OpenAI(base_url=gateway.url, api_key="sesam").models.list()
        assert "in use" in tercet("gateway", *CLEAR, "--port", gateway.port, code=2).stderr


def test_serves_tls_and_then_nothing_else(tmp_path):
    certificate, key = tmp_path / "gateway.crt", tmp_path / "gateway.key"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with Gateway(*CLEAR, "--tls-cert", certificate, "--tls-key", key) as gateway:
        body = json.dumps({"inputs": ["the film " * 20] * 300}).encode()
        trust = ssl.create_default_context(cafile=certificate)
        with urllib.request.urlopen(gateway.root + "/embed", body, context=trust) as reply:
            assert len(json.load(reply)) == 300
        assert "HTTP" not in read_all(gateway.begin("/embed", {"inputs": "a"}))


def test_keeps_its_limits():
    with Gateway(*CLEAR, "--max-body-bytes", 100, "--max-connections", 4) as gateway:
        address = "127.0.0.1", gateway.port
        silent = [socket.create_connection(address) for _ in range(20)]
        assert gateway.send("/embed", {"inputs": "a"})[0] == 200
        assert silent[0].recv(1) == b""
        assert gateway.send("/embed", {"inputs": "a"}, Origin="https://example.com")[0] == 403
        assert gateway.send("/embed", {"inputs": "a" * 3_000_000})[0] == 413
        for request, status in [
            (
                b"POST /embed HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                + (b"40\r\n" + b" " * 64 + b"\r\n") * 2,
                413,
            ),
            (b"GET /health HTTP/1.1\r\nA: " + b"a" * 40_000 + b"\r\n\r\n", 431),
            (b"hello\r\n\r\n", 400),
            (b"GET /absent HTTP/1.0\r\n\r\n", 404),
        ]:
            caller = socket.create_connection(address)
            caller.sendall(request)
            assert read_all(caller).startswith(f"HTTP/1.1 {status}")
        assert gateway.metric('requests_total{route="/embed",status="413"}') == 2


def test_cancels_when_its_caller_leaves(trio):
    with Gateway(*trio.flags(), "--model", "writer", "--model", "films") as gateway:
        with gateway.begin("/v1/completions", LONG_REPLY | {"stream": True}) as caller:
            assert caller.recv(1)
        eventually(lambda: gateway.metric('requests_total{route="/v1/completions",status="499"}') == 1)
        eventually(trio.is_idle)

        trio.parties[1].send_signal(signal.SIGSTOP)  # So that no answer can come.
        try:
            with gateway.begin("/embed", {"inputs": "a"}):
                eventually(lambda: gateway.metric("requests_in_progress") == 2)
            eventually(lambda: gateway.metric("requests_in_progress") == 1)
        finally:
            trio.parties[1].send_signal(signal.SIGCONT)
        assert gateway.metric('requests_total{route="/embed",status="499"}') == 1
        trio.await_ready()
        assert gateway.send("/embed", {"inputs": "a"})[0] == 200


def test_finishes_a_stream_after_sigterm_even_for_http_1_0(trio):
    with Gateway(*trio.flags(), "--model", "writer") as gateway:
        caller = gateway.begin(
            "/v1/completions", LONG_REPLY | {"stream": True, "max_tokens": 12}, version="1.0"
        )
        assert caller.recv(1, socket.MSG_PEEK)
        gateway.process.terminate()
        reply = read_all(caller)
        gateway.process.wait()
    assert "X-Accel-Buffering: no" in reply
    assert reply.endswith("\n\ndata: [DONE]\n\n")


def test_is_unhealthy_once_a_model_is_removed_or_replaced(trio):
    admin = trio.flags("admin")
    tercet("model", "share", TINY / "bert-classifier", "--name", "passing", *admin)
    with Gateway(*trio.flags(), "--model", "films", "--model", "passing") as gateway:
        assert gateway.send("/health")[0] == 200
        tercet("model", "remove", "passing", *admin)
        status, body = gateway.send("/health")
        assert status == 503
        assert "no longer have a model" in body["error"]
        tercet("model", "share", TINY / "bert-tagger", "--name", "passing", *admin)
        assert gateway.send("/health")[0] == 503
    tercet("model", "remove", "passing", *admin)


def test_local_parties_come_back():
    def parties():
        lists = Path(f"/proc/{gateway.process.pid}/task").glob("*/children")
        return {int(child) for each in lists for child in each.read_text().split()}

    request = "/predict", {"inputs": "a good film"}
    with Gateway("--local", "--model", TINY / "bert-classifier") as gateway:
        label = gateway.send(*request)[1][0]["label"]
        for count in 1, 3:
            victims = set(sorted(parties())[:count])
            assert len(victims) == count
            for victim in victims:
                os.kill(victim, signal.SIGKILL)
            eventually(lambda victims=victims: len(parties() - victims) == 3)
            eventually(lambda: gateway.send("/health")[0] == 200)
            eventually(lambda: gateway.send(*request)[0] == 200)
            assert gateway.send(*request)[1][0]["label"] == label
        last = parties()
    assert not any(Path(f"/proc/{party}").exists() for party in last)


def test_follows_its_cluster_through_an_outage_and_new_shares_but_to_no_other_model(tmp_path):
    request = "/v1/embeddings", {"input": "a"}
    with Trio(tmp_path) as trio:
        share = "model", "share", "--tasks", "embed", "--name", "m", *trio.flags("admin")
        tercet(*share, TINY / "bert-classifier")
        with Gateway(*trio.flags(), "--model", "m", "--patience", 0) as gateway:
            trio.parties[2].communicate()
            assert gateway.send("/health")[0] == 503
            status, body = gateway.send(*request)
            assert (status, body["error"]["code"]) == (503, "cluster_unavailable")
            trio.parties[2] = trio.start(2)
            eventually(lambda: gateway.send("/health")[0] == 200)
            eventually(lambda: gateway.send(*request)[0] == 200)

            before = gateway.send(*request)[1]["data"][0]["embedding"]
            tercet(*share, TINY / "bert-classifier")
            assert gateway.send(*request)[1]["data"][0]["embedding"] == pytest.approx(before, abs=0.01)
            tercet(*share, TINY / "bert-tagger", "--replace")
            assert [gateway.send(*request)[0] for _ in range(3)] == [503] * 3
