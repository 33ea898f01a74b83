"""Logs that are rotated, compressed, removed or deleted while they are written and read."""

import gzip
import json
import shutil
import subprocess

import pytest
from filterbank import tone, write_fil
from logs import ROTATIONS, append, pulse, rotate, text_of
from program import BINARY, wait_for
from streams import BURSTS, LIMITS, TCP, as_stream, connect, finish, stream


@pytest.fixture
def follow(tmp_path):
    """Starts `candidates --follow`, and returns a call that waits for that many lines and gives their ids."""
    followers = []

    def start():
        seen = tmp_path / "seen"
        with seen.open("w") as stdout:
            command = [BINARY, "candidates", "out", "--follow", "--format", "jsonl"]
            followers.append(subprocess.Popen(command, stdout=stdout, cwd=tmp_path))

        def await_lines(count):
            wait_for(lambda: seen.read_text().count("\n") >= count)
            return [json.loads(line)["id"] for line in seen.read_text().splitlines()]

        return await_lines

    yield start
    for follower in followers:
        follower.kill()
        follower.wait()


def listed(program):
    return [
        json.loads(line)["id"]
        for line in program.run("candidates", "out", "--format=jsonl").stdout.splitlines()
    ]


class Poller:
    """Asks for what is new, as the page does."""

    def __init__(self, server):
        self.server, self.ids = server, []
        self.place = {}

    def poll(self):
        page = self.server.json("/api/candidates", **self.place)
        assert page["older"] is None
        self.place = {"after": page["newer"]}
        self.ids += [line["id"] for line in reversed(page["candidates"])]
        return self.ids


@pytest.mark.parametrize("how", ROTATIONS)
def test_readers_get_each_line_once(cpu, tmp_path, view, follow, how):
    out = tmp_path / "out"
    append(out, [pulse(0)])
    await_lines, page = follow(), Poller(view(cpu))
    for turn in range(4):
        await_lines(5 * turn + 1)
        page.poll()
        # One line goes unseen into the rotated file, and the new file outgrows the old place.
        append(out, [pulse(5 * turn + 1)])
        rotate(out, how, turn)
        append(out, map(pulse, range(5 * turn + 2, 5 * turn + 6)))
        for old in out.glob(f"candidates.jsonl-{turn - 2}*"):
            old.unlink()
    expected = [f"obs-{number}" for number in range(21)]
    assert await_lines(21) == page.poll() == expected
    assert listed(cpu) == expected[7:]


def test_a_file_with_the_inode_of_a_removed_one_is_read_from_its_start(cpu, tmp_path, view):
    out = tmp_path / "out"
    append(out, map(pulse, range(1, 3)))
    page = Poller(view(cpu))
    page.poll()
    (out / "candidates.jsonl").write_text(text_of(map(pulse, range(3, 8))))
    assert page.poll() == [f"obs-{number}" for number in range(1, 8)]


def test_a_copy_that_is_still_being_made_is_not_read(cpu, tmp_path):
    out = tmp_path / "out"
    append(out, map(pulse, range(3)))
    append(out, text_of(map(pulse, range(3)))[:-30], "candidates.jsonl.1")
    (out / "candidates.jsonl.1.gz").write_bytes(gzip.compress(text_of([pulse(0)]).encode()))
    assert listed(cpu) == ["obs-0", "obs-1", "obs-2"]


def test_a_place_that_version_1_gave_is_still_good(cpu, tmp_path, view):
    append(tmp_path / "out", map(pulse, range(3)))
    place = f"{(tmp_path / 'out/candidates.jsonl').stat().st_ino}.{len(text_of([pulse(0)]))}"
    assert view(cpu).json("/api/candidates", after=place)["candidates"] == [pulse(2), pulse(1)]


@pytest.mark.parametrize("how", ROTATIONS)
def test_the_daemon_needs_no_signal_and_searches_nothing_again(cpu, tmp_path, serve, how):
    out = tmp_path / "out"
    settings = "triggers: [{run: [sh, -c, 'cat >> fired']}]", "{watch: incoming, settle_s: 0}"

    def search(number):
        data = tone(seed=number)
        write_fil(tmp_path / "new", data, tstart=60000.0 + number).rename(tmp_path / f"incoming/{number}.fil")
        wait_for(lambda: any(f"/{number}.fil" in ending["inputs"][0] for ending in cpu.observations()))

    daemon = serve(cpu, *settings)
    for number in range(2):
        search(number)
        rotate(out, how, number)
    daemon.stop()
    assert len(listed(cpu)) == 2
    for old in out.glob("*.jsonl-*"):
        old.unlink()
    daemon = serve(cpu, *settings)
    search(2)
    daemon.stop()
    assert len(cpu.observations()) == 1 and len((tmp_path / "fired").read_text().splitlines()) == 3


def test_lines_between_the_copy_and_the_truncation_are_written_again(cpu, tmp_path, serve, follow):
    out = tmp_path / "out"
    daemon = serve(cpu, LIMITS, TCP)
    await_lines, page = follow(), Poller(daemon)
    for number in range(3):
        stream(daemon, as_stream(tone(seed=number), tstart=60000.0 + number))
    written = [line["id"] for line in cpu.candidates()]
    endings = cpu.observations()
    assert await_lines(3) == page.poll() == written
    for name in ["candidates.jsonl", "observations.jsonl"]:
        text = (out / name).read_text()
        (out / f"{name}.1").write_text(text[: text.index("\n") + 50])
        (out / name).write_text("")
    wait_for(lambda: cpu.observations() == endings[1:])
    stream(daemon, as_stream(tone(seed=3), tstart=60003.0))
    written.append(cpu.candidates()[-1]["id"])
    assert await_lines(4) == page.poll() == listed(cpu) == written


def test_a_deleted_folder_is_made_again_under_a_running_stream(cpu, tmp_path, serve):
    out = tmp_path / "out"
    pulses = ["--pulse=1,100,20,0.004", "--pulse=58,100,20,0.004"]
    cpu.run("simulate", "a.fil", *BURSTS[:6], "--spectra", 60000, *pulses)
    content = (tmp_path / "a.fil").read_bytes()
    daemon = serve(cpu, LIMITS, TCP, output="exports: [cand]")
    connection = connect(daemon, content[: -15000 * 256])
    wait_for(lambda: list(out.glob("cutouts/*.fil")))
    shutil.move(out, tmp_path / "gone")
    shutil.rmtree(tmp_path / "gone")
    wait_for(lambda: list(out.glob(".running/*")))
    assert "another beamsift" in cpu.search("a.fil", status=2).stderr
    finish(connection, content[-15000 * 256 :])
    daemon.stop()
    assert [round(line["time_s"]) for line in cpu.candidates()] == [58]
    assert [ending["status"] for ending in cpu.observations()] == ["complete"]
    assert len(next(out.glob("exports/*/*.cand")).read_text().splitlines()) == 1
    assert "it was deleted or moved" in daemon.stderr.read_text()
