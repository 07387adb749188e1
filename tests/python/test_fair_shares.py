"""One client that has taken all of a trio's room, and another that wants some."""

import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import BUILD, TINY, Trio, eventually, results, tercet


@pytest.mark.parametrize(
    ("protocol", "seats", "places", "prompts", "flags"),
    [
        pytest.param("aby3", 2, 64, 2, ["--patience", 0], id="every seat"),
        pytest.param("replicated", 2, 3, 3, ["--wait-when-busy"], id="the whole queue"),
        pytest.param("replicated", 32, 2, 2, [], id="a queue of running replies"),
    ],
)
def test_a_client_makes_room_and_its_replies_go_on(tmp_path, protocol, seats, places, prompts, flags):
    limits = f"\n[limits]\nmax_sequences = {seats}\nmax_requests = {places}\n"
    (tmp_path / "prompts.txt").write_text("".join(f"Story {number}\n" for number in range(prompts)))
    job = ["generate", "--input", tmp_path / "prompts.txt", "--max-tokens", 18]
    expected = results(*job, "--clear", "fixed", "--exact", "--model", TINY / "qwen2")

    with Trio(tmp_path, lambda party, text: text + limits) as trio:
        model = ["--model", "writer", "--protocol", protocol]
        as_admin = [*model, *trio.flags("admin")]
        tercet("model", "share", TINY / "qwen2", "--name", "writer", *model[2:], *trio.flags("admin"))

        def is_all_there():
            """The job runs a moment at a time and is left frozen, so its replies stop at an edge."""
            greedy.send_signal(signal.SIGCONT)
            time.sleep(0.05)
            greedy.send_signal(signal.SIGSTOP)
            cache = results("cluster", "status", *trio.flags("admin"))[0]["cache"]
            return (cache["running"], cache["waiting"]) == (min(seats, prompts), max(0, prompts - seats))

        words = [BUILD / "bin/tercet", *map(str, [*job, *model, *trio.flags(), *flags, "--json"])]
        greedy = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
        with greedy, ThreadPoolExecutor() as threads:
            try:
                eventually(is_all_there)
                newcomer = threads.submit(results, "generate", "Hi", "--max-tokens", 1, *as_admin)
                eventually(lambda: '"client"' in (trio.folder / "party1.log").read_text())
            finally:
                greedy.send_signal(signal.SIGCONT)
            replies = [json.loads(line) for line in greedy.communicate()[0].splitlines()]
        assert newcomer.result() and greedy.returncode == 0
        assert [reply["ids"] for reply in replies] == [reply["ids"] for reply in expected]
