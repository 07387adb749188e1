"""What callers get from a gateway before three real parties. They round exactly, so the answers are known."""

import base64
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
from huggingface_hub import InferenceClient
from settings_cases import Case
from support import TINY, Gateway, results

EXACT = ["--clear", "fixed", "--exact", "--model"]
FILMS = [*EXACT, TINY / "bert-classifier"]
WRITER = [*EXACT, TINY / "qwen2"]
HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture(scope="module")
def gateway(trio):
    models = [word for name in ("writer", "films", "ranker") for word in ("--model", name)]
    with Gateway(*trio.flags(), "--exact", *models, "--alias", "org/gpt=writer") as running:
        yield running


@pytest.fixture(scope="module")
def client(gateway):
    return openai.OpenAI(base_url=gateway.url, api_key="unused", max_retries=0)


def test_lists_models(client):
    assert [each.id for each in client.models.list()] == ["writer", "films", "ranker", "org/gpt"]
    assert client.models.retrieve("org/gpt").object == "model"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("absent")


def test_completes_whole_and_streamed(client):
    wanted = results("generate", *WRITER, "the film", "a", "--max-tokens", 4)
    request = dict(model="org/gpt", prompt=["the film", "a"], max_tokens=4, temperature=0)
    whole = client.completions.create(**request)
    assert [(each.text, each.finish_reason) for each in whole.choices] == [
        (each["text"], each["finish_reason"]) for each in wanted
    ]
    assert whole.model == "org/gpt"
    assert whole.usage.prompt_tokens == sum(each["prompt_tokens"] for each in wanted)
    assert whole.usage.completion_tokens == sum(len(each["ids"]) for each in wanted)

    texts = ["", ""]
    for event in client.completions.create(**request, stream=True, echo=True):
        texts[event.choices[0].index] += event.choices[0].text
    assert texts == ["the film" + wanted[0]["text"], "a" + wanted[1]["text"]]


def test_samples_by_default_and_repeats_a_seed(client):
    wanted = results("generate", *WRITER, "a", "--max-tokens", 4, "--temperature", 1, "--seed", 5)[0]
    assert (
        client.completions.create(model="writer", prompt="a", max_tokens=4, seed=5).choices[0].text
        == wanted["text"]
    )


def test_chats_with_streaming_usage_and_stop_strings(client):
    wanted = results("chat", *WRITER, "--system", "be", "--max-tokens", 5, text="hello\n")[0]
    messages = [
        {"role": "developer", "content": "be"},
        {"role": "user", "content": [{"type": "text", "text": "hello"}]},
    ]
    request = dict(model="writer", messages=messages, max_completion_tokens=5, temperature=0)
    *events, last, usage = client.chat.completions.create(
        **request, stream=True, stream_options={"include_usage": True}
    )
    assert events[0].choices[0].delta.role == "assistant"
    assert "".join(each.choices[0].delta.content for each in events) == wanted["text"]
    assert last.choices[0].finish_reason == wanted["finish_reason"]
    assert usage.choices == []
    assert usage.usage.total_tokens == wanted["prompt_tokens"] + len(wanted["ids"])

    stop = wanted["text"][-1]
    choice = client.chat.completions.create(**request, stop=stop).choices[0]
    assert (choice.message.content, choice.finish_reason) == (wanted["text"].split(stop)[0], "stop")
    messages += [choice.message, *HELLO]  # Applications send the reply back as they got it.
    assert (
        client.chat.completions.create(**request | {"max_completion_tokens": 1}).usage.prompt_tokens
        > usage.usage.prompt_tokens
    )


