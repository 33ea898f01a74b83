"""Daemons that publish to a NATS server, and merge."""

import json
import re
import select
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from filterbank import read_fil, sigproc_header, tone, write_fil
from program import Daemon, Program, Server, wait_for
from streams import BURSTS, TCP

NATS = shutil.which("nats-server")
pytestmark = pytest.mark.skipif(not NATS, reason="nats-server is not installed")
LIMITS = "search: {pulse: {dm_max: 500}, drift: {max_rate: 1, window_s: 160}}\n"


class Site:
    """A broker, three nodes and merge, each of which can be killed and started again."""

    def __init__(self, folder, started, *broker_flags):
        self.folder, self.started, self.broker_flags = folder, started, broker_flags
        self.port = -1
        self.start_broker()
        self.merged, *self.programs = (Program(folder / name, "cpu") for name in ["merged", *"abc"])
        for program in [self.merged, *self.programs]:
            program.folder.mkdir()
        self.nodes = [None] * 3

    def start_broker(self):
        log = self.folder / "broker.log"
        with log.open("w") as stderr:
            command = [NATS, "-js", "-a", "127.0.0.1", "-p", str(self.port), "-sd", self.folder / "store"]
            self.process = subprocess.Popen([*command, *self.broker_flags], stderr=stderr)
        wait_for(lambda: "Server is ready" in log.read_text())
        self.port = int(re.search(r"connections on 127.0.0.1:(\d+)", log.read_text())[1])
        self.url = f"url: 'nats://127.0.0.1:{self.port}'"

    def start_node(self, i, inputs=TCP, beams=2):
        nats = f"nats: {{{self.url}, node: {'abc'[i]}, first_beam: {beams * i}}}"
        self.nodes[i] = self.started(Daemon(self.programs[i], LIMITS + nats, inputs))

    def start_merge(self, settings="", wait_s=3):
        (self.merged.folder / "c.yaml").write_text(f"nats: {{{self.url}, wait_s: {wait_s}}}\n{settings}")
        arguments = ["merge", "--config", "c.yaml", "--out", "out"]
        self.merge = self.started(Server(self.merged, arguments, "info: ready"))

    def send(self, i, *files):
        self.programs[i].run("send", "--beams", *files, "--to", self.nodes[i].url("tcp"))

    def published(self, i):
        path = self.programs[i].folder / "out/.published"
        size = (self.programs[i].folder / "out/observations.jsonl").stat().st_size
        return path.exists() and json.loads(path.read_text()).get("observations", "").endswith(f".{size}")

    def assert_nothing_lost_or_doubled(self):
        members = [member["id"] for line in self.merged.candidates() for member in line["members"]]
        assert sorted(members) == sorted(line["id"] for node in self.programs for line in node.candidates())
        assert sorted(ending["observation"] for ending in self.merged.observations()) == sorted(
            ending["observation"] for node in self.programs for ending in node.observations()
        )


def kill(server):
    server.process.kill()
    server.process.wait()


@pytest.fixture
def site(tmp_path, started):
    return started(Site(tmp_path, started))


def pulse_beams(cpu):
    """A burst in beam 0, one in beams 1 to 3, and a dispersed sweep in all six."""
    paths = []
    for beam in range(6):
        pulses = [f"--pulse=8,150,{20 + beam},0.004"]
        pulses += ["--pulse=1,300,30,0.004"] * (beam == 0)
        pulses += [f"--pulse=4,420,{40 - 10 * abs(beam - 2)},0.01"] * (1 <= beam <= 3)
        cpu.run("simulate", f"p{beam}.fil", *BURSTS[:8], "--seed", beam + 1, *pulses)
        paths.append(cpu.folder / f"p{beam}.fil")
    return paths


def tone_beams(cpu):
    """Likewise, over three windows. The beam that has the second strongest changes."""
    paths = []
    for beam in range(6):
        data = tone(spectra=32, seed=beam, sigmas=5 + beam)
        for row in range(32):
            data[row, 0, 200 - row] += 8 * (beam == 0)
            data[row, 0, 1500 + row] += (8 + (beam - 2) * (row - 16) / 4) * (beam in (1, 3))
        paths.append(write_fil(cpu.folder / f"t{beam}.fil", data, src_raj=0.0, src_dej=0.0))
    return paths


