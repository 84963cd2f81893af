"""Reports, opened in headless Chromium. A test fails if its page logs an error or makes a request."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[2]
SEGMILL = Path(os.environ.get("SEGMILL", ROOT / "target/debug/segmill")).resolve()


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def segmill(tmp_path):
    shutil.copy(ROOT / "fixtures/visits.csv", tmp_path)
    return lambda line: subprocess.run(
        [SEGMILL, *line.split(), "--quiet"], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL
    )


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a file of the test's folder."""
    problems, pages = [], []

    def visit(name, width=1280, **options):
        page, address = (
            browser.new_page(viewport={"width": width, "height": 900}, **options),
            (tmp_path / name).as_uri(),
        )
        pages.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert problems == []