def test_embeds_as_base64_and_as_floats(client, gateway):
    texts = ["the film was good", "a"]
    wanted = np.float32([each["embedding"] for each in results("embed", *FILMS, *texts)])
    units = wanted / np.linalg.norm(wanted, axis=1, keepdims=True)
    assert not np.allclose(units, wanted, atol=0.1)
    for form in {}, {"encoding_format": "float"}:
        reply = client.embeddings.create(model="films", input=texts, **form)
        assert np.allclose([each.embedding for each in reply.data], units, rtol=0, atol=1e-7)
        assert reply.usage.prompt_tokens == 9
    raw = gateway.send("/v1/embeddings", {"model": "films", "input": "a", "encoding_format": "base64"})[1]
    assert base64.b64decode(raw["data"][0]["embedding"]) == np.float32(reply.data[1].embedding).tobytes()

    hub = InferenceClient(gateway.root + "/embed")
    assert np.array_equal(hub.feature_extraction("a", normalize=False), wanted[1:])
    assert np.allclose(hub.feature_extraction("a"), wanted[1:] / np.linalg.norm(wanted[1]))


def test_predicts_for_a_text_a_pair_and_a_batch(gateway):
    def wanted(*words):
        logits = results("classify", *FILMS, *words)[0]["logits"]
        scores = sorted(zip(logits, ["negative", "neutral", "positive"], strict=True), reverse=True)
        return [{"score": score, "label": label} for score, label in scores]

    def predict(inputs, raw=True):
        return gateway.send("/predict", {"inputs": inputs, "raw_scores": raw})[1]

    assert predict("good") == wanted("good")
    assert predict(["good", "bad film"]) == wanted("good", "--pair", "bad film")
    assert predict([["good"], ["a", "bad"]]) == [wanted("good"), wanted("a", "--pair", "bad")]
    assert sum(each["score"] for each in predict("good", raw=False)) == pytest.approx(1)


def test_hugging_faces_client_needs_only_the_address(trio, gateway):
    with Gateway(*trio.flags(), "--model", "films") as classifier:
        best = InferenceClient(classifier.root).text_classification("good", top_k=2)
    assert [each.label for each in best] == [
        each["label"] for each in gateway.send("/predict", {"inputs": "good"})[1][:2]
    ]
    assert InferenceClient(base_url=gateway.url).chat_completion(HELLO, max_tokens=1).model == "writer"


def test_the_root_runs_what_the_model_is_made_for(gateway, tmp_path):
    status, answer = gateway.send("/", {"inputs": "good"})
    assert status == 424 and "generates text" in answer["error"]
    named = {"inputs": "good", "model": "films"}
    assert gateway.send("/", named)[1] == [gateway.send("/predict", named)[1]]

    embedder = Case("sentence", "").write(tmp_path / "embedder")
    with Gateway("--clear", "float", "--model", embedder) as running:
        assert InferenceClient(running.root).feature_extraction(["a", "good"]).shape == (2, 32)

    tagger, text = ["--clear", "float", "--model", TINY / "bert-tagger"], "Siobhan met Anna in Paris"
    with Gateway(*tagger) as running:
        for strategy in "first", "simple":
            wanted = results("tag", *tagger, "--aggregation", strategy, text)[0]["entities"]
            asked = {} if strategy == "first" else {"aggregation_strategy": strategy}
            found = InferenceClient(running.root).token_classification(text, **asked)
            assert wanted and [list(each.values()) for each in wanted] == [
                [each.entity_group, pytest.approx(each.score), each.start, each.end, each.word]
                for each in found
            ]
        assert len(running.send("/", {"inputs": [text, text]})[1]) == 2


def test_reranks(gateway, reranker):
    texts = ["good", "the bad film", "a"]
    wanted = sorted(
        results("rerank", *EXACT, reranker, "--query", "film", *texts), key=lambda each: each["rank"]
    )
    assert gateway.send("/rerank", {"query": "film", "texts": texts, "return_text": True})[1] == [
        {
            "index": each["index"],
            "score": pytest.approx(1 / (1 + math.exp(-each["logit"]))),
            "text": texts[each["index"]],
        }
        for each in wanted
    ]
    assert gateway.send("/rerank", {"query": "film", "texts": ["a " * 99], "truncate": True})[0] == 200