def events(lines):
    def event(line):
        beams = [beam["beam"] for beam in line["beams"]]
        return (
            line["kind"],
            line["time_s"],
            line["frequency_mhz"],
            line["snr"],
            line["verdict"],
            line["beam"],
            beams,
        )

    return sorted(map(event, lines))


def test_three_nodes_find_what_one_daemon_does(cpu, site, tmp_path):
    observations = [pulse_beams(cpu), tone_beams(cpu)]
    for beams in observations:
        cpu.search(
            "--beams",
            *beams,
            *(["--dm", 500] if beams is observations[0] else ["--drift", 1, "--window", 160]),
        )
    for i in range(3):
        site.start_node(i)
    site.start_merge("triggers: [{run: [sh, -c, 'cat >> triggered'], filter: {kind: pulse}}]", wait_s=6)
    for beams in observations:
        for i in range(3):
            site.send(i, *beams[2 * i : 2 * i + 2])
    site.merged.await_observations(6)
    site.merge.stop()

    lines = site.merged.candidates()
    assert events(lines) == events(cpu.candidates())
    assert {line["verdict"] for node in site.programs for line in node.candidates()} == {"candidate"}
    assert [len(line["members"]) for line in lines if line["verdict"] == "rfi"] == [3] * 4
    assert all("; merged from published lines only: in " in line["reason"] for line in lines)
    assert len({line["track_id"] for line in lines if line["kind"] == "drift"}) == 3
    assert len({line["group"] for line in lines if line["kind"] == "drift"}) == 3
    assert len((site.merged.folder / "triggered").read_text().splitlines()) == 2
    site.assert_nothing_lost_or_doubled()
    assert sum(ending["candidates"] for ending in site.merged.observations()) == len(lines)
    assert (
        site.merged.run("candidates", "out", "--format", "cand", "--into", "c").stdout.count("_06.cand") == 1
    )


def test_the_real_burst_on_three_nodes_is_one_candidate(site, samples):
    for i, path in enumerate(sorted(samples.glob("frb_*.fil"))):
        site.start_node(i, beams=1)
        site.send(i, path)
    wait_for(lambda: all(map(site.published, range(3))))
    site.start_merge(wait_s=0.5)
    site.merged.await_observations(3)
    (line,) = site.merged.candidates()
    assert (line["verdict"], line["node"], [beam["beam"] for beam in line["beams"]]) == (
        "candidate",
        "b",
        [0, 1, 2],
    )


def test_a_burst_across_the_bands_of_two_nodes_is_one_line(cpu, site, tmp_path):
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulse=1,300,40,0.004", "--pulse=5,100,40,0.004,900,1200")
    header, data = read_fil(tmp_path / "a.fil")
    for i, half in enumerate(np.hsplit(data, 2)):
        band = {"nchans": 128, "fch1": header["fch1"] + 128 * i * header["foff"]}
        (tmp_path / f"{i}.fil").write_bytes(sigproc_header(header | band) + half.tobytes())
        site.start_node(i, beams=0)
        site.send(i, tmp_path / f"{i}.fil")
    wait_for(lambda: all(map(site.published, range(2))))
    site.start_merge(wait_s=0.5)
    site.merged.await_observations(2)
    found = sorted(
        (round(line["dm"], -1), len(line["members"]), line["verdict"]) for line in site.merged.candidates()
    )
    assert found == [(100, 1, "candidate"), (300, 2, "candidate")]


def test_the_bands_of_one_beam_do_not_veto_each_other(cpu, site, tmp_path):
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulse=1,300,60,0.004")
    header, data = read_fil(tmp_path / "a.fil")
    site.start_node(0, beams=0)
    for i, part in enumerate(np.hsplit(data, 8)):
        band = {"nchans": 32, "fch1": header["fch1"] + 32 * i * header["foff"]}
        (tmp_path / f"{i}.fil").write_bytes(sigproc_header(header | band) + part.tobytes())
        site.send(0, tmp_path / f"{i}.fil")
    site.programs[0].await_observations(8)
    wait_for(lambda: site.published(0))
    site.start_merge(wait_s=0.5)
    site.merged.await_observations(8)
    lines = site.merged.candidates()
    assert max(len(line["members"]) for line in lines) >= 5
    assert all(line["verdict"] == "candidate" and "in 1 of 1 beams" in line["reason"] for line in lines)


