"""The daemon as systemd sees it, and across log rotation."""

import fcntl
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from filterbank import tone, write_fil
from program import BINARY, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy/systemd"
needs_checkout = pytest.mark.skipif(not DEPLOY.exists(), reason="the unit files are not beside these tests")


@pytest.fixture
def notify(monkeypatch):
    """The socket that daemons started from now on report to, with a watchdog of 0.4 s."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("")
        listener.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + listener.getsockname()[1:].decode())
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        monkeypatch.delenv("WATCHDOG_PID", raising=False)
        yield listener


def heard_until(listener, wanted):
    """The messages up to that one, less the watchdog's."""
    heard = []
    while wanted not in heard[-1:]:
        assert len(heard) < 1000
        heard.append(listener.recv(4096).decode())
    return [message for message in heard if message != "WATCHDOG=1"]


def test_systemd_hears_each_state(cpu, tmp_path, serve, notify):
    daemon = serve(cpu)
    assert heard_until(notify, "STATUS=waiting for data") == ["READY=1", "STATUS=waiting for data"]
    assert heard_until(notify, "WATCHDOG=1") == []
    write_fil(tmp_path / "a.fil", tone()).rename(daemon.incoming / "a\nREADY=1.fil")
    searching, _ = heard_until(notify, "STATUS=waiting for data")
    assert searching.startswith("STATUS=searching incoming/a") and "\n" not in searching
    daemon.process.send_signal(signal.SIGTERM)
    # A file is read once to identify it and once to search it, and the daemon may wait in between.
    assert set(heard_until(notify, "STOPPING=1")[:-1]) <= {searching, "STATUS=waiting for data"}
    assert daemon.process.wait(timeout=60) == 0


def test_a_hang_starves_the_watchdog(tmp_path, notify):
    # Nobody reads its messages, so the searching thread blocks once they fill the pipe.
    (tmp_path / "in").mkdir()
    for number in range(60):
        (tmp_path / f"in/{number:0100}.fil").touch()
    (tmp_path / "c.yaml").write_text("{backend: cpu, inputs: [{watch: in, settle_s: 0}]}")
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with subprocess.Popen([BINARY, "serve", "--config", "c.yaml"], cwd=tmp_path, stderr=writer) as daemon:
        try:
            heard_until(notify, "READY=1")
            notify.settimeout(1.5)
            with pytest.raises(TimeoutError):
                heard_until(notify, "a message that never comes")
            assert daemon.poll() is None
            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 65536)
            notify.settimeout(60)
            heard_until(notify, "WATCHDOG=1")
        finally:
            daemon.kill()
            os.close(reader)
            os.close(writer)


def test_a_reload_changes_the_next_observation_and_a_bad_one_nothing(cpu, tmp_path, serve):
    daemon = serve(cpu)
    settings = tmp_path / "daemon.yaml"
    start = settings.read_text()
    for count, (text, said) in enumerate([("{snr: 12}", "reloaded"), ("{snr: x}", "keeping the old")], 1):
        settings.write_text(f"{start}search: {{drift: {text}}}")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_to_say(said)
        write_fil(daemon.incoming / f"{count}.fil", tone(seed=count))
        wait_for(lambda count=count: len(cpu.observations()) == count)
    daemon.stop()
    assert [record["settings"]["drift"]["snr"] for record in cpu.observations()] == [12, 12]


def test_a_reload_that_an_input_could_not_follow_is_refused(cpu, tmp_path, serve):
    daemon = serve(cpu, "", "{spead: '127.0.0.1:0', buffer_s: 1}")
    with (tmp_path / "daemon.yaml").open("a") as settings:
        settings.write("search: {drift: {max_rate: 10}}")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_to_say("lower window_s to 20.05; keeping the old settings")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the configuration has no inputs"),
        ("# inputs: [stdin]\n", "the configuration has no inputs"),
        ("inputs: [{watch: daemon.log}]", "daemon.log is not a folder"),
        ("inputs: [{spead: '127.0.0.1:0'}]\nbuffer: {stream_mib: 1}", "raise buffer.stream_mib"),
    ],
)
def test_a_reload_that_the_start_would_refuse_changes_nothing(cpu, tmp_path, serve, text, cause):
    daemon = serve(cpu, "search: {drift: {snr: 12}}")
    (tmp_path / "daemon.yaml").write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_to_say("keeping the old settings")
    assert cause in daemon.stderr.read_text()
    assert cause in cpu.run("serve", "--check", "--config", "daemon.yaml", status=2).stderr
    write_fil(daemon.incoming / "a.fil", tone())
    assert cpu.await_observations(1)[0]["settings"]["drift"]["snr"] == 12


def test_a_stream_that_waits_for_its_sender_feeds_the_watchdog(cpu, tmp_path, serve, notify):
    daemon = serve(cpu, "search: {drift: {window_s: 40}}", "{tcp: '127.0.0.1:0'}")
    with socket.create_connection(daemon.address("tcp")) as connection:
        connection.sendall(write_fil(tmp_path / "a.fil", tone()).read_bytes())
        heard_until(notify, f"STATUS=searching TEST on {daemon.url('tcp')}")
        for _ in range(10):
            assert heard_until(notify, "WATCHDOG=1") == []


@needs_checkout
def test_rotation_loses_and_repeats_nothing(cpu, tmp_path, serve):
    daemon = serve(cpu)
    write_fil(daemon.incoming / "a.fil", tone())
    wait_for(cpu.observations)
    rules = (DEPLOY / "beamsift.logrotate").read_text().replace("/var/lib/beamsift", str(tmp_path / "out"))
    lines = [line for line in rules.splitlines() if not line.strip().startswith("su ")]
    (tmp_path / "rules").write_text("\n".join(lines) + "\n")
    subprocess.run(["/usr/sbin/logrotate", "--force", "--state", "state", "rules"], cwd=tmp_path, check=True)
    assert "another beamsift" in cpu.search("incoming/a.fil", status=2).stderr
    write_fil(daemon.incoming / "b.fil", tone(seed=2))
    wait_for(cpu.observations)
    daemon.stop()

    result = cpu.search("incoming/a.fil", "incoming/b.fil")
    assert (result.stderr.count("already in the log"), result.stdout.count(" candidate ")) == (2, 2)
    assert [len(path.read_text().splitlines()) for path in (tmp_path / "out").glob("*.jsonl*")] == [
        1,
        1,
        1,
        1,
    ]


@needs_checkout
@pytest.mark.parametrize("name", sorted(unit.name for unit in DEPLOY.glob("*.service")))
def test_the_units_are_valid(tmp_path, name):
    unit = tmp_path / name.replace("@", "@1")
    unit.write_text((DEPLOY / name).read_text().replace("/usr/local/bin/beamsift", str(BINARY)))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    assert result.returncode == 0 and "beamsift" not in result.stderr, result.stderr
