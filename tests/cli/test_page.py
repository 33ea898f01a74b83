"""The page, in headless Chromium."""

import pytest
from filterbank import tone, write_fil
from logs import append, pulse, write_many
from page import Page
from program import wait_for
from streams import BURSTS, LIMITS, TCP, as_stream, connect, finish, stream

SOURCE = "<script>document.title=1</script><img src=x onerror=alert(1)>"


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