@pytest.mark.parametrize(
    ("burst", "other"),
    [
        ("2,300,25,0.002,1250,1700", "2.45,0,40,0.05,1100,1130"),
        ("2,300,25,0.002,1500,1600", "2.1,0,16,0.1"),
        ("2,300,25,0.002,1400,1700", "2.05,0,40,0.1"),
    ],
)
def test_wide_interference_on_another_node_leaves_a_burst(cpu, site, tmp_path, burst, other):
    for i, pulse in enumerate([burst, other]):
        cpu.run("simulate", f"{i}.fil", *BURSTS[:8], "--seed", i + 1, f"--pulse={pulse}")
        site.start_node(i, beams=1)
        site.send(i, tmp_path / f"{i}.fil")
        site.programs[i].await_observations(1)
    wait_for(lambda: all(map(site.published, range(2))))
    site.start_merge(wait_s=0.5)
    site.merged.await_observations(2)
    (own,) = site.programs[0].candidates()
    assert site.programs[1].candidates()
    assert (own["id"], "candidate") in [(line["id"], line["verdict"]) for line in site.merged.candidates()]


def test_a_line_that_waits_outlives_its_stream_and_merge(site, tmp_path):
    site.start_node(0)
    site.start_merge(wait_s=0.2)
    site.send(0, write_fil(tmp_path / "a.fil", tone(seed=0)))
    site.merged.await_observations(1)
    site.merge.stop()
    site.start_merge(wait_s=600)
    site.send(0, write_fil(tmp_path / "b.fil", tone(seed=1), tstart=60001.0))
    site.programs[0].await_observations(2)
    wait_for(lambda: site.published(0))
    time.sleep(0.5)  # nothing shows that merge has read a line until it writes it
    place = site.merged.folder / "out/.merged"
    old = json.loads(place.read_text())["stream"]
    kill(site)
    shutil.rmtree(site.folder / "store")
    site.start_broker()
    wait_for(lambda: json.loads(place.read_text())["stream"] != old)
    assert json.loads(place.read_text())["next"] == 1
    kill(site.merge)
    site.start_merge(wait_s=0.2)
    site.merged.await_observations(2)
    site.assert_nothing_lost_or_doubled()


def test_kills_lose_and_double_nothing(cpu, site):
    beams = tone_beams(cpu)
    for i in range(3):
        site.start_node(i)
    site.start_merge()
    # The broker goes with one node's lines, and for longer than they wait. The others' come after it.
    site.send(0, *beams[:2])
    wait_for(lambda: site.published(0))
    kill(site)
    site.merge.wait_to_say("trying again")
    site.send(1, *beams[2:4])
    site.send(2, *beams[4:])
    kill(site.nodes[1])
    site.start_node(1)
    site.start_broker()
    wait_for(lambda: site.published(1) and site.published(2))
    kill(site.merge)
    site.start_merge()
    site.merged.await_observations(3)
    first = site.merged.candidates()
    assert len(first) == 9 and [line["verdict"] for line in first].count("rfi") == 3

    # Each forgets how far it had come, as if it had been killed before noting that.
    kill(site.merge)
    kill(site.nodes[0])
    (site.merged.folder / "out/.merged").unlink()
    (site.programs[0].folder / "out/.published").unlink()
    site.start_node(0)
    site.start_merge(wait_s=0.5)
    # A dead node stalls nothing, and a broker that has lost its store gets all again.
    kill(site.nodes[2])
    kill(site)
    shutil.rmtree(site.folder / "store")
    site.send(0, *pulse_beams(cpu)[:2])
    site.start_broker()
    site.merged.await_observations(4)
    site.merge.stop()
    assert site.merged.candidates()[:9] == first and len(site.merged.candidates()) == 12
    site.assert_nothing_lost_or_doubled()


def test_a_line_that_comes_after_its_event_is_not_a_second(cpu, site):
    beams = pulse_beams(cpu)
    site.start_merge(wait_s=0.2)
    for i in range(2):
        site.start_node(i)
        site.send(i, *beams[2 * i : 2 * i + 2])
        site.merged.await_observations(i + 1)
    assert len(site.merged.candidates()) == 3
    site.merge.wait_to_say("raise nats.wait_s")


