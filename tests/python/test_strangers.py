"""What one organisation can see of another's things, and take from it."""

import shutil

import pytest
from support import BUILD, TINY, Gateway, Operators, results, tercet

MODEL = TINY / "bert-classifier"
TERMS = "--tokens", 8, "--epsilon", 8, "--delta", 1e-5


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LD_PRELOAD", str(BUILD / "tests/libdisk_quota.so"))
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    with Operators(tmp_path) as running:
        monkeypatch.delenv("LD_PRELOAD")
        ada = running.flags("ada")
        tercet("model", "share", MODEL, "--name", "films", "--tasks", "classify,embed", *ada)
        tercet("collection", "create", "notes", "--model", "films", *TERMS, *ada)
        yield running


def test_a_stranger_sees_nothing_but_a_contributor_can_always_withdraw(cluster):
    ada, eve = cluster.flags("ada"), cluster.flags("eve")
    assert results("model", "list", *eve) == results("collection", "list", *eve) == []
    assert "no grant" in tercet("model", "inspect", "films", *eve, code=4).stderr
    assert "no grant" in tercet("collection", "budget", "notes", *eve, code=4).stderr

    tercet("collection", "grant", "notes", "--to", "eve", "--may", "add", *ada)
    tercet("collection", "add", "notes", "a", *eve)
    tercet("collection", "revoke", "notes", "--to", "eve", *ada)
    assert results("model", "list", *eve) == []
    added = results("collection", "list", *eve)
    assert [each["records"] for each in added] == [1]


def test_a_refresh_covers_only_what_its_caller_created(cluster):
    assert results("cluster", "refresh", *cluster.flags("eve")) == []
    assert [each["name"] for each in results("cluster", "refresh", *cluster.flags("ada"))] == [
        "films",
        "notes",
    ]


def test_a_creator_leaves_as_much_of_the_disk_as_it_takes(cluster):
    ada, eve = cluster.flags("ada"), cluster.flags("eve")
    party = cluster.folder / "party1"
    size = next((party / "data").rglob("films*")).stat().st_size
    (party / "free").write_text(str(size * 3 // 2))
    share = "model", "share", MODEL, "--name", "second"
    assert "leave free" in tercet(*share, *ada, code=4).stderr
    (party / "free").write_text(str(size * 2))
    tercet(*share, *eve)

    tercet("collection", "create", "other", "--model", "second", *TERMS, *eve)
    tercet("collection", "add", "notes", *["a"] * 30, *ada)
    (party / "free").write_text("60000")
    assert "leave free" in tercet("collection", "add", "notes", "good", *ada, code=4).stderr
    tercet("collection", "release", "notes", "--statistic", "labels", "--epsilon", 1, "--delta", 1e-5, *ada)
    tercet("collection", "create", "more", "--model", "films", *TERMS, *ada, code=4)
    tercet("collection", "add", "other", "good", *eve)


def test_a_request_id_stands_for_its_secret_query(cluster):
    ada = cluster.flags("ada")
    tercet("collection", "add", "notes", "a", *ada)
    promise = "--epsilon", 1, "--delta", 1e-5, "--request-id", "one"
    release = "collection", "release", "notes", "--statistic", "attention", *promise, *ada, "--query"
    first, again = results(*release, "good")[0], results(*release, "good")[0]
    assert (again["repeated"], again["embedding"]) == (True, first["embedding"])
    tercet(*release, "a", code=2)
    tercet(*release, "good", "--public-query", code=2)


def restart(cluster, party, change):
    cluster.parties[party].communicate()
    change(cluster.folder / f"party{party}/data")
    cluster.parties[party] = cluster.start(party)
    cluster.await_ready()


def problems(cluster):
    return [party["problem"] for party in results("cluster", "status", *cluster.flags("eve"))]


def test_anyones_status_shows_a_stale_party_but_not_the_collection(cluster, tmp_path):
    restart(cluster, 1, lambda data: shutil.copy(data / "collections.sqlite", tmp_path))
    tercet("collection", "add", "notes", "a", *cluster.flags("ada"))
    assert problems(cluster) == [""] * 3
    restart(cluster, 1, lambda data: shutil.copy(tmp_path / "collections.sqlite", data))
    first, stale, last = problems(cluster)
    assert (first, last) == ("", "")
    assert "another client's collection" in stale
    assert "notes" not in stale


def test_a_party_that_lost_its_grants_opens_nothing_until_it_is_recovered(cluster):
    ada, eve = cluster.flags("ada"), cluster.flags("eve")
    restart(cluster, 1, lambda data: (data / "access.sqlite").unlink())
    restart(cluster, 2, lambda data: (data / "access.sqlite").write_bytes(b""))
    assert ["was lost" in problem for problem in problems(cluster)] == [False, True, True]
    assert results("model", "list", *eve) == []
    tercet("model", "remove", "films", *eve, code=4)
    for lost in 1, 2:
        for config in cluster.folder.glob("party?/party.toml"):
            tercet("cluster", "consent", "--party", lost, "--config", config)
        tercet("cluster", "recover", "--party", lost, *ada)
    assert problems(cluster) == [""] * 3
    tercet("classify", "--model", "films", "a", *ada)


def test_a_gateway_without_its_grant_is_unhealthy(cluster):
    grant = "films", "--to", "eve", *cluster.flags("ada")
    tercet("model", "grant", *grant)
    with Gateway(*cluster.flags("eve"), "--model", "films") as gateway:
        assert gateway.send("/health")[0] == 200
        tercet("model", "revoke", *grant)
        assert gateway.send("/health")[0] == 503
