import os
import sys

import pytest
from collection_support import Notes
from support import BUILD, TINY, Trio, tercet, write_reranker

sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    os.environ["TERCET_HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ["no_proxy"] = "127.0.0.1,localhost"
    os.environ.pop("TERCET_API_KEY", None)


@pytest.fixture(scope="session")
def reranker(tmp_path_factory):
    return write_reranker(tmp_path_factory.mktemp("reranker"))


@pytest.fixture(scope="session")
def trio(tmp_path_factory, reranker):
    """Three real parties, which hold the models "writer", "films" and "ranker"."""
    with Trio(tmp_path_factory.mktemp("trio")) as running:
        for name, path, tasks in (
            ("writer", TINY / "qwen2", "generate,score"),
            ("films", TINY / "bert-classifier", "classify,embed"),
            ("ranker", reranker, "classify,embed"),
        ):
            tercet(
                "model",
                "share",
                path,
                "--name",
                name,
                "--tasks",
                tasks,
                "--protocol",
                "masked,replicated",
                *running.flags("admin"),
            )
        yield running


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_HOME", str(tmp_path / "home"))


@pytest.fixture
def notes(tmp_path):
    with Trio(tmp_path) as running:
        yield Notes(running)
