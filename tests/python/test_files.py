"""Long documents, bad rows, tables for spreadsheets, and an owner's check of a model."""

import csv
import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import BUILD, TINY, results, tercet

FILMS = ["--clear", "float", "--model", TINY / "bert-classifier"]
NAMES = ["--clear", "float", "--model", TINY / "bert-tagger"]
WRITER = ["--clear", "float", "--model", TINY / "qwen2", "--max-tokens", 2]
LONG = "the film was good " * 40


def table(*arguments):
    return list(csv.DictReader(io.StringIO(tercet(*arguments, "--csv").stdout)))


def test_chunks_leave_short_texts_alone_and_pool_long_ones(reranker):
    assert "--chunk" in tercet("embed", *FILMS, LONG, code=2).stderr
    short, _ = results("embed", *FILMS, "--chunk", "a", LONG)
    assert short == results("embed", *FILMS, "a")[0]

    # With room for 4 tokens, these 7 make two windows that have one in common.
    windows = "the film was good", "good not a bad"
    for command, field in ("embed", "embedding"), ("classify", "logits"):
        first, second = (np.array(each[field]) for each in results(command, *FILMS, *windows))
        pooled = results(command, *FILMS, "--chunk", "--pad-to", 6, "the film was good not a bad")[0][field]
        assert pooled == pytest.approx((3 * first + 4 * second) / 7, abs=1e-4)
    rerank = "rerank", "--clear", "float", "--model", reranker, "--query", "a"
    best = max(each["logit"] for each in results(*rerank, *windows))
    assert results(*rerank, "--chunk", "--pad-to", 8, "the film was good not a bad")[0][
        "logit"
    ] == pytest.approx(best, abs=1e-4)


def test_chunked_entities_cover_the_document_once():
    entities = results("tag", *NAMES, "--chunk", LONG)[0]["entities"]
    assert entities[-1]["end"] > len(LONG) - 40
    assert all(LONG[each["start"] : each["end"]] == each["text"] for each in entities)
    assert all(left["end"] <= right["start"] for left, right in zip(entities, entities[1:], strict=False))


def test_chunks_are_refused_where_a_promise_is_for_one_record():
    noise = "--epsilon", 1, "--delta", 1e-5, "--clip", 1
    assert "whole record" in tercet("embed", "--local", *FILMS[2:], *noise, "--chunk", "a", code=2).stderr
    assert "not both" in tercet("embed", *FILMS, "--chunk", "--truncate", "a", code=2).stderr


@pytest.mark.parametrize(
    ("name", "content", "good", "bad"),
    [
        ("rows.csv", f"id,text\n1,good\n2,{LONG * 3}\n\n3,a,b\n4,bad\n", [2, 6], [3, 5]),
        ("rows.jsonl", '{"text": "good"}\n{"text": \n{"text": 5}\n{"text": "bad"}\n', [1, 4], [2, 3]),
    ],
    ids=["csv", "jsonl"],
)
@pytest.mark.parametrize(
    "command", [["classify", *FILMS], ["generate", *WRITER]], ids=["classify", "generate"]
)
def test_bad_rows_stop_a_job_before_it_starts_or_are_skipped(tmp_path, command, name, content, good, bad):
    (tmp_path / name).write_text(content)
    job = *command, "--input", tmp_path / name
    assert tercet(*job, code=2).stdout == ""
    assert [each["row"] for each in results(*job, "--skip-bad-rows", code=2)] == good
    messages = tercet(*job, "--skip-bad-rows", code=2).stderr
    assert all(f"{name} row {row}" in messages for row in bad)
    assert "skipped 2 bad rows, and ran the other 2" in messages


def test_csv_keeps_text_and_makes_no_formula(reranker):
    texts = ["=1+1", " @a", "-2", "+a", 'a, "b"\nc', "a;=b", "a-b", "a\n=b"]
    guarded = ["'=1+1", " '@a", "'-2", "'+a", 'a, "b"\nc', "a;'=b", "a-b", "a\n'=b"]

    def column(name, *command):
        rows = list(csv.DictReader(io.StringIO(tercet(*command, "--csv", "--", *texts).stdout)))
        assert [int(each["row"]) for each in rows] == list(range(1, len(texts) + 1))
        return [each[name] for each in rows]

    assert column("text", "classify", *FILMS) == guarded
    assert column("text", "rerank", "--clear", "float", "--model", reranker, "--query", "a") == guarded
    assert column("prompt", "generate", *WRITER) == guarded
    row = table("embed", *FILMS, "a")[0]
    assert [float(row[f"e{index}"]) for index in range(32)] == pytest.approx(
        results("embed", *FILMS, "a")[0]["embedding"]
    )
    assert [each["text"] for each in table("tag", *NAMES, "the film")] == [
        each["text"] for each in results("tag", *NAMES, "the film")[0]["entities"]
    ]


def test_csv_passes_no_escape_to_a_terminal():
    row = table("classify", *FILMS, "a\x1b[2J\x9b\r=b\u202e\tc\nd")[0]
    assert row["text"] == "a\\u001b[2J\\u009b\\u000d=b\\u202e\tc\nd"


