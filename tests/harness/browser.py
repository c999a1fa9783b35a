"""The Chromium on the PATH, without a screen."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")


@contextlib.contextmanager
def chromium():
    assert CHROMIUM, "this needs chromium on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        with contextlib.closing(browser):
            yield browser


@contextlib.contextmanager
def opened(browser, path, link="", width=1280, height=900, **options):
    """The file in a new window. It must raise no error, and ask for nothing else."""
    viewport, faults = {"width": width, "height": height}, []
    with browser.new_context(viewport=viewport, offline=True, **options) as window:
        page = window.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))
        page.goto(path.absolute().as_uri() + link)
        yield page
    assert not faults, faults
