"""What real parties log and count of replies, through the command, the gateway and the package."""

import json
import re
import shutil
import signal
import subprocess
import urllib.request

import openai
import pytest
import tercet as package
from support import BUILD, TINY, Gateway, Trio, eventually, free_ports, results, tercet

PROMPT = "Once upon a time"
EXACT = ["--protocol", "replicated"]


class Watched(Trio):
    def __init__(self, folder):
        self.ports = free_ports(3)
        super().__init__(
            folder, lambda party, text: f'{text}\n[monitoring]\nlisten = "127.0.0.1:{self.ports[party]}"\n'
        )

    def counters(self, party):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.ports[party]}/metrics") as page:
            lines = page.read().decode().splitlines()
        wanted = r'tercet_(tokens|records|peer_bytes|rounds)_total|tercet_requests_total.*"Decode"'
        return [float(line.split()[-1]) for line in lines if re.match(wanted, line)]

    def log(self, party):
        lines = (self.folder / f"party{party}.log").read_text().splitlines()
        return [re.sub(r'^[^"]*|[\d.]+ m?s', "", line) for line in lines if '"client"' in line]

    def watch(self, use, replies=1):
        """Each party's new lines without their times, and a function for the growth of its counters."""
        before = [(len(self.log(party)), self.counters(party)) for party in range(3)]
        use()
        eventually(lambda: all(len(self.log(party)) >= before[party][0] + replies for party in range(3)))

        def growth():
            return [
                [now - then for now, then in zip(self.counters(party), before[party][1], strict=True)]
                for party in range(3)
            ]

        return [self.log(party)[before[party][0] :] for party in range(3)], growth


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    with Watched(tmp_path_factory.mktemp("watched")) as trio:
        tercet("model", "share", TINY / "qwen2", "--name", "writer", *trio.flags("admin"))
        yield trio


def counts(logs):
    """The tokens of each request in the order in which they ended, which is the same at every party."""
    assert logs[0] == logs[1] == logs[2]
    return [int(re.search(r"generated (\d+) tokens", line)[1]) for line in logs[0]]


