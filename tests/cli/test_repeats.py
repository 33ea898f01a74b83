"""A signal that several searches of the same data find is listed and alerted once."""

import csv
import io
import json
import shutil

import pytest
from filterbank import read_fil, sigproc_header, tone, write_fil
from logs import append, pulse
from streams import BURSTS, TCP, stream

ALERTS = """
triggers: [{run: [sh, -c, 'cat >> fired'], per_minute: 100, filter: {%s}}]
output: {exports: [cand, dat], voevents: {ivorn: 'ivo://org.example/dish', filter: {%s}}}
"""
PULSES = [f"--pulse={1 + 3 * i},{100 + 50 * i},{20 + 5 * i},0.004" for i in range(4)]


def lines_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def listed(program, *flags):
    text = program.run("candidates", "out", "--format", "jsonl", *flags).stdout
    return [json.loads(line) for line in text.splitlines()]


def ids(lines):
    return sorted(line["id"] for line in lines)


def search(program, *arguments, only=""):
    (program.folder / "c.yaml").write_text(ALERTS % (only, only))
    program.search(*arguments, "--config", "c.yaml")


def write_part(path, whole, first, end):
    header, samples = whole
    start = {"tstart": header["tstart"] + first * header["tsamp"] / 86400}
    path.write_bytes(sigproc_header(header | start) + samples[first:end].tobytes())


def as_version_1(folder):
    """Takes out of the folder all by which only later versions know the same data."""
    endings = lines_in(folder / "observations.jsonl")
    (folder / "observations.jsonl").unlink()
    (folder / ".index.sqlite").unlink()
    old = [
        {key: v for key, v in ending.items() if key not in ("recordings", "content")} for ending in endings
    ]
    append(folder, old, "observations.jsonl")
    return old


@pytest.fixture
def bursts(cpu, tmp_path):
    cpu.run("simulate", "a.fil", *BURSTS[:8], *PULSES)
    return read_fil(tmp_path / "a.fil")


def test_a_copy_that_grows_and_other_settings_give_each_burst_once(cpu, tmp_path, view, bursts):
    out = tmp_path / "out"
    write_part(tmp_path / "a.fil", bursts, 0, 6000)
    search(cpu, "a.fil", "--dm", 400)
    logged = (out / "candidates.jsonl").read_bytes()
    write_part(tmp_path / "a.fil", bursts, 0, None)
    for flags in [[], ["--snr", 9], ["--mask-channels", "20:60"]]:
        search(cpu, "a.fil", "--dm", 400, *flags)
    assert len(cpu.candidates()) == 2 + 3 * 4 and (out / "candidates.jsonl").read_bytes().startswith(logged)

    once = listed(cpu)
    assert [round(line["time_s"]) for line in once] == [1, 4, 7, 10]
    assert ids(lines_in(tmp_path / "fired")) == ids(once)
    assert ids(view(cpu).json("/api/candidates")["candidates"]) == ids(once)
    cpu.run("plot", "out")
    for name in ["voevents", "cutouts", "plots"]:
        assert sorted(path.stem for path in (out / name).glob("*-*")) == ids(once)
    assert sum(len(path.read_text().splitlines()) for path in out.glob("exports/*/*.cand")) == 4
    for layout, headings in [("table", 1), ("csv", 1), ("cand", 0), ("fetch", 1)]:
        assert len(cpu.run("candidates", "out", "--format", layout).stdout.splitlines()) == headings + 4
    # One search's own list is whole.
    last = cpu.observations()[-1]
    assert listed(cpu, "--observation", last["observation"]) == cpu.candidates(last)


def test_a_file_alone_and_then_joined_has_another_time_origin(cpu, tmp_path, bursts):
    write_part(tmp_path / "1.fil", bursts, 0, 6000)
    write_part(tmp_path / "2.fil", bursts, 6000, None)
    search(cpu, "2.fil", "--dm", 400)
    search(cpu, "--join", "1.fil", "2.fil", "--dm", 400)
    assert len(cpu.candidates()) == 6
    assert [round(line["dm"], -1) for line in listed(cpu)] == [200, 250, 100, 150]
    assert ids(lines_in(tmp_path / "fired")) == ids(listed(cpu))


def test_a_file_that_is_sent_as_a_stream_is_the_same_data(cpu, tmp_path, serve, bursts):
    cpu.search("a.fil", "--dm", 400)
    daemon = serve(cpu, "search: {pulse: {dm_max: 500}}\ntriggers: [{run: [touch, fired]}]", TCP)
    stream(daemon, (tmp_path / "a.fil").read_bytes())
    counted = daemon.input()["candidates"]
    daemon.stop()
    assert (len(cpu.candidates()), len(listed(cpu)), sum(counted.values())) == (8, 4, 0)
    assert not (tmp_path / "fired").exists()
    # The stream's own candidates are drawn from the cut-outs that their signals have.
    assert cpu.run("plot", "out", cpu.candidates()[-1]["id"]).stdout.endswith(".png\n")


