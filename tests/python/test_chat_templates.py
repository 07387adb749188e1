"""Tools and `enable_thinking` reach a chat template from the command, Python and the gateway."""

import json
import shutil

import pytest
import tercet as package
from support import ROOT, TINY, Gateway, results, tercet

HELLO = [{"role": "user", "content": "hello"}]
TOOLS = [{"name": "clock"}]
TEMPLATE = (
    "{{ messages[0].content }}{{ tools[0].name if tools }}{{ enable_thinking }}"
    "{{ '?' if add_generation_prompt }}{{ '!' if 'secret' in messages[0].content }}"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = shutil.copytree(TINY / "qwen2", tmp_path_factory.mktemp("chat") / "model")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


def tokens(model, text):
    return results("tokenize", "--model", model, text)[0]["ids"]


def test_tokenize_needs_only_the_tokenizer(tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/tokenizers/qwen2", tmp_path / "tokenizer")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    file = tmp_path / "chat.json"
    command = ["tokenize", "--model", folder, "--chat", file]
    for fields, text in (
        ({}, "hello?"),
        ({"tools": TOOLS, "enable_thinking": False, "add_generation_prompt": False}, "helloclockFalse"),
    ):
        file.write_text(json.dumps({"messages": HELLO} | fields))
        prompt = results(*command)[0]
        assert (prompt["text"], prompt["ids"]) == (text, tokens(folder, text))
    assert "--chat cannot go with a text" in tercet(*command, "hello", code=2).stderr

    file.write_text(json.dumps({"messages": [{"role": "user", "content": "a secret"}]}))
    error = tercet(*command, code=2).stderr
    assert "depends on what a message says" in error
    assert "secret" not in error


def test_python_passes_them(model):
    writer = package.clear().open(model)
    reply = writer.generate(HELLO, max_tokens=3, tools=TOOLS, enable_thinking=True)
    assert reply.ids == writer.generate("helloclockTrue?", max_tokens=3).ids
    assert reply.prompt_tokens == len(tokens(model, "helloclockTrue?"))
    with pytest.raises(TypeError, match="need a list of messages"):
        writer.generate("hello", tools=TOOLS)


def test_the_gateway_passes_enable_thinking(model):
    with Gateway("--clear", "float", "--model", model, "--alias", f"m={model}") as gateway:

        def send(variables):
            body = {"model": "m", "messages": HELLO, "max_tokens": 1, "chat_template_kwargs": variables}
            return gateway.send("/v1/chat/completions", body)[1]

        for variables, text in (({}, "hello?"), ({"enable_thinking": False}, "helloFalse?")):
            assert send(variables)["usage"]["prompt_tokens"] == len(tokens(model, text))
        assert send({"other": 1})["error"]["param"] == "chat_template_kwargs.other"


def test_a_reply_ends_before_a_plain_marker(tmp_path):
    folder = shutil.copytree(TINY / "gpt2", tmp_path / "model")
    prompt = "Once upon a time"
    whole = package.clear().open(folder).generate(prompt, max_tokens=16).text
    marker = whole[whole.index(" cat") + 1 :]
    template = "{{ messages[0].content }}{% for m in messages[1:] %} MARKER {{ m.content }}{% endfor %}"
    (folder / "chat_template.jinja").write_text(template.replace("MARKER", marker))
    reply = package.clear().open(folder).generate([{"role": "user", "content": prompt}], max_tokens=16)
    assert (reply.text, reply.finish_reason) == (whole.removesuffix(marker), "stop")