def test_a_broker_that_has_lost_its_last_messages_gets_them_again(site, tmp_path):
    def send(node, number):
        site.send(node, write_fil(tmp_path / f"{number}.fil", tone(seed=number), tstart=60000.0 + number))
        wait_for(lambda: site.published(node))

    site.start_node(0)
    send(0, 0)
    shutil.copytree(site.folder / "store", site.folder / "backup")
    send(0, 1)
    site.start_merge(wait_s=0.2)
    site.merged.await_observations(2)
    site.merge.stop()
    send(0, 2)
    site.nodes[0].stop()
    kill(site)
    shutil.rmtree(site.folder / "store")
    (site.folder / "backup").rename(site.folder / "store")
    site.start_broker()
    # Another node's messages take the numbers of the lost ones, before the first node or merge looks.
    site.start_node(1)
    for number in range(3, 8):
        send(1, number)
    site.start_node(0)
    site.nodes[0].wait_to_say("the broker has lost messages")
    site.start_merge(wait_s=0.2)
    site.merged.await_observations(8)
    site.assert_nothing_lost_or_doubled()
    assert "lost messages" not in site.nodes[1].stderr.read_text()


def test_old_events_and_interrupted_endings_are_not_merged_twice(cpu, site, tmp_path):
    beams = tone_beams(cpu)
    for i in range(2):
        site.start_node(i)
        site.send(i, *beams[2 * i : 2 * i + 2])
    ending = site.programs[0].observations()[0] | {"observation": "f" * 16, "interrupted": True}
    with (site.programs[0].folder / "out/observations.jsonl").open("a") as log:
        print(json.dumps(ending, separators=(",", ":")), file=log)
    wait_for(lambda: all(map(site.published, range(2))))
    site.start_merge(wait_s=0.2)
    site.merged.await_observations(3)
    site.merge.stop()
    line = next(line for line in site.merged.candidates() if len(line["members"]) == 2)
    # More events than merge holds come between those and their replay.
    log = site.merged.folder / "out/candidates.jsonl"
    log.rename(log.with_suffix(".jsonl.2"))
    text = json.dumps(line | {"frequency_mhz": 100.0}, separators=(",", ":")) + "\n"
    later = (text.replace('"id":"', f'"id":"{number}-') for number in range(50_001))
    log.with_suffix(".jsonl.1").write_text("".join(later))
    (site.merged.folder / "out/.merged").unlink()
    site.send(1, write_fil(tmp_path / "a.fil", tone(), tstart=60001.0))
    site.start_merge(wait_s=0.2)
    last = site.programs[1].observations()[-1]["observation"]
    wait_for(lambda: site.merged.observations()[-1]["observation"] == last)
    assert [line["observation"] for line in site.merged.candidates()] == [last]
    assert len(site.merged.observations()) == 4


def test_a_stream_that_is_deleted_just_after_a_message_gets_it_again(site, tmp_path):
    def relay(listener):
        """Deletes the stream before the question that follows the node's first ending."""
        ended = deleted = False
        while not finished.is_set():
            with listener.accept()[0] as node, socket.create_connection(("127.0.0.1", site.port)) as broker:
                while data := (source := select.select([node, broker], [], [], 30)[0][0]).recv(1 << 20):
                    if ended and not deleted and source is node and b"STREAM.INFO" in data:
                        broker.sendall(b"PUB $JS.API.STREAM.DELETE.beamsift nobody 0\r\n\r\n")
                        wait_for(lambda: not any(site.folder.glob("store/**/streams/beamsift")))
                        deleted = True
                    ended |= b'"about":"endings"' in data
                    (broker if source is node else node).sendall(data)
        return deleted

    finished = threading.Event()
    direct = site.url
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        site.url = f"url: 'nats://127.0.0.1:{listener.getsockname()[1]}'"
        relayed = pool.submit(relay, listener)
        try:
            site.start_node(0)
            site.send(0, write_fil(tmp_path / "a.fil", tone()))
            wait_for(lambda: site.published(0))
        finally:
            finished.set()
            site.nodes[0].stop()
        assert relayed.result()
    site.url = direct
    site.start_merge(wait_s=0.2)
    site.merged.await_observations(1)
    site.assert_nothing_lost_or_doubled()