@pytest.mark.parametrize("version_1", [False, True])
def test_other_data_with_the_same_name_and_header_hide_nothing(cpu, tmp_path, version_1):
    for seed in [1, 2]:
        cpu.run("simulate", "new.fil", *BURSTS[:8], *PULSES, "--seed", seed)
        (tmp_path / "new.fil").rename(tmp_path / "a.fil")
        search(cpu, "a.fil", "--dm", 400)
    if version_1:
        as_version_1(tmp_path / "out")
    assert len(listed(cpu)) == len(lines_in(tmp_path / "fired")) == 8


def test_a_weaker_burst_beside_a_known_one_is_new(cpu, tmp_path):
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulse=3,200,40,0.002", "--pulse=3.02,200,18,0.002")
    search(cpu, "a.fil", "--dm", 400, "--snr", 28)
    assert len(cpu.candidates()) == 1
    search(cpu, "a.fil", "--dm", 400)
    assert [line["time_s"] for line in listed(cpu)] == pytest.approx([3, 3.02], abs=0.003)
    assert len(lines_in(tmp_path / "fired")) == 2


def test_each_earlier_candidate_hides_only_its_nearest(cpu, tmp_path, bursts):
    cpu.search("a.fil", "--dm", 400)
    (ending,) = cpu.observations()
    endings = [ending | {"observation": name} for name in ["one", "two"]]
    near = [pulse(0, id=f"two-{i}", observation="two", mjd=60000 + ms / 864e5) for i, ms in enumerate([2, 0])]
    shutil.rmtree(tmp_path / "out")
    append(tmp_path / "out", [pulse(0, id="one-0", observation="one"), *near])
    append(tmp_path / "out", endings, "observations.jsonl")
    assert ids(listed(cpu)) == ["one-0", "two-0"]


def test_a_veto_that_is_lifted_is_news(cpu, tmp_path, bursts):
    (tmp_path / "veto.yaml").write_text("search: {pulse: {dm_max: 400, rfi_dm: 120}}")
    cpu.search("a.fil", "--config", "veto.yaml")
    assert [line["verdict"] for line in listed(cpu)] == ["rfi"] + ["candidate"] * 3
    search(cpu, "a.fil", "--dm", 400)
    assert [line["verdict"] for line in listed(cpu)] == ["candidate"] * 4
    (fired,) = lines_in(tmp_path / "fired")
    assert fired == listed(cpu)[-1] and round(fired["time_s"]) == 1
    for name in [f"cutouts/{fired['id']}.fil", f"voevents/{fired['id']}.xml"]:
        assert (tmp_path / "out" / name).exists()


def test_a_burst_that_was_too_weak_for_a_filter_passes_it_later(cpu, tmp_path):
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulse=3,200,40,0.004")
    search(cpu, "a.fil", "--dm", 400, "--mask-channels", "30:225", only="snr: 30")
    assert len(cpu.candidates()) == 1 and not (tmp_path / "fired").exists()
    for threshold in [8, 9]:
        search(cpu, "a.fil", "--dm", 400, "--snr", threshold, only="snr: 30")
    weak, strong, _ = cpu.candidates()
    assert listed(cpu) == [weak] and listed(cpu, "--snr", 30) == lines_in(tmp_path / "fired") == [strong]


def test_a_tone_keeps_its_later_windows_and_the_latest_dat_is_whole(cpu, tmp_path):
    data = tone(spectra=48)
    search(cpu, write_fil(tmp_path / "a.fil", data[:32]), "--window", 160)
    search(cpu, write_fil(tmp_path / "a.fil", data), "--window", 160)
    search(cpu, "a.fil", "--window", 320)
    assert len(cpu.candidates()) == 3 + 5 + 2
    assert [line["time_s"] for line in listed(cpu)] == [5, 85, 165, 245, 325]
    assert len(list((tmp_path / "out/cutouts").iterdir())) == 5
    last = cpu.observations()[-1]["observation"]
    cpu.run("candidates", "out", "--format", "dat", "--into", "later")
    (path,) = tmp_path.glob("later/*/*")
    assert path.read_text() == (tmp_path / f"out/exports/{last}/a.dat").read_text()
    assert len(path.read_text().splitlines()) == 9 + 2


def test_repeats_that_version_1_logged_are_listed_once(cpu, tmp_path, bursts):
    out = tmp_path / "out"
    cpu.search("a.fil", "--dm", 400)
    first = cpu.candidates()
    cpu.search("a.fil", "--dm", 400, "--mask-channels", "20:60")
    ending, _ = as_version_1(out)
    # It took a file that had been moved for a new one.
    append(out, [line | {"id": f"moved-{i}", "observation": "moved"} for i, line in enumerate(first)])
    append(out, [ending | {"observation": "moved", "inputs": ["/elsewhere/a.fil"]}], "observations.jsonl")
    before = sorted(out.iterdir())
    assert listed(cpu) == first and sorted(out.iterdir()) == before

    search(cpu, "a.fil", "--dm", 400, "--snr", 9)
    assert len(cpu.candidates()) == 16 and not (tmp_path / "fired").exists()
    rows = csv.DictReader(io.StringIO(cpu.run("candidates", "out", "--format", "csv").stdout))
    assert ids(rows) == ids(first)
