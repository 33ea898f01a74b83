import re
import shutil
import socket
import subprocess

import pytest
from filterbank import tone, write_fil
from program import errors, wait_for

FOLDER = 'in "quotes" \\ é'
INPUTS = f"{{watch: '{FOLDER}', settle_s: 0}}, {{tcp: '127.0.0.1:0'}}, {{spead: '127.0.0.1:0', buffer_s: 1}}"


@pytest.fixture
def busy(cpu, tmp_path, serve):
    """A daemon that has searched something from each kind of input."""
    cpu.run("simulate", "a.fil", "--spectra", 3000, "--pulse", "0.2,100,20", "--rfi-pulses", 3)
    daemon = serve(cpu, "search: {pulse: {dm_max: 200}, drift: {}}", INPUTS)
    write_fil(tmp_path / "b.fil", tone()).rename(tmp_path / FOLDER / "b.fil")
    cpu.run("send", "a.fil", "--to", daemon.url("tcp"))
    cpu.run("send", "a.fil", "--to", daemon.url("spead"), "--config", "daemon.yaml")
    cpu.await_observations(3)
    wait_for(lambda: [one["searching"] for one in daemon.status()["inputs"]] == [[]] * 3)
    wait_for(lambda: daemon.status()["inputs"][2]["heaps_expected"] == 6 * 64)
    return daemon


def test_status_and_metrics_agree_with_the_logs(cpu, busy):
    assert busy.get("/healthz") == (200, "ok\n")
    status = busy.status()
    assert (status["state"], status["backend"], status["inputs"][0]["input"]) == ("running", "cpu", FOLDER)
    metrics = dict(re.findall(r"^([^#].*) (\S+)$", busy.get("/metrics")[1], re.MULTILINE))
    for one in status["inputs"][1:]:
        (ending,) = (o for o in cpu.observations() if o["inputs"] == [one["input"]])
        verdicts = [line["verdict"] for line in cpu.candidates(ending)]

        def metric(name, labels="", one=one):
            return float(metrics[f'beamsift_{name}{{input="{one["input"]}"{labels}}}'])

        assert metric("observations_total", ',status="complete"') == one["observations"]["complete"] == 1
        assert metric("candidates_total", ',verdict="candidate"') == verdicts.count("candidate") == 1
        assert metric("candidates_per_second") == pytest.approx(len(verdicts) / 60, rel=0.5)
        assert metric("searched_seconds_total") == pytest.approx(3000 * ending["header"]["tsamp"])
        assert metric("flagged_ratio") == pytest.approx(ending["flagged_fraction"], rel=0.1) != 0
        assert metric("queue_depth", ',queue="blocks"') == metric("backlog_seconds") == 0
        assert 0 < metric("stage_seconds_total", ',stage="search"') < ending["elapsed_s"]
        assert metric("real_time_factor") > metric("searched_seconds_total") / ending["elapsed_s"]
        assert 0 < metric("latency_seconds") < status["uptime_s"]
    assert metric("heaps_lost_total", ',reason="shed"') == 0 and metric("packets_total") == 6 * 64 + 1


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on the path")
def test_promtool_accepts_the_metrics(busy):
    text = busy.get("/metrics")[1]
    result = subprocess.run(
        ["promtool", "check", "metrics"], input=text, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_it_is_read_only_and_limits_its_clients(cpu, serve):
    daemon = serve(cpu)

    def first_line(request):
        with socket.create_connection(daemon.address("http"), timeout=60) as connection:
            connection.sendall(request)
            return connection.recv(12)

    assert [daemon.get("/metrics", method)[0] for method in ["POST", "PUT", "DELETE"]] == [405] * 3
    assert daemon.get("/healthz?x=1", "HEAD") == (200, "")
    assert daemon.get("/../daemon.yaml") == (
        404,
        "not found; there are / /api/candidates /api/completeness /api/observations /api/picture /api/status"
        " /healthz /metrics /page.css /page.js\n",
    )
    assert first_line(b"\0\1\2\r\n\r\n") == b"HTTP/1.1 400"
    assert first_line(b"GET /" + b"a" * 9000) == b"HTTP/1.1 431"
    idle = [socket.create_connection(daemon.address("http")) for _ in range(64)]
    assert first_line(b"") == b"HTTP/1.1 503"
    for connection in idle:
        connection.close()
    wait_for(lambda: first_line(b"GET /healthz HTTP/1.0\r\n\r\n") == b"HTTP/1.1 200")
    daemon.stop()


@pytest.mark.parametrize("scheme", ["http", "tcp", "spead"])
def test_an_address_in_use_is_named(cpu, tmp_path, serve, scheme):
    address = serve(cpu, "", INPUTS).url(scheme).split("//")[1]
    entry = f"{{{scheme}: '{address}'}}"
    (tmp_path / "c.yaml").write_text(
        f"http: '{address}'\ninputs: [{{watch: in}}]" if scheme == "http" else f"inputs: [{entry}]"
    )
    assert errors(cpu.run("serve", "--config", "c.yaml", status=1)) == [
        f"error: {address}: cannot listen there: Address already in use"
    ]
