"""Sorting, folding, stepping, labelling, sources and cadences on the page, in headless Chromium."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cadences import Tone, write_scans
from logs import append, pulse
from page import Page
from program import wait_for
from streams import BURSTS


def column(page, name, table="candidates"):
    return [row.get(name) for row in page.table(table)]


def labels(program):
    lines = program.run("candidates", "out", "--format", "jsonl").stdout.splitlines()
    return [json.loads(line).get("label") for line in lines]


def test_a_click_on_a_heading_sorts_the_whole_log(cpu, tmp_path, view, chromium):
    append(tmp_path / "out", [pulse(i, snr=1000.0 - i, dm=float(i % 500)) for i in range(900)])
    page = Page(chromium, view(cpu))
    wait_for(lambda: column(page, "S/N")[:1] == ["101.0"])
    page.find("#candidates th:nth-child(2)").click()
    wait_for(lambda: page.text("#count") == "The highest 200 candidate(s).")
    assert column(page, "S/N") == [f"{1000 - i}.0" for i in range(200)] and "sort=snr" in chromium.current_url
    page.find("#older").click()
    wait_for(lambda: page.text("#count") == "The highest 400 candidate(s).")
    page.find("[name=dm]").send_keys("499:\n")
    wait_for(lambda: column(page, "S/N") == ["501.0"])


def test_a_group_folds_into_its_strongest(cpu, tmp_path, view, chromium):
    append(
        tmp_path / "out",
        [pulse(0), *(pulse(i, snr=snr, group="obs-2") for i, snr in [(1, 11.0), (2, 30.0), (3, 12.0)])],
    )
    page = Page(chromium, view(cpu), "?fold=on")
    wait_for(lambda: page.text("#count") == "4 candidate(s) in 2 group(s).")
    assert (column(page, "S/N"), column(page, "Parts")) == (["30.0", "10.0"], ["▸ 3", ""])
    page.find("#candidates td").click()
    wait_for(lambda: column(page, "S/N") == ["30.0", "12.0", "11.0", "10.0"])
    page.press("g")
    wait_for(lambda: column(page, "S/N") == ["30.0", "10.0"])


def test_keys_step_through_the_plots_and_label_them(cpu, view, chromium):
    pulses = [word for i in range(4) for word in ("--pulse", f"{1 + 1.3 * i},200,{40 - 6 * i},0.004")]
    cpu.run("simulate", "a.fil", *BURSTS[:8], *pulses)
    cpu.search("a.fil", "--dm", 300)
    lines = cpu.candidates()
    page = Page(chromium, view(cpu), "?sort=snr")
    page.await_picture(lines[0])
    page.press("1jj")
    page.await_picture(lines[2])
    assert not page.find("#labels").is_displayed() and labels(cpu) == [None] * 4

    page = Page(chromium, view(cpu, "--allow-labels"), "?sort=snr")
    page.await_picture(lines[0])
    wait_for(page.find("#labels").is_displayed)
    page.press("12j3k")
    wait_for(lambda: column(page, "Label") == ["real", "rfi", "", "noise"])
    page.await_picture(lines[2])
    page.find("#own-label").send_keys("<b>1 j</b>\n")
    wait_for(lambda: column(page, "Label")[2] == "<b>1 j</b>")
    assert labels(cpu) == ["real", "rfi", "<b>1 j</b>", "noise"]

    page.find("#caption").click()
    page.press("+")
    wait_for(
        lambda: any(
            "zoom=2" in name
            for name in page.value("performance.getEntriesByType('resource').map(e => e.name)")
        )
    )
    page.keep("triage")
    page.find("[name=at_dm]").send_keys("high\n")
    wait_for(lambda: "at_dm: 'high' is not a number" in page.text("#caption"))


def test_a_page_of_another_origin_cannot_label(cpu, tmp_path, view, chromium):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    append(tmp_path / "out", [pulse(0)])
    url = view(cpu, "--allow-labels").url("http") + "/api/label?id=obs-0&label=real"
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        chromium.get(f"http://127.0.0.1:{other.server_port}/")
        post = (
            "fetch(arguments[0], {method: 'POST', mode: 'no-cors'}).then((reply) => arguments[1](reply.type))"
        )
        assert chromium.execute_async_script(post, url) == "opaque"
        other.shutdown()
    assert labels(cpu) == [None]


def test_a_source_has_a_history_and_a_tone_its_cadence(cpu, tmp_path, view, chromium):
    cpu.search(*write_scans(tmp_path, [Tone(2000, 0.2, [40, 0] * 3), Tone(6000, -0.05, [40] * 6)]))
    page = Page(chromium, view(cpu))
    wait_for(lambda: len(page.table("candidates")) == 9)
    page.find("#find-sources").click()
    wait_for(lambda: column(page, "Type", "sources") == ["tone", "interference"])
    page.find("#sources tr:nth-child(2)").click()
    wait_for(lambda: len(page.table("history")) == 3)
    assert page.value("document.querySelectorAll('#history-charts circle').length") == 3
    page.find("#history tr:nth-child(2)").click()
    page.press("j")
    page.await_picture([line for line in cpu.candidates() if line["drift_hz_s"] > 0][1])
    page.press("c")
    # Each of the six scans has a panel of 110 pixels.
    wait_for(lambda: page.value("picture.naturalHeight") == 110 + 6 * 110)
    page.keep("cadence")
    assert chromium.get_log("browser") == []
