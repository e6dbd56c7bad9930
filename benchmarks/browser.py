"""`plang explore` in headless Chromium, for the page's benchmark and its tests."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.harness import PLANG


@contextmanager
def exploring(*words: object) -> Iterator[str]:
    """The address of a page."""
    command = [*PLANG, "explore", "--no-browser", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


def opened(browser: Any, address: str) -> Any:
    page = browser.new_page(viewport={"width": 1600, "height": 1000})
    page.goto(address)
    settled(page)
    return page


def settled(page: Any) -> None:
    page.wait_for_selector("#stage[aria-busy=false]", state="attached")
