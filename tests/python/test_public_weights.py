import pytest
from support import TINY, results, tercet

BERT = TINY / "bert-classifier"
TEXT = "the film was good"


def digest(*arguments):
    return results("model", "inspect", *arguments)[0].get("digest")


def test_a_client_can_check_what_the_parties_run(trio):
    tercet("model", "share", BERT, "--name", "open", "--public-weights", *trio.flags("admin"))
    kinds = {each["name"]: each["public_weights"] for each in results("model", "list", *trio.flags())}
    assert kinds["open"] and not kinds["films"]
    published = digest(BERT, "--public-weights")
    assert digest("open", *trio.flags()) == published
    assert digest("films", *trio.flags()) is None
    embed = "embed", TEXT, *trio.flags(), "--model"
    tercet(*embed, f"open@{published}")
    assert "are secret" in tercet(*embed, f"films@{published}", code=4).stderr
    share = "model", "share", TINY / "bert-tagger", "--name", "open", *trio.flags("admin")
    assert "--public-weights" in tercet(*share, code=2).stderr
    tercet(*share, "--public-weights", "--replace")
    assert "does not have the digest" in tercet(*embed, f"open@{published}", code=4).stderr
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
