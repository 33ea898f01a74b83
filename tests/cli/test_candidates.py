"""Listing, filtering, following and paging the log."""

import csv
import io
import json
import subprocess

import pytest
from logs import append, drifter, pulse, text_of, write_many
from program import BINARY, errors, wait_for

LINES = [
    pulse(0, snr=8.5, dm=50.0, utc="2023-02-24T23:59:59.000Z"),
    pulse(1, snr=30.0, beam=3, band_low_mhz=1500.0, source="OTHER"),
    pulse(2, verdict="rfi", beam=None, dm=0.5, observation="second"),
    drifter(3, drift_hz_s=-2.0, utc="2023-02-26T12:30:00.000Z"),
    drifter(4, verdict="injection", frequency_mhz=1420.0),
]


def listed(program, *flags):
    lines = program.run("candidates", "out", "--format", "jsonl", *flags).stdout.splitlines()
    return [int(json.loads(line)["id"][4:]) for line in lines]


def numbers(page):
    return [int(line["id"][4:]) for line in page["candidates"]]


def test_each_filter_as_a_flag_and_in_a_query(cpu, tmp_path, view):
    append(tmp_path / "out", LINES)
    server = view(cpu)
    for filters, expected in [
        ({}, [0, 1, 2, 3, 4]),
        ({"kind": "drift"}, [3, 4]),
        ({"verdict": "rfi,injection"}, [2, 4]),
        ({"snr": "10"}, [1, 2, 3, 4]),
        ({"snr": ":1e1"}, [0, 2, 3, 4]),
        ({"beam": "3,mean"}, [1, 2]),
        ({"time": "10:20"}, [1, 2]),
        ({"mjd": "60000.0003:"}, [3, 4]),
        ({"since": "2023-02-26 12:30"}, [3]),
        ({"until": "2023-02-25"}, [0, 1, 2, 4]),
        ({"dm": "1:50"}, [0]),
        ({"drift": "-3:-1"}, [3]),
        ({"frequency": "1400:1450"}, [0, 2, 4]),
        ({"source": "OTHER"}, [1]),
        ({"observation": "second"}, [2]),
        ({"kind": "pulse", "verdict": "candidate", "snr": "9:"}, [1]),
    ]:
        assert (
            listed(cpu, *(word for key, value in filters.items() for word in (f"--{key}", value))) == expected
        )
        assert numbers(server.json("/api/candidates", **filters)) == expected[::-1]
    for key, value in [("dm", "5"), ("snr", "9:8"), ("snr", "nan"), ("kind", "frb"), ("since", "1/2/23")]:
        (error,) = errors(cpu.run("candidates", "out", f"--{key}", value, status=2))
        assert error.startswith(f"error: --{key}: '{value}' is not ")
        assert server.get(f"/api/candidates?{key}={value}") == (400, error[len("error: --") :] + "\n")
    assert [server.get(f"/api/candidates?{q}")[0] for q in ["limit=1001", "before=x", "colour=red"]] == [
        400
    ] * 3


def test_the_table_and_csv_keep_text_as_text(cpu, tmp_path):
    sources = ["=1+1", '<script>"a", b</script>', " @x", "-1", "two\nlines\x1b[31m", "é"]
    append(tmp_path / "out", [pulse(i, source=source) for i, source in enumerate(sources)] + LINES[2:4])
    table = cpu.run("candidates", "out").stdout.splitlines()
    assert len(table) == 10 and "two?lines?[31m" in table[5]
    assert table[1].split()[:4] == ["0.0000", "100.00", "10.0", "4.000"] and table[1].endswith(" obs-0")
    rows = list(csv.DictReader(io.StringIO(cpu.run("candidates", "out", "--format", "csv").stdout)))
    assert [row["source"] for row in rows[:6]] == ["'=1+1", sources[1], "' @x", "'-1", "two?lines?[31m", "é"]
    assert [(row["beam"], row["dm"], row["drift_hz_s"]) for row in rows[6:]] == [
        ("", "0.5", ""),
        ("0", "", "-2"),
    ]
    assert float(rows[1]["mjd"]) == pulse(1)["mjd"] and rows[1]["dec_deg"] == "-30"


