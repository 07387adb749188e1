"""Every relative link leads somewhere, and so does every page of the manual that a file names."""

import re
import subprocess
from collections import Counter
from urllib.parse import unquote

import pytest
from support import ROOT

FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"`[^`\n]*`")
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)")
# Not the end of another path or of a URL. Pages are named in lower case, apart from the index.
MENTION = re.compile(r"(?<![\w/-])(?:\.\.?/)*(docs/(?:[a-z0-9_-]+|README)\.md(?:#[\w-]+)?)")


@pytest.fixture(scope="module")
def tracked():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    names = subprocess.check_output(["git", "-C", ROOT, "ls-files", "-z"], encoding="utf-8").split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ +(.*)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", LINK.sub("", each).lower()).replace(" ", "-") for each in headings)
    return {f"{slug}-{index}" if index else slug for slug, count in slugs.items() for index in range(count)}


def exists(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


def broken_links(page):
    links = LINK.findall(CODE.sub("", prose(page)))
    return [link for link in links if not re.match(r"[a-z]+:", link) and not exists(page, link)]


def test_links_lead_somewhere(tracked):
    pages = [file for file in tracked if file.suffix == ".md"]
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_mentioned_pages_exist(tracked):
    missing = [
        f"{file.relative_to(ROOT)}: {mention}"
        for file in tracked
        if b"docs/" in (content := file.read_bytes())
        for mention in MENTION.findall(content.decode(errors="replace"))
        if not exists(ROOT / "README.md", mention)
    ]
    assert not missing, "\n".join(missing)


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# A party's `data`\n## Twice\n## Twice\n```\n# Comment\n```\n")
    good = ["other.md", "other.md#a-partys-data", "other.md#twice-1", "#own", "https://example.org/a.md"]
    bad = ["lost.md", "other.md#comment", "other.md#twice-2", "#twice"]
    page = tmp_path / "page.md"
    page.write_text("# Own\n`f[0](x)`\n" + "".join(f"[`text`]({link})\n" for link in good + bad))
    assert broken_links(page) == bad
