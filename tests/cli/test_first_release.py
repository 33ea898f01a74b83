"""An output folder of the first release is read whole, and a search into it repeats nothing."""

import csv
import json

import numpy as np
import pytest
from cadences import judge, results
from filterbank import write_fil
from first_release import FIXTURE, PULSE_BAND, SEARCHES, restore, with_burst
from program import wait_for


def stored(name):
    return [json.loads(line) for line in (FIXTURE / name).read_text().splitlines()]


LINES = stored("candidates.jsonl")
IDS = sorted(line["id"] for line in LINES)
RECORDS = stored("observations.jsonl")


@pytest.fixture
def old(cpu):
    restore(cpu.folder)
    return cpu


def assert_nothing_repeated(program):
    """Only the stream that was killed may have gained a record."""
    assert program.candidates() == LINES
    assert program.observations()[: len(RECORDS)] == RECORDS
    added = program.observations()[len(RECORDS) :]
    assert [(record["inputs"], record["status"]) for record in added] == [
        (["tcp://127.0.0.1:7100"], "partial")
    ]


def test_every_command_reads_it(old, view):
    def listed(form):
        return old.run("candidates", "out", "--format", form).stdout.splitlines()

    assert [json.loads(line) for line in listed("jsonl")] == LINES
    assert (
        len([row for row in listed("table") if " candidate " in row])
        == len(list(csv.DictReader(listed("csv"))))
        == 7
    )
    assert len(list(csv.DictReader(listed("fetch")))) == 5
    old.run("candidates", "out", "--format", "cand", "--into", "cand")
    old.run("candidates", "out", "--format", "dat", "--into", "dat")
    for name in ["scan0.dat", "2023-02-26-00:00:00_01.cand"]:
        (written,) = (old.folder / name.split(".")[1]).rglob(name)
        assert written.read_bytes() == next(FIXTURE.rglob(name)).read_bytes()
    old.run("plot", "out", *IDS)
    assert sorted(path.stem for path in (old.folder / "out/plots").iterdir()) == IDS
    page = json.dumps(view(old).json("/api/candidates"))
    assert all(name in page for name in IDS)
    (event,), log = judge(old, status=1)
    assert results(event) == "logged not_measured logged" and "scan1.fil is gone" in log
    assert (old.folder / "out/observations.jsonl").read_bytes() == (
        FIXTURE / "observations.jsonl"
    ).read_bytes()


def test_merge_reads_it(old):
    old.run("merge", "out", "--out", "merged")
    merged = [
        json.loads(line) for line in (old.folder / "merged/observations.jsonl").read_text().splitlines()
    ]
    assert {record["observation"] for record in merged} >= {record["observation"] for record in RECORDS}
    ended = [line["id"] for line in LINES[:-1]]
    assert all(name in (old.folder / "merged/candidates.jsonl").read_text() for name in ended)


@pytest.mark.parametrize("touched", [False, True])
def test_a_search_repeats_nothing_and_finds_the_files_again(old, touched):
    for path in old.folder.glob("*.fil") if touched else []:
        path.touch()
    for _ in range(2):
        shown = "".join(old.search(*arguments).stdout for arguments in SEARCHES)
        assert shown.count(" candidate ") == 5
        assert_nothing_repeated(old)
    (event,), _ = judge(old)
    assert (results(event), event["candidates"]) == (
        "logged clear logged",
        [line["id"] for line in LINES[:2]],
    )


def test_the_daemon_repeats_nothing(old, serve):
    for path in old.folder.glob("*.fil"):
        path.rename(old.folder / "incoming" / path.name)
    daemon = serve(old, "", "{watch: incoming, settle_s: 0, wait_s: 0.2}")
    wait_for(lambda: daemon.stderr.read_text().count("already in the log") == len(RECORDS))
    daemon.stop()
    assert_nothing_repeated(old)


def test_other_data_under_an_old_name_are_searched(old):
    write_fil(old.folder / "burst.fil", np.rint(100 + 10 * with_burst(30)), 8, tstart=60001.0, **PULSE_BAND)
    old.search("burst.fil")
    assert old.observations()[-1]["observation"] not in {record["observation"] for record in RECORDS}
    assert len(old.candidates()) == len(LINES) + 1
