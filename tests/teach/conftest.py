"""A browser for the tests of the page.

It lasts for a module and no longer, since Playwright holds the thread's event loop while it runs.
"""

import shutil

import pytest
from lessons import DESKTOP

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or pytest.skip("no `chromium` on PATH to test the page in")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-gpu"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from its text, offline, or from its address on this machine.

    The test fails on any error, and on any request for something else.
    """
    file, problems, pages = tmp_path / "page.html", [], []

    def open_page(html, viewport=DESKTOP, **options):
        online = html.startswith("http:")
        address = html if online else file.as_uri()
        page = browser.new_page(viewport=viewport, offline=not online, **options)
        pages.append(page)
        if not online:
            file.write_text(html, encoding="utf-8")
            page.on("console", problems.append)
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url.startswith(address) or problems.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
