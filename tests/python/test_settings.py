"""A checkpoint's settings give the reference libraries' results, or are refused by name."""

import json

import numpy as np
import pytest
import tercet as package
from settings_cases import CASES, EXCLUDED, EXPECTED, LONG, PROMPTS, SENTENCE, TEXTS, Case, agree
from support import Gateway, results, tercet

BY_ID = {case.id: case for case in CASES}
REFERENCE = json.loads(EXPECTED.read_text())
CLEAR = ["--clear", "float"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_is_applied_or_refused_by_name(case, tmp_path):
    found = case.run(case.write(tmp_path / "model"))
    if case.refusal:
        assert isinstance(found, str) and case.refusal in found
    else:
        assert agree(found, REFERENCE[case.id]), found


@pytest.mark.parametrize(
    "name",
    [
        "sentence: prompt left out",
        "sentence: named prompt left out",
        "sentence: config_sentence_transformers.json truncate_dim = 12",
        "sentence: cut, not normalised",
        "sentence: in a folder of its own",
        'bert: tokenizer_config.json truncation_side = "left"',
        'reranker: tokenizer_config.json model_input_names = ["input_ids", "attention_mask"]',
    ],
)
def test_travels_in_the_card_and_holds_on_shares(name, trio, tmp_path):
    case = BY_ID[name]
    protocols = ["masked", "replicated", "aby3", "bgw"]
    folder = case.write(tmp_path / "model")
    tasks = results("model", "inspect", folder)[0]["tasks"]
    offer = "--protocol", ",".join(protocols), "--tasks", ",".join(tasks)
    tercet("model", "share", folder, "--name", "changed", *offer, *trio.flags("admin"))
    for protocol in protocols:
        assert agree(case.run("changed", *trio.flags(), "--protocol", protocol), REFERENCE[name], 0.02)
    tercet("model", "remove", "changed", *trio.flags("admin"))


def embeddings(*arguments):
    return np.array([row["embedding"] for row in results("embed", *arguments)])


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    """A model with all that a card of version 3 can say."""
    files = EXCLUDED | {SENTENCE: EXCLUDED[SENTENCE] | {"truncate_dim": 12}}
    return Case("sentence", "", files).write(tmp_path_factory.mktemp("searcher") / "model")


def test_every_window_starts_with_the_prompt(tmp_path):
    model = Case("sentence", "", {SENTENCE: PROMPTS}).write(tmp_path / "model")
    flags = [*CLEAR, "--model", model, "--prompt-name", "query"]
    # Each window of this text holds the same word, as often as there is room for.
    room = 32 - len(results("tokenize", "--model", model, PROMPTS["prompts"]["query"])[0]["ids"])
    words = room + 2 * (room - room // 4)
    whole = embeddings(*flags, "--pad-to", 32, "--chunk", "a " * words)
    assert np.allclose(whole, embeddings(*flags, "a " * room), atol=1e-5)


def test_noise_is_added_to_the_same_embedding(searcher):
    exact = embeddings(*CLEAR, "--model", searcher, TEXTS[0])
    noised = embeddings(
        "--local", "--model", searcher, "--epsilon", 1e6, "--delta", 1e-5, "--clip", 1, TEXTS[0]
    )
    assert noised.shape == (1, 12) and np.allclose(noised, exact, atol=0.02)


def test_a_search_gives_each_side_its_prompt(searcher):
    texts = ["the film was good", "a bad end", "dull plot"]
    create = ["--model", searcher, "--epsilon", 1, "--delta", 1e-5, "--tokens", 32, "--searchable"]
    tercet("collection", "create", "prompted", "--local", *create)
    tercet(
        "collection",
        "add",
        "prompted",
        "--local",
        "--allow-search",
        *(word for text in texts for word in ("--id", text)),
        *texts,
    )
    found = results("collection", "search", "prompted", "--local", "--query", "good", "--top-k", 3)

    documents = embeddings(*CLEAR, "--model", searcher, "--prompt-name", "document", *texts)
    query = embeddings(*CLEAR, "--model", searcher, "--prompt-name", "query", "good")[0]
    cosines = documents @ query / np.linalg.norm(documents, axis=1) / np.linalg.norm(query)
    assert {row["id"]: row["score"] for row in found} == pytest.approx(
        dict(zip(texts, cosines, strict=True)), abs=0.01
    )

    spend = ["--local", "--epsilon", 0.5, "--delta", 1e-6]
    assert (
        len(results("collection", "release", "prompted", "--statistic", "mean", *spend)[0]["embedding"]) == 12
    )
    attention = ["--statistic", "attention", "--query", "good"]
    assert "include_prompt" in tercet("collection", "release", "prompted", *attention, *spend, code=2).stderr


def test_python_and_the_gateway_take_a_prompts_name(searcher):
    wanted = embeddings(*CLEAR, "--model", searcher, "--prompt-name", "short", "good")
    with package.clear() as client:
        assert np.allclose(client.open(searcher).embed("good", prompt_name="short"), wanted)
    with Gateway(*CLEAR, "--model", searcher) as gateway:
        body = {"inputs": "good", "prompt_name": "short", "normalize": False}
        assert np.allclose(gateway.send("/embed", body)[1], wanted)


def test_the_gateway_cuts_only_on_the_models_side(tmp_path):
    model = BY_ID['sentence: tokenizer_config.json truncation_side = "left"'].write(tmp_path / "model")
    with Gateway(*CLEAR, "--model", model) as gateway:
        body = {"inputs": LONG, "truncate": True}
        assert gateway.send("/embed", body | {"truncation_direction": "Right"})[0] == 422
        found = gateway.send("/embed", body | {"truncation_direction": "Left"})[1]
    assert np.allclose(found, embeddings(*CLEAR, "--model", model, "--truncate", LONG), atol=1e-6)


def test_a_profile_is_of_the_embeddings_that_requests_get(searcher, tmp_path):
    texts = [
        f"the {first} was {last}" for first in ("film", "plot", "end") for last in ("good", "bad", "dull")
    ]
    tercet("privacy", "profile", "--model", searcher, "--output", tmp_path / "profile.json", *texts)
    centre = json.loads((tmp_path / "profile.json").read_text())["embedding"]["centre"]
    assert np.allclose(centre, embeddings(*CLEAR, "--model", searcher, *texts).mean(axis=0), atol=1e-4)