def test_truncate_says_how_many_records_it_cut():
    fits = "a " * 62
    assert "cut" not in tercet("embed", *FILMS, "--truncate", fits).stderr
    messages = tercet("embed", *FILMS, "--truncate", fits, fits + "a", "a", LONG).stderr
    assert "cut 2 of 4 records to 64 tokens, starting with record 2" in messages


def test_a_folder_gives_each_file_its_path_as_id(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.txt").write_bytes("да".encode("cp1251"))
    (tmp_path / "b.txt").write_text("good\nfilm", encoding="utf-16")
    job = "classify", *FILMS, "--input", tmp_path
    assert "sub/a.txt line 1 is not valid UTF-8" in tercet(*job, code=2).stderr
    found = [(each["id"], each["text"]) for each in table(*job, "--encoding", "windows-1251")]
    assert found == [("b.txt", "good\nfilm"), ("sub/a.txt", "да")]
    assert tercet(*job, "--skip-bad-rows", code=2).stdout.startswith("b.txt\t")
    assert "is a folder" in tercet(*job, "--column", "body", code=2).stderr


def test_chat_names_the_line_that_is_not_utf8():
    chat = [BUILD / "bin/tercet", "chat", *map(str, WRITER), "--json"]
    turns = "Hi\nда\n"
    refused = subprocess.run(chat, input=turns.encode("cp1251"), capture_output=True)
    assert refused.returncode == 2 and b"line 2 is not valid UTF-8" in refused.stderr
    told = subprocess.run([*chat, "--encoding", "cp1251"], input=turns.encode("cp1251"), capture_output=True)
    assert told.stdout.decode() == tercet(*chat[1:], text=turns).stdout


@pytest.mark.parametrize(
    ("command", "code"),
    [(["embed", *FILMS], 2), (["embed", *FILMS, "--truncate"], 0), (["generate", *WRITER], 2)],
    ids=["refused", "cut", "prompt"],
)
@pytest.mark.parametrize("words", ["the film, was good ", "oneunbrokenlongword"])
def test_a_huge_line_takes_little_more_memory_than_its_size(tmp_path, words, command, code):
    def run(repeats):
        (tmp_path / "in.txt").write_text(words * repeats)
        arguments = [BUILD / "bin/tercet", *map(str, command), "--input", tmp_path / "in.txt"]
        with open(tmp_path / "out", "w") as output, subprocess.Popen(arguments, stdout=output) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert os.waitstatus_to_exitcode(status) == code
        return (tmp_path / "out").read_text(), usage.ru_maxrss * 1024

    small, base = run(60_000)
    large, peak = run(1_000_000)
    assert large == small
    assert peak - base < 8 * (tmp_path / "in.txt").stat().st_size


def test_verify_reports_the_true_difference(trio):
    texts = "the film was good", "a"
    report = results(
        "model", "verify", TINY / "bert-classifier", *texts, *trio.flags(), "--name", "films", "--exact"
    )[0]
    exact, clear = (
        np.array([each["logits"] for each in results("classify", *where, *FILMS[2:], *texts)])
        for where in (["--clear", "fixed", "--exact"], FILMS[:2])
    )
    errors = abs(exact - clear)
    assert (report["agreement"], report["compared"]) == (1, 2)
    assert report["worst_error"] == pytest.approx(errors.max(), abs=1e-6)
    assert report["worst_row"] == 1 + errors.max(axis=1).argmax()
    assert report["bytes"] > 0
    assert (
        "not shared from"
        in tercet(
            "model", "verify", TINY / "roberta-classifier", "a", *trio.flags(), "--name", "films", code=2
        ).stderr
    )


def test_verify_starts_local_parties_and_says_why_they_use_the_cpu():
    done = tercet("model", "verify", TINY / "qwen2", "the film", "--tolerance", 1e-9, code=1)
    assert "next tokens" in done.stdout
    assert "above the --tolerance" in done.stderr
    on_cpu = "computing on cpu" in (Path(os.environ["TERCET_HOME"]) / "local/party0.log").read_text()
    assert ("compute on the CPU, because" in done.stderr) == on_cpu


def test_the_benchmark_checks_a_search_against_cleartext():
    report = results("bench", "search", *FILMS[2:], "--records", 10_000, "--tokens", 32, "--repeat", 1)[0]
    assert (report["records"], report["matches"]) == (10_000, 10)
    assert report["worst_error"] < 0.002


def test_a_contributor_must_agree_to_search(trio):
    owner, contributor = trio.flags("owner"), trio.flags("contributor")
    create = "--model", "films", "--epsilon", 1, "--delta", 1e-5, "--tokens", 4
    assert results("collection", "create", "told", *owner, *create, "--searchable")[0]["searcher"] == "owner"
    add = "collection", "add", "told", *contributor, "a", "--id", "x"
    assert "nothing was added" in tercet(*add, "--unless-searchable", code=4).stderr
    search = "collection", "search", "told", "--query", "a"
    assert results(*search, *owner) == []
    assert 'searchable, so its owner "owner"' in tercet(*add, code=4).stderr
    tercet(*add, "--allow-search")
    assert results(*search, *owner) == [{"id": "x", "score": pytest.approx(1, abs=0.003), "rank": 1}]
    tercet(*search, *trio.flags("analyst"), code=4)
    tercet("collection", "delete", "told", *owner)
