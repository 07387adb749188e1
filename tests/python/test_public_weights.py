import pytest
from support import TINY, results, tercet

BERT = TINY / "bert-classifier"
TEXT = "the film was good"


def digest(*arguments):
    lines = tercet("model", "inspect", *arguments).stdout.splitlines()
    return [line.split()[1] for line in lines if line.startswith("digest ")]


def test_a_client_can_check_what_the_parties_run(trio):
    tercet("model", "share", BERT, "--name", "open", "--public-weights", *trio.flags("admin"))
    kinds = {each["name"]: each["public_weights"] for each in results("model", "list", *trio.flags())}
    assert kinds["open"] and not kinds["films"]
    assert len(digest("open", *trio.flags())) == 1
    assert digest("open", *trio.flags()) == digest(BERT, "--public-weights")
    assert digest("open", *trio.flags()) != digest(TINY / "bert-tagger", "--public-weights")
    assert digest("films", *trio.flags()) == digest(BERT) == []
    tercet("model", "remove", "open", *trio.flags("admin"))


@pytest.mark.usefixtures("own_home")
def test_local_parties_keep_both_kinds():
    secret, public = (
        results("classify", "--local", "--model", BERT, TEXT, *flags)[0]
        for flags in ([], ["--public-weights"])
    )
    assert public["score"] == pytest.approx(secret["score"], abs=0.01)
    assert sorted(each["public_weights"] for each in results("model", "list", "--local")) == [False, True]


@pytest.mark.usefixtures("own_home")
def test_python_generates_the_reference_text():
    import tercet as package

    with package.local(protocol="replicated", public_weights=True) as client:
        reply = client.open(TINY / "qwen2").generate(TEXT, max_tokens=3)
        assert [each.public_weights for each in client.list_models()] == [True]
    with package.clear("exact", public_weights=True) as client:
        assert client.open(TINY / "qwen2").generate(TEXT, max_tokens=3).ids == reply.ids
