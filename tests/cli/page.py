"""Reads and works the page in a browser. BEAMSIFT_SCREENSHOTS names a folder for pictures of it."""

import os
import shutil
from pathlib import Path

from program import wait_for


def open_chromium():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    # It can reach nothing but this machine.
    for flag in [
        "headless",
        "no-sandbox",
        "window-size=1500,1100",
        "no-proxy-server",
        "disable-dev-shm-usage",
    ]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Page:
    def __init__(self, browser, server, query=""):
        self.browser = browser
        self.origin = server.url("http")
        browser.get("about:blank")
        browser.get_log("browser")
        browser.get(f"{self.origin}/{query}")

    def value(self, script):
        return self.browser.execute_script(f"return {script}")

    def text(self, selector):
        return self.value(f"document.querySelector('{selector}').textContent")

    def table(self, name):
        cells = f"[...document.querySelectorAll('#{name} tr')].map(r => [...r.cells].map(c => c.textContent))"
        rows = self.value(cells)
        return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]

    def dots(self):
        return self.value("document.querySelectorAll('circle').length")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def press(self, keys):
        self.browser.switch_to.active_element.send_keys(keys)

    def await_picture(self, line):
        shown = "!picture.hidden && picture.naturalWidth"
        wait_for(lambda: self.text("#caption").startswith(line["id"]) and self.value(shown) == 1000)

    def keep(self, name):
        if folder := os.environ.get("BEAMSIFT_SCREENSHOTS"):
            self.browser.save_screenshot(Path(folder) / f"{name}.png")
