"""The tutorial's outputs and pictures are current. If not, run `make tutorial`."""

import doctest
import re
import runpy
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

DOCS = Path(__file__).parents[2] / "docs"
TEXT = (DOCS / "tutorial.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    folder, path = tmp_path_factory.mktemp("tutorial"), list(sys.path)
    yield runpy.run_path(str(DOCS / "tutorial.py"))["refreshed"](TEXT, folder), folder
    sys.path[:] = path


def words(picture):
    """What a picture says. Its layout depends on the version of Graphviz."""
    return list(ElementTree.parse(picture).getroot().itertext())


def test_outputs_are_current(rerun):
    assert rerun[0] == TEXT, "run `make tutorial`"


def test_pictures_are_current(rerun):
    names = re.findall(r"\(images/(\w+\.svg)\)", TEXT)
    assert sorted(names) == sorted(picture.name for picture in rerun[1].glob("*.svg"))
    for name in names:
        assert words(rerun[1] / name) == words(DOCS / "images" / name), "run `make tutorial`"


def test_the_network_learns(rerun, monkeypatch):
    monkeypatch.syspath_prepend(rerun[1])
    monkeypatch.delitem(sys.modules, "model", raising=False)
    session = doctest.DocTestParser().get_doctest(TEXT, {}, "tutorial.md", None, 0)
    outcome = doctest.DocTestRunner().run(session)
    del sys.modules["model"]
    assert outcome.attempted > 0
    assert outcome.failed == 0