def test_the_csv_keeps_its_columns_in_place_and_gives_old_candidates_a_group(cpu, tmp_path):
    first_release = (
        "id,observation,kind,verdict,reason,snr,beam,beams,source,ra_deg,dec_deg,time_s,mjd,utc,frequency_mhz,"
        "drift_hz_s,width_hz,duration_s,track_id,dm,width_s,band_low_mhz,band_high_mhz,valid_fraction,"
    )
    lines = [pulse(0, group="obs-9", evidence=41.5), pulse(1), LINES[3] | {"track_id": "obs-7"}]
    append(tmp_path / "out", lines)
    table = cpu.run("candidates", "out", "--format", "csv").stdout
    assert table.startswith(first_release + "group,evidence")
    rows = [(row["group"], row["evidence"]) for row in csv.DictReader(io.StringIO(table))]
    assert rows == [("obs-9", "41.5"), ("obs-1", ""), ("obs-7", "")]


def test_damaged_and_torn_lines_are_skipped_with_a_warning(cpu, tmp_path, view):
    long = pulse(2, source="x" * 3_000_000)
    append(
        tmp_path / "out", text_of([pulse(0)]) + '{"id":"a"}\n\0\0\n' + text_of([long]) + text_of(LINES)[:99]
    )
    assert listed(cpu) == [0, 2]
    assert cpu.run("candidates", "out").stderr.splitlines() == [
        "warning: out/candidates.jsonl:2: skipping a line that is not a log record",
        "warning: out/candidates.jsonl:3: skipping a line that is not a log record",
        "warning: out/candidates.jsonl: skipping an unfinished last line",
    ]
    assert numbers(view(cpu).json("/api/candidates")) == [2, 0]
    assert "no output folder" in cpu.run("candidates", "elsewhere", status=2).stderr


def test_following_misses_and_doubles_nothing_across_rotations(tmp_path):
    out, seen = tmp_path / "out", tmp_path / "seen"
    append(out, [pulse(0)], "candidates.jsonl.1")
    append(out, [pulse(1)])
    with seen.open("w") as stdout:
        follower = subprocess.Popen(
            [BINARY, "candidates", out, "--follow", "--format", "jsonl"], stdout=stdout
        )

    def await_lines(count):
        wait_for(lambda: seen.read_text().count("\n") >= count)

    try:
        append(out, text_of([pulse(2)])[:50])
        await_lines(2)
        append(out, text_of([pulse(2)])[50:])
        # The writer goes on in the renamed file for a while, though a new one is there.
        (out / "candidates.jsonl").rename(out / "candidates.jsonl-20")
        append(out, "")
        append(out, [pulse(3)], "candidates.jsonl-20")
        await_lines(4)
        append(out, [pulse(4)], "candidates.jsonl-20")
        append(out, [pulse(5)])
        (out / "candidates.jsonl").rename(out / "candidates.jsonl-21")
        append(out, [pulse(6)])
        await_lines(7)
        (out / "candidates.jsonl").unlink()
        append(out, [pulse(7)])
        await_lines(8)
    finally:
        follower.kill()
        follower.wait()
    assert seen.read_text() == text_of(map(pulse, range(8)))


def test_pages_join_up_while_the_log_grows_and_is_rotated(cpu, tmp_path, view):
    out = tmp_path / "out"
    append(out, "")
    server = view(cpu)
    empty = server.json("/api/candidates")
    assert (empty["candidates"], empty["older"]) == ([], None)
    append(out, map(pulse, range(5)), "candidates.jsonl.1")
    append(out, map(pulse, range(5, 12)))
    assert len(server.json("/api/candidates", after=empty["newer"])["candidates"]) == 12
    first = page = server.json("/api/candidates", limit=4)
    append(out, [pulse(12)])
    (out / "candidates.jsonl").rename(out / "candidates.jsonl.2")
    append(out, [pulse(13)])
    pages = [numbers(page)]
    while page["older"]:
        page = server.json("/api/candidates", limit=4, before=page["older"])
        pages.append(numbers(page))
    assert pages == [[11, 10, 9, 8], [7, 6, 5, 4], [3, 2, 1, 0]]
    news = server.json("/api/candidates", after=first["newer"])
    assert (numbers(news), news["older"]) == ([13, 12], None)
    assert numbers(server.json("/api/candidates", after=news["newer"])) == []


@pytest.mark.parametrize("layout", ["table", "csv"])
def test_a_long_log_is_listed_in_constant_memory(cpu, tmp_path, view, layout):
    write_many(tmp_path / "out", 200_000)
    command = ["prlimit", f"--data={24 << 20}", BINARY, "candidates", tmp_path / "out", "--format", layout]
    assert subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n") == 200_001
    # An answer reads only so much, and says where to go on.
    server = view(cpu)
    page = server.json("/api/candidates", dm="7:7", limit=1000)
    rest = server.json("/api/candidates", dm="7:7", limit=1000, before=page["older"])
    assert numbers(page) + numbers(rest) == list(range(199_007, 0, -1000)) and rest["older"] is None