def test_serves_callers_side_by_side(client):
    def embed(text):
        return client.embeddings.create(model="films", input=text).data[0].embedding

    texts = ["a", "good", "bad"] * 4
    with ThreadPoolExecutor(len(texts)) as pool:
        assert list(pool.map(embed, texts)) == [embed(each) for each in texts[:3]] * 4


@pytest.mark.parametrize(
    ("change", "status", "parameter", "code"),
    [
        ({"model": "gpt-4"}, 404, "model", "model_not_found"),
        ({"model": "films"}, 400, "model", "model_not_supported"),
        ({"top_p": 0.5}, 400, "top_p", "unsupported_parameter"),
        ({"n": 2}, 400, "n", "unsupported_parameter"),
        ({"logprobs": True}, 400, "logprobs", "unsupported_parameter"),
        ({"frequency_penalty": 1}, 400, "frequency_penalty", "unsupported_parameter"),
        ({"tools": [{"type": "function"}]}, 400, "tools", "unsupported_parameter"),
        ({"response_format": {"type": "json_object"}}, 400, "response_format", "unsupported_parameter"),
        ({"novel": 1}, 400, "novel", "unsupported_parameter"),
        ({"temperature": "hot"}, 400, "temperature", None),
        ({"max_tokens": 2**63}, 400, "max_tokens", None),
        ({"messages": []}, 400, "messages", None),
        ({"messages": [{"role": "tool", "content": "a"}]}, 400, "messages[0].role", "unsupported_parameter"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            400,
            "messages[0].content[0].type",
            "unsupported_parameter",
        ),
        ({"messages": HELLO * 40, "stream": True}, 400, None, "context_length_exceeded"),
    ],
)
def test_refuses_in_openais_shape(gateway, change, status, parameter, code):
    found, body = gateway.send("/v1/chat/completions", {"model": "writer", "messages": HELLO} | change)
    assert body["error"].pop("message")
    assert (found, body) == (
        status,
        {"error": {"type": "invalid_request_error", "param": parameter, "code": code}},
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "kind", "words"),
    [
        ("/embed", {"inputs": []}, 400, "Empty", "`inputs` is empty"),
        ("/embed", {"inputs": ["a", "a " * 99]}, 413, "Validation", "`inputs[1]`: the text has 101 tokens"),
        ("/embed", {"inputs": "a " * 99}, 413, "Validation", "tokens. Shorten it."),
        ("/rerank", {"query": "a", "texts": ["a", "a " * 99]}, 413, "Validation", "`texts[1]`: the text has"),
        ("/embed", {"inputs": [[1, 2]]}, 422, "Validation", "token ids"),
        ("/embed", {"inputs": "a", "dimensions": 8}, 422, "Validation", "except as 32"),
        (
            "/embed",
            {"inputs": "a", "truncation_direction": "Left"},
            422,
            "Validation",
            "truncation_direction",
        ),
        ("/predict", {"inputs": ["a", "b", "c"]}, 422, "Validation", "a pair"),
        ("/rerank", {"texts": ["a"]}, 422, "Validation", "`query` is required"),
        ("/rerank", {"query": "a", "texts": ["a"], "model": "films"}, 424, "Backend", "cannot rerank"),
        ("/embed", b'{"inputs": "secret\xff"}', 400, "Validation", "not valid JSON"),
        ("/rerank", {"query": "a" * 10_000, "texts": ["a"] * 1000}, 413, "Validation", "`query` is too long"),
        ("/embed", b'{"inputs": 1e999}', 400, "Validation", "too large"),
        pytest.param("/embed", b"[" * 100_000, 400, "Validation", "nests", id="deep"),
        ("/embed", None, 405, "Validation", "POST"),
    ],
)
def test_refuses_in_the_shape_of_text_embeddings_inference(gateway, path, body, status, kind, words):
    found, error = gateway.send(path, body)
    assert (found, error["error_type"]) == (status, kind)
    assert words in error["error"]
    assert "secret" not in error["error"]
