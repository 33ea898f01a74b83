import re
import resource
import shutil
import socket
import subprocess

import numpy as np
import pytest
from filterbank import tone, write_fil
from heaps import HEAP_CHANNELS, HEAP_SPECTRA, Heaps, Wire
from program import Server, errors, wait_for
from streams import as_stream, connect, finish, reply_on

FOLDER = 'in "quotes" \\ é'
INPUTS = f"{{watch: '{FOLDER}', settle_s: 0}}, {{tcp: '127.0.0.1:0'}}, {{spead: '127.0.0.1:0', buffer_s: 1}}"


@pytest.fixture
def busy(cpu, tmp_path, serve):
    """A daemon that has searched something from each kind of input."""
    cpu.run("simulate", "a.fil", "--spectra", 3000, "--pulse", "0.2,100,20", "--rfi-pulses", 3)
    daemon = serve(cpu, "search: {pulse: {dm_max: 200}, drift: {max_rate: 10}}", INPUTS)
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
        "not found; there are / /api/cadence /api/candidates /api/completeness /api/observations /api/page"
        " /api/picture /api/sources /api/status /charts.js /common.js /health.js /healthz /listing.js"
        " /metrics /page.css /page.js /picture.js /sources.js\n",
    )
    assert first_line(b"\0\1\2\r\n\r\n") == b"HTTP/1.1 400"
    assert first_line(b"GET /" + b"a" * 9000) == b"HTTP/1.1 431"
    idle = [socket.create_connection(daemon.address("http"), timeout=60) for _ in range(300)]
    assert first_line(b"GET /healthz HTTP/1.0\r\n\r\n") == b"HTTP/1.1 200"
    assert daemon.status()["open_files"] < 300 and idle[0].recv(1) == b""
    for connection in idle:
        connection.close()
    daemon.stop()


@pytest.mark.parametrize("command", ["serve", "view"])
def test_another_sites_name_gets_no_candidates_and_an_operators_does(cpu, tmp_path, serve, started, command):
    cpu.search(write_fil(tmp_path / "a.fil", tone()))
    if command == "serve":
        server = serve(cpu, "http_hosts: [Proxy.example]")
        assert [server.get(path, Host="other.example")[0] for path in ["/healthz", "/metrics"]] == [200] * 2
    else:
        arguments = ["view", "out", "--http", "127.0.0.1:0", "--http-host", "Proxy.example"]
        server = started(Server(cpu, arguments, "info: serving"))
    for host in ["other.example", "localhost.other.example:80", "127.0.0.1.other.example", "a.proxy.example"]:
        for path in ["/", "/api/candidates", "/api/status", "/api/picture?id=1"]:
            status, text = server.get(path, Host=host, **{"X-Forwarded-Host": "localhost"})
            assert status == 403 and "http_hosts" in text
    own = socket.gethostname().upper()
    for host in ["localhost:9000", "10.1.2.3", "[::1]", "[::1]:80", f"{own}:80", "proxy.example.:443"]:
        status, text = server.get("/api/candidates", Host=host)
        assert status == 200 and cpu.candidates()[0]["id"] in text


def fails_with(daemon, cause):
    wait_for(lambda: cause in daemon.get("/healthz")[1])
    status = daemon.status()
    assert status["state"] == "failing" and cause in status["faults"][0]
    assert daemon.get("/healthz")[0] == 503 and "\nbeamsift_healthy 0\n" in daemon.get("/metrics")[1]


def recovers(daemon):
    wait_for(lambda: daemon.get("/healthz") == (200, "ok\n"))
    assert daemon.status()["faults"] == []


def test_health_is_bad_while_a_port_turns_senders_away(cpu, serve):
    daemon = serve(cpu, "", "{tcp: '127.0.0.1:0', max_connections: 1}")
    first = connect(daemon, as_stream(tone()))
    assert "past the limit" in reply_on(connect(daemon))
    fails_with(daemon, f"{daemon.url('tcp')}: it is refusing senders")
    assert finish(first) == ""
    recovers(daemon)


def test_health_is_bad_while_the_output_folder_cannot_be_written(cpu, tmp_path, serve):
    (tmp_path / "disk").mkdir()
    (tmp_path / "out").symlink_to("disk")
    daemon = serve(cpu, "", "{tcp: '127.0.0.1:0'}")
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    fails_with(daemon, "out")
    (tmp_path / "unmounted").rename(tmp_path / "disk")
    recovers(daemon)
    assert finish(connect(daemon, as_stream(tone()))) == "" and len(cpu.candidates()) == 1


@pytest.mark.skipif(not shutil.which("nats-server"), reason="nats-server is not on the path")
def test_health_is_bad_while_the_broker_is_away(cpu, tmp_path, serve):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    daemon = serve(cpu, f"nats: {{url: 'nats://me:SECRET@127.0.0.1:{port}'}}")
    command = [
        "nats-server",
        "-js",
        "-a",
        "127.0.0.1",
        "-p",
        port,
        "-sd",
        tmp_path,
        "--user=me",
        "--pass=SECRET",
    ]
    for _ in range(2):
        fails_with(daemon, "cannot reach the broker")
        assert "SECRET" not in daemon.get("/api/status")[1]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as broker:
            try:
                recovers(daemon)
            finally:
                broker.kill()


def test_health_is_bad_while_there_is_no_descriptor_for_a_sender(cpu, serve):
    daemon = serve(cpu, "", "{tcp: '127.0.0.1:0'}")
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    with socket.create_connection(daemon.address("http"), timeout=60) as check:
        check.sendall(b"GET /healthz HTTP/1.0\r\n")
        # This is accepted after the check's connection.
        assert daemon.get("/healthz")[0] == 200
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        sender = connect(daemon)
        daemon.wait_to_say("cannot accept a connection")
        check.sendall(b"\r\n")
        with check.makefile() as reply:
            assert f"{daemon.url('tcp')}: cannot accept a connection: Too many open files" in reply.read()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    recovers(daemon)
    assert finish(sender, as_stream(tone())) == ""


def test_health_is_bad_while_no_packet_fits_the_layout(cpu, serve):
    daemon = serve(cpu, "", "{spead: '127.0.0.1:0', first_beam: 5, idle_s: 1000}")
    samples = np.zeros((1, 20, HEAP_SPECTRA, HEAP_CHANNELS), "u1")
    Wire(daemon).send(packet for (packet,) in Heaps().packets(samples, beam=0))
    fails_with(daemon, "none fits its layout: beam 0")
    Wire(daemon).send(Heaps().packets(samples, beam=5)[0])
    recovers(daemon)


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
