"""The code in the manual runs, and its links lead somewhere. The tutorial has tests of its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their blocks are checked by other tests, or are excerpts of s2s itself.
NOT_SCRIPTS = {"tutorial.md", "rules.md"}


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p) and p.name not in NOT_SCRIPTS], ids=lambda p: p.name
)
def test_the_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page)), encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_shows_real_output():
    golden = (ROOT / "tests/golden/network.txt").read_text()
    assert blocks(ROOT / "README.md")[1] == golden.partition("# def ")[0]
