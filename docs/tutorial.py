"""Runs the commands in tutorial.md, and rewrites their outputs and pictures: `make tutorial`.

The `python` blocks of the tutorial, joined, are its `model.py`.
"""

import contextlib
import io
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from s2s.cli import main

DOCS = Path(__file__).resolve().parent
TUTORIAL = DOCS / "tutorial.md"
# Each page that the tutorial writes, and the place in it of which a picture is taken.
SCREENSHOTS = {"page": "step=15", "loop": "open=f0&step=130&view=Tape", "network": "step=20"}
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def model(text):
    return "\n\n".join(re.findall(r"```python\n(.*?)```", text, re.S))


def transcript(block):
    """A `console` block, with what each of its commands prints now."""
    parts = []
    for command in re.findall(r"^\$ (s2s .*)$", block[0], re.M):
        output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
        with contextlib.redirect_stdout(output):
            status = main(shlex.split(command)[1:])
        if status:
            raise RuntimeError(f"`{command}` failed")
        output.seek(0)
        parts.append(f"$ {command}\n{output.read()}")
    return f"```console\n{''.join(parts)}```"


def refreshed(text, folder):
    """The tutorial with current outputs. The files that its commands write go into the folder."""
    (folder / "model.py").write_text(model(text), encoding="utf-8")
    with contextlib.chdir(folder):
        return re.sub(r"```console\n.*?```", transcript, text, flags=re.S)


def take_screenshots(folder):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.25)
        for name, place in SCREENSHOTS.items():
            page.goto(f"{(folder / name).with_suffix('.html').as_uri()}#{place}")
            page.screenshot(path=DOCS / "images" / f"{name}.png")


def update():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text = refreshed(TUTORIAL.read_text(encoding="utf-8"), folder)
        TUTORIAL.write_text(text, encoding="utf-8")
        for picture in folder.glob("*.svg"):
            shutil.copy(picture, DOCS / "images")
        take_screenshots(folder)


if __name__ == "__main__":
    update()