@pytest.mark.parametrize(("flags", "seen"), [([], 16), (["--pad-to", 32], 21)])
def test_the_owners_stop_token_shows_in_no_log_or_metric(watched, tmp_path, flags, seen):
    clear = ["--clear", "fixed", "--exact", "--model", TINY / "qwen2", "--pad-to", 32 if flags else 16]
    sampled = [PROMPT, "--max-tokens", 21, "--temperature", 100, "--seed", 1]
    ids = results("generate", *clear, *sampled)[0]["ids"]
    views = []
    for length in 2, 9:
        folder = shutil.copytree(TINY / "qwen2", tmp_path / str(length))
        (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": ids[length]}))
        name = f"stops{seen}"
        tercet("model", "share", folder, "--name", name, *EXACT, *watched.flags("admin"))

        def use(length=length, name=name):
            reply = results("generate", *watched.flags(), *EXACT, "--model", name, *sampled, *flags)[0]
            assert (reply["ids"], reply["finish_reason"]) == (ids[:length], "stop")

        logs, growth = watched.watch(use)
        assert counts(logs) == [seen]
        # A batch's bytes are counted when it ends, just after its last request.
        eventually(lambda growth=growth: all(max(party) > 1e6 for party in growth()))
        views.append((logs, growth()))
        tercet("model", "remove", name, *watched.flags("admin"))
    assert views[0] == views[1]


def first_text(trio):
    return results("generate", *trio.flags(), "--model", "writer", PROMPT, "--max-tokens", 2)[0]["text"]


def test_a_caller_that_hangs_up_shows_only_the_bucket(watched):
    with Gateway(*watched.flags(), "--model", "writer") as gateway:

        def hang_up():
            request = {"prompt": PROMPT, "max_tokens": 100, "temperature": 0, "stream": True}
            with gateway.begin("/v1/completions", request) as caller:
                assert caller.recv(1)

        assert counts(watched.watch(hang_up)[0])[0] in (16, 32)


def test_a_callers_next_request_waits_for_the_padding(watched):
    stop = first_text(watched)[-1]
    with Gateway(*watched.flags(), "--model", "writer", "--pad-to", 32) as gateway:

        def two_connections():
            request = {"prompt": PROMPT, "max_tokens": 60, "temperature": 0, "stop": stop}
            assert gateway.send("/v1/completions", request)[1]["choices"][0]["finish_reason"] == "stop"
            assert gateway.send("/v1/completions", {"prompt": "a", "max_tokens": 1})[0] == 200

        assert counts(watched.watch(two_connections, 2)[0]) == [60, 1]


@pytest.mark.parametrize("command", ["generate", "chat"])
def test_ctrl_c_shows_no_more_than_the_edge(watched, command):
    """`generate` is interrupted during its text, and `chat` during the padding."""
    flags = [*watched.flags(), "--model", "writer", "--pad-to", 64, "--max-tokens", 60, "--json"]
    if command == "chat":
        flags += ["--stop", results("chat", *flags[:4], "--max-tokens", 2, text="Hi\n")[0]["text"]]
    words = [BUILD / "bin/tercet", command, *map(str, flags), *([PROMPT] if command == "generate" else [])]

    def catches_ctrl_c(process):
        with open(f"/proc/{process.pid}/status") as status:
            return int(re.search(r"SigCgt:\s(\w+)", status.read())[1], 16) & 1 << signal.SIGINT - 1

    def interrupt():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            words, **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as process:
            if command == "chat":
                print("Hi", file=process.stdin, flush=True)
                assert json.loads(process.stdout.readline())["finish_reason"] == "stop"
            else:
                eventually(lambda: catches_ctrl_c(process) or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            output = process.communicate()[0]
        assert output == "" and process.returncode == -signal.SIGINT

    assert counts(watched.watch(interrupt)[0]) == [60]


def test_a_strangers_short_reply_holds_nobody_up(watched):
    text = first_text(watched)
    with Gateway(*watched.flags(), "--model", "writer", "--pad-to", 32) as gateway:

        def two_callers():
            with openai.OpenAI(base_url=gateway.url, api_key="unused") as stranger:
                # On a new connection it would wait in any case.
                stranger.completions.create(model="writer", prompt="a", max_tokens=2)
                request = {"prompt": PROMPT, "max_tokens": 90, "temperature": 0, "stop": text[-1]}
                reply = gateway.send("/v1/completions", request)[1]["choices"][0]["text"]
                assert reply.strip()
                stranger.completions.create(model="writer", prompt=f"a{reply}", max_tokens=1)

        assert counts(watched.watch(two_callers, 3)[0]) == [2, 1, 90]


def test_the_package_waits_before_its_next_call_and_when_it_closes(watched):
    stop = first_text(watched)[-1]

    def use():
        with package.connect(watched.config()) as client:
            writer = client.open("writer")
            assert writer.generate(PROMPT, max_tokens=40, stop=stop, pad_to=32).finish_reason == "stop"
            writer.generate("a", max_tokens=1)
            for _ in writer.stream(PROMPT, max_tokens=20, pad_to=32):
                break

    assert counts(watched.watch(use, 3)[0]) == [40, 1, 20]


def prompts(logs):
    """The padded length of each request's prompt."""
    return [int(re.search(r"after a prompt of (\d+)", line)[1]) for line in logs[0]]


FIRST_TURN = [{"role": "system", "content": "z" * 40}, {"role": "user", "content": "Hi"}]
SECOND_TURN = [*FIRST_TURN, {"role": "assistant", "content": "a"}, {"role": "user", "content": "b"}]


@pytest.mark.parametrize(
    ("flags", "is_kept"), [([], True), (["--no-cache"], False), (["--draft", "lookup"], True)]
)
def test_the_command_sends_only_a_chats_new_turn(watched, flags, is_kept):
    def use():
        chat = [
            "chat",
            *watched.flags(),
            "--model",
            "writer",
            "--system",
            "z" * 40,
            "--max-tokens",
            1,
            *flags,
        ]
        for reply in results(*chat, text="Hi\nb\n"):
            assert reply["cost"]["steps"] == 1 and reply["cost"]["bytes"] > reply["cost"]["rounds"] > 0

    first, second = prompts(watched.watch(use, 2)[0])
    assert (second < first) == is_kept


def test_the_package_sends_only_the_new_turn_and_drafts(watched):
    def use():
        with package.connect(watched.config()) as client:
            writer = client.open("writer")
            writer.generate(FIRST_TURN, max_tokens=1, cache_key="a")
            writer.generate(SECOND_TURN, max_tokens=2, cache_key="a", draft=TINY / "qwen2", draft_tokens=3)
            assert writer.last_cost.steps == 2

    logs = watched.watch(use, 2)[0]
    first, second = prompts(logs)
    assert second < first and counts(logs) == [1, 5]


def test_a_gateways_caller_goes_on_only_under_its_own_cache_key(watched):
    turns = [
        (FIRST_TURN, None),
        (SECOND_TURN, None),
        (FIRST_TURN, "a"),
        (SECOND_TURN, "b"),
        (SECOND_TURN, "a"),
    ]
    with Gateway(*watched.flags(), "--model", "writer") as gateway:

        def use():
            for messages, key in turns:
                request = {"messages": messages, "max_tokens": 1, "prompt_cache_key": key}
                assert gateway.send("/v1/chat/completions", request)[0] == 200

        first, whole, again, stranger, continued = prompts(watched.watch(use, len(turns))[0])
    assert continued < first == again <= whole == stranger


def test_only_an_admin_is_shown_the_load(watched):
    for role in "client", "owner", "analyst", "contributor", "admin":
        for party in results("cluster", "status", *watched.flags(role)):
            assert party["ready"]
            assert ("cache" in party, "pool" in party) == (role == "admin",) * 2
        assert ("running" in tercet("cluster", "status", *watched.flags(role)).stdout) == (role == "admin")
