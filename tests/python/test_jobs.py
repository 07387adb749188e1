"""--output: jobs that are killed, interrupted or cut off from a party, and files that they must not touch."""

import contextlib
import csv
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest
from support import BUILD, ROOT, TINY, Trio, eventually, results, tercet

FULL = "TERCET_FULL" in os.environ
WORDS = ["the", "film", "was", "good", "not", "a", "bad"]
FILMS = ["--clear", "fixed", "--exact", "--model", TINY / "bert-classifier"]
NOISE = ["--epsilon", 1, "--delta", 1e-5, "--clip", 1, "--pad-to", 32]


def write_rows(path, count, longest=28):
    draw = random.Random(count)
    rows = (f"r{row},{' '.join(draw.choices(WORDS, k=draw.randint(1, longest)))}\n" for row in range(count))
    path.write_text("id,text\n" + "".join(rows))
    return ["--input", path, "--id-column", "id"]


def lines(path):
    return path.read_text().split("\n")[:-1] if path.exists() else []


@contextlib.contextmanager
def running(*arguments, **streams):
    # A test run in the background would hand on an ignored SIGINT.
    command = ["env", "--default-signal=INT", BUILD / "bin/tercet", *map(str, arguments)]
    with subprocess.Popen(command, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def await_lines(process, path, count):
    eventually(lambda: len(lines(path)) >= count or process.poll() is not None)
    assert process.poll() is None


def records_served(trio):
    return sum(map(int, re.findall(r" on (\d+) x ", (trio.folder / "party0.log").read_text())))


@pytest.mark.parametrize("command", ["classify", "rerank"])
def test_a_job_that_is_killed_five_times_ends_with_each_row_once(trio, tmp_path, command):
    rows, batch = (5000, 1024) if FULL else (120, 48)
    own = ["--model", "films"] if command == "classify" else ["--model", "ranker", "--query", "a"]
    job = [command, *trio.flags(), "--exact", *own, *write_rows(tmp_path / "in.csv", rows)]
    expected = tercet(*job, "--json").stdout
    output = tmp_path / "out.jsonl"
    job += ["--batch-tokens", batch, "--output", output]
    before, draw = records_served(trio), random.Random(16)
    for point in sorted(draw.sample(range(1, rows * 2 // 3), 5)):
        with running(*job) as process:
            await_lines(process, output, max(point, len(lines(output)) + 1))
            time.sleep(draw.random() / 20)
    tercet(*job)
    assert output.read_text() == expected
    assert rows <= records_served(trio) - before <= rows + 5 * batch // 16


def test_long_documents_are_written_one_after_another(trio, tmp_path):
    # Each has a full window and a short one. Were all short windows run first, none would be done for long.
    (tmp_path / "in.txt").write_text(("a " * 70 + "\n") * 100)
    output, before = tmp_path / "out.jsonl", records_served(trio)
    job = "embed", *trio.flags(), "--model", "films", "--chunk", "--input", tmp_path / "in.txt"
    with running(*job, "--batch-tokens", 64, "--output", output) as process:
        await_lines(process, output, 4)
    assert records_served(trio) - before <= 2 * len(lines(output)) + 4


def test_a_short_reply_is_written_before_a_longer_one_above_it(trio, tmp_path):
    context = json.loads((TINY / "qwen2/config.json").read_text())["max_position_embeddings"]
    output, prompts = tmp_path / "out.jsonl", ["a", "~" * (context - 1)]
    job = "generate", *trio.flags(), "--model", "writer", *prompts, "--output", output
    with running(*job) as process:
        await_lines(process, output, 1)
    first = lines(output)
    assert [json.loads(line)["row"] for line in first] == [2]
    assert "in 1 request" in tercet(*job).stderr
    assert lines(output)[1:] == first


def test_a_killed_noised_job_spends_nothing_on_the_rows_that_it_has(trio, tmp_path):
    policy = "--epsilon", 1, "--delta", 1e-5, "--budget-epsilon", 1000
    tercet("model", "share", TINY / "bert-classifier", "--name", "budgeted", *policy, *trio.flags("admin"))
    output = tmp_path / "out.jsonl"
    job = "classify", *trio.flags(), "--model", "budgeted", *NOISE, *write_rows(tmp_path / "in.csv", 40)
    job += "--batch-tokens", 32, "--output", output
    with running(*job) as process:
        await_lines(process, output, 10)
    first = lines(output)
    for _ in range(2):
        tercet(*job)
    assert lines(output)[: len(first)] == first
    assert [json.loads(line)["id"] for line in lines(output)] == [f"r{row}" for row in range(40)]
    assert results("model", "policy", "budgeted", *trio.flags())[0]["budget"]["releases"] == 40
    tercet("model", "remove", "budgeted", *trio.flags("admin"))


def fill_disk(job, output, size):
    """Runs a job whose files cannot outgrow `size`, and gives the results that it has then."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    with running(*job, preexec_fn=limit) as process:
        assert process.wait() != 0
    return lines(output)


@pytest.mark.parametrize("hours", [23, 25])
def test_a_noised_batch_that_is_half_written_is_paid_for_a_day(trio, tmp_path, monkeypatch, hours):
    monkeypatch.setenv("TERCET_HOME", str(tmp_path / "home"))
    name, output = f"torn{hours}", tmp_path / "out.jsonl"
    # It pays for 16 records, and not for 17.
    policy = "--epsilon", 1, "--delta", 1e-5, "--budget-epsilon", 4.8, "--tasks", "embed"
    tercet("model", "share", TINY / "bert-classifier", "--name", name, *policy, *trio.flags("admin"))
    job = "embed", *trio.flags(), "--model", name, *NOISE, *write_rows(tmp_path / "in.csv", 16)
    job += "--batch-tokens", 8 * 32, "--output", output
    first = fill_disk(job, output, 2000)
    second = fill_disk(job, output, 3000)
    assert 0 < len(first) < len(second) < 8
    then = time.time() - hours * 3600
    for note in tmp_path.glob("home/noised/*"):
        os.utime(note, (then, then))
    if hours < 24:
        tercet(*job)
        assert lines(output)[: len(second)] == second
        assert [json.loads(line)["id"] for line in lines(output)] == [f"r{row}" for row in range(16)]
        assert len({str(json.loads(line)["embedding"]) for line in lines(output)}) == 16
    else:
        assert "Nothing was spent" in tercet(*job, code=4).stderr
    budget = results("model", "policy", name, *trio.flags())[0]["budget"]
    assert budget["releases"] == (2 if hours < 24 else 1)
    assert not list(tmp_path.glob("home/noised/*"))
    tercet("model", "remove", name, *trio.flags("admin"))


@pytest.mark.parametrize("form", ["--json", "--csv"])
@pytest.mark.parametrize("command", ["classify", "embed", "tag", "rerank", "generate"])
def test_a_file_that_is_cut_anywhere_is_completed(tmp_path, reranker, command, form):
    model, *own = {
        "tag": [TINY / "bert-tagger", "--chunk"],
        "rerank": [reranker, "--chunk", "--query", "a"],
        "generate": [TINY / "qwen2", "--max-tokens", 3, "--temperature", 1, "--seed", 1],
    }.get(command, [TINY / "bert-classifier", "--chunk"])
    source = write_rows(tmp_path / "in.csv", 20, 9 if command == "generate" else 150)
    with open(tmp_path / "in.csv", "a") as file:
        file.write('last,"a note,\nof two lines"\n')
    job = command, *FILMS[:-1], model, *own, *source, form
    expected = tercet(*job).stdout
    parsed = (
        csv.DictReader(expected.splitlines(True))
        if form == "--csv"
        else map(json.loads, expected.splitlines())
    )
    assert list(dict.fromkeys(each["id"] for each in parsed)) == [*(f"r{row}" for row in range(20)), "last"]

    output = tmp_path / "out"
    assert tercet(*job, "--output", output).stdout == ""
    size = len(expected.encode())
    last_line = expected.encode().rindex(b"\n", 0, -1) + 1
    for cut in size, size - 1, last_line, 3, *random.Random(1).sample(range(size), 2):
        os.truncate(output, cut)
        done = tercet(*job, "--output", output)
        assert output.read_bytes().decode() == expected
        assert cut < last_line or f"for {int(cut < size)} record" in done.stderr or command == "generate"


def test_only_the_results_that_were_deleted_are_made_again(tmp_path):
    output = tmp_path / "out.csv"
    job = "embed", *FILMS, *write_rows(tmp_path / "in.csv", 9), "--output", output
    tercet(*job)
    whole = lines(output)
    assert whole[0].startswith("row,id,e0,")
    output.chmod(0o640)
    output.write_text("\n".join([*whole[:2], *reversed(whole[4:]), '7,"r']))
    assert "for 2 records" in tercet(*job, "--batch-tokens", 16).stderr
    assert lines(output) == whole
    assert output.stat().st_mode & 0o777 == 0o640
    assert sorted(each.name for each in tmp_path.iterdir()) == ["in.csv", "out.csv", "out.csv.job"]


def test_another_job_or_file_is_left_alone(tmp_path):
    model, output = shutil.copytree(TINY / "bert-classifier", tmp_path / "model"), tmp_path / "out.jsonl"
    source = write_rows(tmp_path / "in.csv", 5)
    job = ["classify", *FILMS[:-1], model, *source]
    tercet(*job, "--pad-to", 4, "--output", output, code=2)
    assert not list(tmp_path.glob("out*"))
    tercet(*job, "--output", output)

    def expect_refusal(message, arguments=job, path=output):
        before = path.read_bytes()
        assert message in tercet(*arguments, "--output", path, code=2).stderr
        assert path.read_bytes() == before

    expect_refusal("differs in its command", ["embed", *job[1:]])
    expect_refusal("differs in its format", [*job, "--csv"])
    expect_refusal("differs in its --truncate", [*job, "--truncate"])
    expect_refusal("differs in its --exact", [each for each in job if each != "--exact"])
    expect_refusal("another input", job[:-2])
    expect_refusal("another input", [*job[:-4], *write_rows(tmp_path / "more.csv", 6)])
    expect_refusal("is the input", path=tmp_path / "in.csv")
    expect_refusal("not known to be this job's", path=tmp_path / "more.csv")
    expect_refusal("inside the folder", [*job[:-4], "--input", tmp_path])
    assert "no ordinary file" in tercet(*job, "--output", model, code=2).stderr
    assert "cannot write" in tercet(*job, "--output", tmp_path / "absent/out", code=2).stderr
    (tmp_path / "new.job").write_text("mine")
    assert "not the log of a job" in tercet(*job, "--output", tmp_path / "new", code=2).stderr
    assert (tmp_path / "new.job").read_text() == "mine"

    whole = output.read_text()
    for other, line in (
        ("my notes", 1),
        (whole + "{}\n", 6),
        (whole + "my note", 6),
        (whole.replace('"r1"', '"r9"'), 2),
    ):
        output.write_text(other)
        expect_refusal(f"out.jsonl line {line} does not start a result")
    output.write_text(whole)
    weights = bytearray((model / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (model / "model.safetensors").write_bytes(weights)
    expect_refusal("another model")
    tercet("classify", *FILMS, *source, "--output", output)


def test_a_model_that_was_replaced_is_another_and_a_file_has_one_writer(trio, tmp_path):
    share = "model", "share", "--tasks", "embed", "--name", "moving", *trio.flags("admin")
    tercet(*share, TINY / "bert-classifier")
    output = tmp_path / "out.jsonl"
    job = "embed", *trio.flags(), "--model", "moving", *write_rows(tmp_path / "in.csv", 2000), "--output"
    (tmp_path / "link").symlink_to(output)
    with running(*job, output) as process:
        await_lines(process, output, 1)
        process.send_signal(signal.SIGSTOP)
        for name in output, tmp_path / "link":
            assert "another run is writing" in tercet(*job, name, code=2).stderr
    tercet(*share, TINY / "bert-tagger", "--replace")
    assert "another model" in tercet(*job, output, code=2).stderr
    tercet("model", "remove", "moving", *trio.flags("admin"))


def test_ctrl_c_prints_what_was_finished(trio, tmp_path):
    # The first record is the longest, so its request is the last, and every other result waits for it.
    (tmp_path / "in.txt").write_text("a " * 40 + "\n" + "a\n" * 249)
    job = "classify", *trio.flags(), "--model", "films", "--input", tmp_path / "in.txt", "--batch-tokens", 16
    before = records_served(trio)
    with running(*job, "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        eventually(lambda: records_served(trio) > before + 5)
        process.send_signal(signal.SIGINT)
        printed, messages = process.communicate()
    assert process.returncode == -signal.SIGINT
    rows = [json.loads(line)["row"] for line in printed.splitlines()]
    assert rows == list(range(2, len(rows) + 2))
    assert len(rows) >= max(5, records_served(trio) - before - 1)
    assert f"printed {len(rows)} of 250" in messages


def test_a_long_job_outwaits_an_outage_unless_it_is_told_not_to(tmp_path):
    output, messages = tmp_path / "out.jsonl", tmp_path / "messages"
    with Trio(tmp_path) as trio, open(messages, "w") as errors, contextlib.ExitStack() as stack:
        tercet("model", "share", TINY / "bert-classifier", "--name", "films", *trio.flags("admin"))
        job = "classify", *trio.flags(), "--model", "films", *write_rows(tmp_path / "in.csv", 200)
        job += "--batch-tokens", 64
        patient = stack.enter_context(running(*job, "--output", output, stderr=errors))
        others = [
            stack.enter_context(running(*job, "--output", tmp_path / flag[2:], flag, 5))
            for flag in ("--patience", "--timeout")
        ]
        for name in "out.jsonl", "patience", "timeout":
            await_lines(patient, tmp_path / name, 1)
        trio.parties[1].kill()
        trio.parties[1].communicate()
        assert [each.wait() for each in others] == [3, 3]
        # This takes the usual patience, which the first job must outlast.
        tercet(*job, "--output", tmp_path / "late", code=3)
        time.sleep(120 if FULL else 0)
        assert "waiting up to 60 min for the parties" in messages.read_text()
        trio.parties[1] = trio.start(1)
        assert patient.wait() == 0
    assert [json.loads(line)["row"] for line in lines(output)] == list(range(2, 202))


def test_commands_with_one_result_write_it(tmp_path):
    perplexity = "perplexity", *FILMS[:-1], TINY / "qwen2", "the film was good"
    for _ in range(2):
        tercet(*perplexity, "--output", tmp_path / "one")
        assert (tmp_path / "one").read_text() == tercet(*perplexity, "--json").stdout
    assert "another input" in tercet(*perplexity[:-1], "a film", "--output", tmp_path / "one", code=2).stderr

    tokenize = "tokenize", "the film", "--model"
    tercet(*tokenize, TINY / "qwen2", "--output", tmp_path / "ids")
    assert (tmp_path / "ids").read_text() == tercet(*tokenize, TINY / "qwen2", "--json").stdout
    assert "another model" in tercet(*tokenize, TINY / "gpt2", "--output", tmp_path / "ids", code=2).stderr

    verify = "model", "verify", FILMS[-1], *FILMS[:2], *write_rows(tmp_path / "in.csv", 3)
    for _ in range(2):
        tercet(*verify, "--output", tmp_path / "two")
        report = json.loads((tmp_path / "two").read_text())
        assert report["worst_id"] == f"r{report['worst_row'] - 2}"


def test_a_collection_takes_the_good_rows_and_lists_them(trio, tmp_path):
    create = "--model", "films", "--epsilon", 1, "--delta", 1e-5, "--tokens", 4
    tercet("collection", "create", "listed", *trio.flags("owner"), *create)
    where, output = ("listed", *trio.flags("contributor")), tmp_path / "added.jsonl"
    (tmp_path / "in.csv").write_bytes(b"id,text\n1,a\n2,\xe9\n3\n4,a a a\n1,bad\n,a\n5,good\n")
    source = "--input", tmp_path / "in.csv", "--id-column", "id", "--skip-bad-rows"
    add = "collection", "add", *where, *source, "--output", output
    assert "skipped 5 bad rows, and ran the other 2" in tercet(*add, code=2).stderr
    os.truncate(output, output.stat().st_size - 1)
    assert "0 records added, 2 already there" in tercet(*add, code=2).stdout
    assert [tuple(json.loads(line).values()) for line in lines(output)] == [
        ("1", "added", 2),
        ("5", "present", 8),
    ]
    assert (
        "cut 1 of 1 record to 4 tokens" in tercet("collection", "add", *where, "--truncate", "a a a").stderr
    )

    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "Ada Byron.txt").write_text("a")
    hidden = results("collection", "add", *where, "--input", folder)[0]
    assert hidden["file"] == "Ada Byron.txt" and "Ada" not in hidden["id"]
    assert (
        results("collection", "add", *where, "--input", folder, "--id-column", "path")[0]["id"]
        == hidden["file"]
    )
    for code in 0, 2:
        tercet("collection", "remove", *where, "--input", folder, "--output", tmp_path / "gone", code=code)
        assert json.loads((tmp_path / "gone").read_text()) == {"id": hidden["id"], "status": "removed"}
    tercet("collection", "delete", "listed", *trio.flags("owner"))


def test_a_stored_job_goes_on(tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/stored/version-1-job", tmp_path / "job")
    job = "classify", *FILMS, "--input", folder / "reviews.csv", "--id-column", "id", "--pad-to", 16
    first = lines(folder / "labels.jsonl")
    assert "has 2 of 3 results already" in tercet(*job, "--output", folder / "labels.jsonl").stderr
    assert lines(folder / "labels.jsonl")[:2] == first
    assert json.loads(lines(folder / "labels.jsonl")[2])["id"] == "c"
