"""An observation is known by what its files hold, and by its settings."""

import csv
import os
import shutil
import subprocess

import pytest
from bursts import BAND, burst, write_parts
from cadences import Tone, judge, results, write_scans
from filterbank import tone, write_fil
from program import BINARY, wait_for


def logs(program):
    return program.candidates(), program.observations()


def test_a_file_is_logged_once_wherever_it_goes(both, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone())
    shown = both.search(path).stdout
    before = logs(both)
    os.utime(path, (1, 1))
    assert both.search(path).stdout == shown
    (tmp_path / "done").mkdir()
    both.search(shutil.copy(path, tmp_path / "copy.fil"), path.rename(tmp_path / "done/b.fil"))
    assert logs(both) == before
    both.run("search", "copy.fil", "--out", "other", "--backend", both.backend)
    assert before[1][0]["observation"] in (tmp_path / "other/observations.jsonl").read_text()


def test_other_data_with_the_same_name_size_and_time_are_searched(cpu, tmp_path):
    noise = tone(channels=100000, sigmas=0)
    signal = noise.copy()
    signal[range(16), 0, range(70000, 70016)] += 6
    for data in [noise, signal]:
        os.utime(write_fil(tmp_path / "a.fil", data), (1, 1))
        cpu.search("a.fil")
    assert [ending["candidates"] for ending in cpu.observations()] == [0, 1]


def test_the_parts_of_an_observation_are_known_in_any_order_or_alone(cpu, tmp_path):
    parts = write_parts(tmp_path, burst(), [1000, 1550])
    cpu.search(*parts)
    before = logs(cpu)
    for files in [["--join", *parts[::-1]], parts[1:], [shutil.copy(parts[2], tmp_path / "copy.fil")]]:
        assert "already in the log" in cpu.search(*files).stderr
    assert logs(cpu) == before


def test_the_daemon_knows_a_file_that_comes_again(cpu, tmp_path, serve):
    cpu.search(write_fil(tmp_path / "a.fil", tone()))
    daemon = serve(cpu, "", "{watch: incoming, settle_s: 0, wait_s: 0}")
    shutil.copy(tmp_path / "a.fil", daemon.incoming / "b.fil")
    daemon.wait_to_say("b.fil: already in the log")
    (daemon.incoming / "b.fil").rename(daemon.incoming / "c.fil")
    daemon.wait_to_say("c.fil: already in the log")
    write_fil(daemon.incoming / "c.fil", tone(seed=2))
    assert [len(log) for log in (cpu.await_observations(2), cpu.candidates())] == [2, 2]


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(-8, os.SEEK_END)
        file.write(bytes(8))


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (overwrite, "partial"),
        (lambda path: path.write_bytes(path.read_bytes() + bytes(8192)), "partial"),
        (lambda path: path.touch(), "complete"),
        (lambda path: path.unlink(), "complete"),
    ],
)
def test_a_file_that_changes_while_it_is_read_is_not_complete(cpu, tmp_path, change, status):
    cpu.run("simulate", "a.fil", "--spectra", 4000, "--channels", 2048, "--tone", "8421.386,-0.01,2000")
    command = [
        BINARY,
        "search",
        "a.fil",
        "--out",
        "out",
        "--backend",
        "cpu",
        "--drift",
        "1",
        "--window",
        "70",
    ]
    # Its table is longer than a pipe holds, so it cannot end until that is read.
    with subprocess.Popen([*command, "--cutouts-mib", "0"], cwd=tmp_path, stdout=subprocess.PIPE) as search:
        wait_for(cpu.candidates)
        change(tmp_path / "a.fil")
        search.communicate()
    (ending,) = cpu.observations()
    assert (ending["status"], search.returncode) == (status, int(status == "partial"))
    assert ("changed while it was read" in (ending["error"] or "")) == (status == "partial")


def test_a_cadence_knows_its_scans_after_a_touch_or_a_move(cpu):
    paths = write_scans(cpu.folder, [Tone(2000, 0.5, [30, 0, 30])], "ABA")
    cpu.search(*paths)
    paths[0].touch()
    cpu.search(paths[1].rename(cpu.folder / "moved.fil"))
    (event,), _ = judge(cpu)
    assert (results(event), len(cpu.observations())) == ("logged clear logged", 3)
    status = paths[2].stat()
    overwrite(paths[2])
    os.utime(paths[2], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "has changed since it was searched" in judge(cpu, status=1)[1]


@pytest.mark.parametrize("third", ["HIP 1 ", "hip_1"])
def test_untidy_source_names_are_one_target(cpu, third):
    cpu.search(
        *write_scans(cpu.folder, [Tone(2000, 0.5, [30, 0] * 3)], ["HIP1", "B", "HIP1", "C", third, "D"])
    )
    (event,), _ = judge(cpu)
    assert results(event) == " ".join(["logged clear"] * 3)


def test_no_picture_is_drawn_from_other_data(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", tone()), "--cutouts-mib", 0)
    write_fil(tmp_path / "a.fil", tone(seed=2))
    assert "it holds other data" in cpu.run("plot", "out", cpu.candidates()[0]["id"], status=1).stderr


def test_a_name_that_is_not_utf8_is_plotted_and_exported(cpu, tmp_path):
    path = write_fil(tmp_path / os.fsdecode(b"caf\xe9.fil"), burst(), **BAND)
    write_fil(tmp_path / os.fsdecode(b"caf\xe8.fil"), burst(seed=2), **BAND)
    cpu.search(path, "--cutouts-mib", 0, "--export", "cand")
    assert cpu.observations()[0]["input_bytes"] == [bytes(path).hex()]
    cpu.run("plot", "out")
    assert (tmp_path / f"out/plots/{cpu.candidates()[0]['id']}.png").exists()
    listed = subprocess.run(
        [BINARY, "candidates", "out", "--format", "fetch"], cwd=tmp_path, capture_output=True, check=True
    )
    (row,) = csv.DictReader(os.fsdecode(listed.stdout).splitlines())
    assert row["file"] == str(path)
