"""Ranking candidates, the cache that makes it quick, and labels."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from filterbank import tone, write_fil
from logs import append, drifter, pulse, rotate, text_of
from program import errors
from test_index import bytes_read

FEW = [
    pulse(0, snr=9.0, dm=500.0),
    drifter(1, snr=50.0),
    pulse(2, snr=30.0, dm=20.0, source="Z"),
    pulse(3, snr=30.0, verdict="rfi"),
]


def listed(program, *flags):
    return [
        json.loads(line)
        for line in program.run("candidates", "out", "--format", "jsonl", *flags).stdout.splitlines()
    ]


def ids(lines):
    return [line["id"] for line in lines]


def many(count, first=0):
    """Lines of a kilobyte, with ties."""
    random = np.random.default_rng(first)
    values = zip(
        np.round(8 + random.pareto(2, count), 1),
        random.uniform(0, 2000, count),
        random.random(count),
        strict=True,
    )
    return [
        pulse(first + i, snr=snr, dm=dm, verdict="rfi" if share < 0.9 else "candidate", reason="x" * 600)
        for i, (snr, dm, share) in enumerate(values)
    ]


def highest(lines, count, key="snr"):
    return ids(sorted(lines, key=lambda line: -line[key])[:count])


def test_sorting_is_highest_first_and_what_lacks_the_field_comes_last(cpu, tmp_path):
    append(tmp_path / "out", FEW)
    for flags, expected in [
        (["--top", 3], [1, 2, 3]),
        (["--sort", "snr"], [1, 2, 3, 0]),
        (["--sort", "dm"], [0, 3, 2, 1]),
        (["--sort", "source", "--top", 2], [2, 0]),
        (["--sort", "mjd", "--top", 2, "--verdict", "candidate"], [2, 1]),
    ]:
        assert ids(listed(cpu, *flags)) == [f"obs-{number}" for number in expected]
    assert (
        "'colour' is not a field to sort by: id,"
        in errors(cpu.run("candidates", "out", "--sort", "colour", status=2))[0]
    )
    cpu.run("candidates", "out", "--top", 1, "--follow", status=2)
    assert not (tmp_path / "out/.maxima").exists()


def test_a_signal_that_was_found_twice_takes_one_place(cpu, tmp_path):
    for threshold in [10, 11]:
        cpu.search(write_fil(tmp_path / "a.fil", tone()), "--snr", threshold)
    assert listed(cpu, "--top", 5) == cpu.candidates()[:1]


def test_the_cache_changes_no_result_whatever_happens_to_it_or_the_log(cpu, tmp_path):
    out, lines = tmp_path / "out", many(20000)
    cache = out / ".maxima"

    def check():
        real = [line for line in lines if line["verdict"] == "candidate"]
        assert ids(listed(cpu, "--top", 50)) == highest(lines, 50)
        assert ids(listed(cpu, "--sort", "dm", "--top", 7, "--verdict", "candidate")) == highest(
            real, 7, "dm"
        )
        assert ids(listed(cpu, "--top", 7, "--dm", ":3")) == highest(
            [line for line in lines if line["dm"] <= 3], 7
        )

    append(out, lines)
    check()
    whole = cache.read_bytes()
    for damaged in [b"", whole[:2000], whole[:2000] + bytes(len(whole) - 2000)]:
        cache.write_bytes(damaged)
        check()
        assert cache.read_bytes() == whole
    # The log is written anew from the same first line, and is then rotated and grows.
    lines[1:] = many(19000, 20000)
    (out / "candidates.jsonl").write_text(text_of(lines))
    check()
    for number, how in enumerate(["copy", "rename and compress"]):
        rotate(out, how, number)
        lines += many(3000, 50000 + 3000 * number)
        append(out, lines[-3000:])
        check()
    (out / "candidates.jsonl-0").unlink()
    del lines[:19001]
    check()


def test_a_search_keeps_the_cache_so_that_a_top_reads_little_of_a_long_log(cpu, tmp_path, view):
    lines = many(60000)
    append(tmp_path / "out", lines)
    cpu.search(write_fil(tmp_path / "a.fil", tone(sigmas=0)))
    server = view(cpu)
    before = bytes_read(server)
    page = server.json("/api/candidates", sort="snr", limit=5)
    assert ids(page["candidates"]) == highest(lines, 5)
    # The log has 60 MB.
    assert bytes_read(server) - before < 7_000_000
    assert server.json("/api/candidates", sort="snr", after=page["newer"])["candidates"] == []
    assert server.get("/api/candidates?sort=colour")[0] == 400


def test_labels_are_kept_beside_the_logs_and_the_latest_counts(cpu, tmp_path):
    append(tmp_path / "out", FEW)
    log = (tmp_path / "out/candidates.jsonl").read_bytes()
    for name, label in [
        ("obs-0", "rfi"),
        ("obs-2", "=frb, <b>é"),
        ("obs-0", "real"),
        ("obs-3", "x"),
        ("obs-3", "none"),
    ]:
        cpu.run("label", "out", name, label)
    expected = ["real", None, "=frb, <b>é", None]
    assert [line.get("label") for line in listed(cpu)] == expected
    assert (
        listed(cpu)[0] == FEW[0] | {"label": "real"}
        and (tmp_path / "out/candidates.jsonl").read_bytes() == log
    )
    assert ids(listed(cpu, "--label", "real")) == ["obs-0"]
    assert ids(listed(cpu, "--label", "none", "--top", 9)) == ["obs-1", "obs-3"]
    table = csv.DictReader(io.StringIO(cpu.run("candidates", "out", "--format", "csv").stdout))
    assert [row["label"] for row in table] == ["real", "", "'=frb, <b>é", ""]
    assert cpu.run("candidates", "out").stdout.splitlines()[1].endswith("obs-0  label: real")

    assert "no candidate has the id" in errors(cpu.run("label", "out", "obs-9", "real", status=2))[0]
    for label in ["two\nlines", "x" * 81, " x"]:
        assert "a label is one line" in errors(cpu.run("label", "out", "obs-0", label, status=2))[0]


def test_many_people_may_label_at_once_beside_a_daemon_and_after_a_crash(cpu, tmp_path, serve):
    append(tmp_path / "out", [pulse(i) for i in range(12)])
    append(tmp_path / "out", '{"id":"obs-0","lab', "labels.jsonl")
    serve(cpu)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: cpu.run("label", "out", f"obs-{i}", f"l{i}"), range(12)))
    assert [line["label"] for line in listed(cpu)] == [f"l{i}" for i in range(12)]
    assert "labels.jsonl:1: skipping" in cpu.run("candidates", "out").stderr


@pytest.mark.parametrize("command", ["view", "serve"])
def test_the_page_labels_only_when_it_may_and_only_from_its_own_origin(cpu, tmp_path, view, serve, command):
    append(tmp_path / "out", FEW)
    path = "/api/label?id=obs-0&label=real"
    server = view(cpu) if command == "view" else serve(cpu)
    assert server.get(path, "POST", Origin=server.url("http"))[0] == 405
    server.stop()

    server = view(cpu, "--allow-labels") if command == "view" else serve(cpu, "allow_labels: true")
    host, port = server.address("http")
    assert server.get(path)[0] == 405
    for headers in [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://{host}:{port + 1}"},
        {"Origin": f"http://other.example:{port}", "Host": f"other.example:{port}"},
        {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert server.get(path, "POST", **headers)[0] == 403
    assert not (tmp_path / "out/labels.jsonl").exists()
    assert server.get(path, "POST", Origin=server.url("http"))[0] == 200
    assert server.get("/api/label?id=absent&label=real", "POST")[0] == 400
    assert ids(server.json("/api/candidates", label="real")["candidates"]) == ["obs-0"]
