"""The page, in headless Chromium. BEAMSIFT_SCREENSHOTS names a folder for pictures of it."""

import os
import shutil
from pathlib import Path

import pytest
from filterbank import tone, write_fil
from logs import append, pulse, write_many
from program import wait_for
from streams import BURSTS, LIMITS, TCP, as_stream, connect, finish, stream

SOURCE = "<script>document.title=1</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not on the path")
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
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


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

    def await_picture(self, line):
        shown = "!picture.hidden && picture.naturalWidth"
        wait_for(lambda: self.text("#caption").startswith(line["id"]) and self.value(shown) == 1000)

    def keep(self, name):
        if folder := os.environ.get("BEAMSIFT_SCREENSHOTS"):
            self.browser.save_screenshot(Path(folder) / f"{name}.png")


def test_candidates_arrive_live_with_their_pictures(cpu, tmp_path, serve, chromium):
    cpu.run("simulate", "a.fil", *BURSTS[:6], "--spectra", 40000, "--pulses", 12, "--dm", 400)
    daemon = serve(cpu, LIMITS, TCP + ", {watch: incoming}")
    page = Page(chromium, daemon)
    wait_for(lambda: page.text("#state") == "running" and page.text("#count") == "0 candidate(s).")
    assert [row["Input"] for row in page.table("inputs")] == [daemon.url("tcp"), "incoming"]

    connection = connect(daemon, (tmp_path / "a.fil").read_bytes())
    wait_for(lambda: page.table("candidates") and "SIMULATED" in page.table("inputs")[0]["Searching"])
    assert not cpu.observations()
    finish(connection)
    stream(daemon, as_stream(tone(), source_name=SOURCE))
    lines = cpu.candidates()[::-1]
    wait_for(lambda: len(page.table("candidates")) == page.dots() == len(lines) == 13)
    assert [float(row["S/N"]) for row in page.table("candidates")] == pytest.approx(
        [c["snr"] for c in lines], abs=0.06
    )
    page.find("#candidates tr:nth-child(4)").click()
    page.await_picture(lines[2])
    page.keep("pulse")
    page.find("svg:last-child circle").click()
    page.await_picture(lines[0])

    wait_for(lambda: len(page.table("observations")) == 2)
    assert page.table("candidates")[0]["Source"] == page.table("observations")[0]["Source"] == SOURCE
    assert chromium.title == "beamsift" and page.value(
        "[document.scripts.length, document.images.length]"
    ) == [1, 1]
    wait_for(lambda: page.table("inputs")[0]["Complete / partial / failed"] == "2 / 0 / 0")
    assert page.table("inputs")[0]["Lost"] == "none"
    fetched = page.value("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert all(name.startswith((page.origin, "blob:")) for name in fetched)
    assert [entry for entry in chromium.get_log("browser") if "api/picture" not in entry["message"]] == []

    page.find("[name=dm]").send_keys("200:\n")
    wait_for(lambda: len(page.table("candidates")) == sum(line.get("dm", 0) >= 200 for line in lines))
    page.find("[name=snr]").send_keys("high\n")
    wait_for(lambda: page.text("#notice").startswith("snr: 'high' is not"))
    daemon.stop()
    wait_for(lambda: page.text("#state") == "no answer")


def test_a_finished_folder(cpu, tmp_path, view, chromium):
    cpu.search(write_fil(tmp_path / "a.fil", tone()), "absent.fil", status=1)
    page = Page(chromium, view(cpu))
    page.await_picture(cpu.candidates()[0])
    wait_for(lambda: [row["Status"][:6] for row in page.table("observations")] == ["failed", "comple"])
    assert page.text("#state") == "viewing a folder"
    page.keep("folder")


def test_a_long_log_is_shown_a_page_at_a_time(cpu, tmp_path, view, chromium):
    write_many(tmp_path / "out", 200_000)
    server = view(cpu)
    page = Page(chromium, server)
    wait_for(lambda: page.text("#count") == "The newest 200 candidate(s).")
    wait_for(lambda: "its observation is not in the logs" in page.text("#caption"))
    page.find("#older").click()
    wait_for(lambda: [float(row["DM"]) for row in page.table("candidates")] == list(range(999, 599, -1)))
    append(tmp_path / "out", [pulse(10**6, dm=7.0)])
    wait_for(lambda: page.text("#count") == "The newest 401 candidate(s).")

    page = Page(chromium, server, "?dm=7:7")
    wait_for(lambda: page.text("#count") == "201 candidate(s).")
