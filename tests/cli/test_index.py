"""The output folder's index and lock, and what the folder's age costs."""

import fcntl
import re
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from filterbank import tone, write_fil
from logs import append, in_namespace, write_many
from program import BINARY, errors


def bytes_read(server):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{server.process.pid}/io").read_text())[1])


@pytest.fixture
def searched(cpu, tmp_path):
    files = [write_fil(tmp_path / f"{i}.fil", tone(seed=i), tstart=60000.0 + i) for i in range(2)]
    cpu.search(files[0])
    shutil.copy(tmp_path / "out/.index.sqlite", tmp_path / "early")
    return files, cpu.search(*files).stdout


@pytest.mark.parametrize("fault", ["missing", "behind", "garbage", "cut short", "a folder"])
def test_a_faulty_index_changes_no_result(cpu, tmp_path, searched, fault):
    files, table = searched
    index = tmp_path / "out/.index.sqlite"
    logs, whole = (cpu.candidates(), cpu.observations()), index.read_bytes()
    index.unlink()
    if fault == "a folder":
        index.mkdir()
    elif fault != "missing":
        early = (tmp_path / "early").read_bytes()
        index.write_bytes({"behind": early, "garbage": b"x" * 9999, "cut short": whole[:9000]}[fault])
    assert cpu.run("plot", "out").stdout.count(".png") == 4
    again = cpu.search(*files)
    assert again.stderr.count("already in the log") == 2 and again.stdout == table
    assert (cpu.candidates(), cpu.observations()) == logs


def test_logs_that_were_deleted_between_runs_are_made_again(cpu, tmp_path, searched):
    lines = cpu.candidates()
    for log in (tmp_path / "out").glob("*.jsonl"):
        log.unlink()
    cpu.search(*searched[0])
    assert cpu.candidates() == lines and len(cpu.observations()) == 2


def test_a_reader_that_holds_the_index_holds_up_no_search(cpu, tmp_path, searched):
    with closing(sqlite3.connect(tmp_path / "out/.index.sqlite", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM files").fetchall()
        cpu.search(write_fil(tmp_path / "new.fil", tone(seed=9)))
    assert "already in the log" in cpu.search("new.fil").stderr and len(cpu.candidates()) == 3


def test_a_folder_that_cannot_be_written_is_read_whole(cpu, tmp_path, searched):
    expected = cpu.run("candidates", "out", "--format", "dat", "--into", "first").stdout
    shutil.copy(tmp_path / "early", tmp_path / "out/.index.sqlite")
    script = 'mount --bind -o ro out out && "$0" candidates out --format dat --into second'
    result = in_namespace(script, tmp_path)
    assert (result.stdout, result.stderr) == (expected.replace("first", "second"), "")


def test_a_start_and_a_page_read_no_more_for_a_long_log(cpu, tmp_path, serve, searched):
    (first, _), (ending, _) = cpu.candidates(), cpu.observations()

    def cost():
        serve(cpu).stop()
        daemon = serve(cpu)
        assert len(daemon.json("/api/candidates", limit=2)["candidates"]) == 2
        assert len(daemon.json("/api/observations", limit=2)["observations"]) == 2
        assert daemon.get(f"/api/picture?id={ending['observation']}-absent&before=0-0-0.0")[0] == 404
        count = bytes_read(daemon)
        daemon.stop()
        return count

    young = cost()
    write_many(tmp_path / "out", 100_000)
    others = (
        ending | {"observation": f"{i:016}", "recordings": [str(i)], "content": [str(i)]} for i in range(5000)
    )
    append(tmp_path / "out", others, "observations.jsonl")
    # The logs have grown by 50 MB.
    assert cost() < young + 1_000_000
    assert "already in the log" in cpu.search(searched[0][0]).stderr
    daemon = serve(cpu)
    assert first == daemon.json("/api/candidates", kind="drift")["candidates"][-1]


def test_the_lock_is_on_a_file_as_nfs_needs(cpu, tmp_path, searched):
    # Another NFS client's lock is seen only there.
    with (tmp_path / "out/.lock").open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert "another beamsift" in errors(cpu.search(searched[0][0], status=2))[0]


@pytest.mark.parametrize("inodes", [1, 2, 3, 4])
def test_a_lack_of_inodes_is_not_a_usage_error(tmp_path, inodes):
    write_fil(tmp_path / "a.fil", tone())
    script = (
        f'mkdir disk && mount -t tmpfs -o nr_inodes={inodes} none disk && "$0" search a.fil --out disk/out'
    )
    result = in_namespace(script, tmp_path)
    assert result.returncode == 1 and "No space left on device" in errors(result)[0]


def test_a_lack_of_descriptors_is_not_a_usage_error_but_a_file_in_the_way_is(cpu, tmp_path):
    write_fil(tmp_path / "a.fil", tone())
    result = subprocess.run(
        [BINARY, "search", "a.fil", "--out", "out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (5, 5)),
    )
    assert result.returncode == 1 and "cannot keep the logs there: Too many open files" in result.stderr
    assert "cannot keep the logs there" in cpu.run("search", "a.fil", "--out", "a.fil/out", status=2).stderr
