"""The system's Chromium, and the console in it."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from .waiting import PATIENCE

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "the console's tests need `chromium` on PATH"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        # Chromium's sandbox refuses to run as root.
        flags = [*FLAGS, "--no-sandbox"] if os.geteuid() == 0 else FLAGS
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


class Console:
    """One tab. It notes script errors, breaches of the page's policy, and requests elsewhere."""

    def __init__(self, browser):
        self.context = browser.new_context(reduced_motion="reduce")
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page = self.context.new_page()
        self.url = None
        self.faults = []
        self.page.on("pageerror", self.faults.append)
        self.page.on("console", self._note_error)
        self.page.on("request", self._note_request)

    def close(self):
        self.context.close()

    def open(self, url, place=""):
        self.url = url
        self.page.goto(f"{url}/#{place}")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("main").get_by_role("link", name=name, exact=True).click()

    def is_wider_than_its_window(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")

    def _note_error(self, message):
        # Chromium logs each request that fails, and some tests make them fail.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith(f"{self.url}/"):
            self.faults.append(f"a request to {request.url}")
