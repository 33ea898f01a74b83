"""--from and --until search a part of a file as if it held nothing else, and keep the file's times."""

import json

import numpy as np
import pytest
from bursts import BAND, burst, write_parts
from filterbank import HEADER, read_fil, tone, write_fil
from program import errors
from pytest import approx

# With bursts at 1.5, 5.5 and 9.5 s.
THREE = np.concatenate([burst(seed=seed) for seed in range(3)])
OUTSIDE = "outside the part that was asked for"


def unsearched(record):
    return sorted((gap["spectra"], gap["reason"]) for gap in record["not_searched"])


@pytest.mark.parametrize(
    ("data", "header", "flags", "spectra", "slant"),
    [(THREE, BAND, ["--dm", 400], (4300, 8100), "dm"), (tone(48), HEADER, [], (7, 27), "drift_hz_s")],
    ids=["pulse", "drift"],
)
def test_a_part_gives_what_a_file_of_it_would(both, tmp_path, data, header, flags, spectra, slant):
    first, end = spectra
    from_s, until_s = (round(spectrum * header["tsamp"], 6) for spectrum in spectra)
    (alone,) = both.found_in_files(write_fil(tmp_path / "b.fil", data[first:end], **header), *flags)
    both.search(write_fil(tmp_path / "a.fil", data, **header), *flags, "--from", from_s, "--until", until_s)
    (line,), (record,) = both.candidates(), both.observations()
    for key in ["snr", "frequency_mhz", slant]:
        assert line[key] == alone[key]
    assert line["time_s"] == approx(alone["time_s"] + from_s, abs=1e-9)
    assert line["mjd"] == approx(HEADER["tstart"] + line["time_s"] / 86400, abs=1e-10)
    assert record["settings"]["part"] == {"from_s": from_s, "until_s": until_s}
    counts = record["spectra_searched"], record["spectra_missing"], record["header"]["nspectra"]
    assert (record["status"], counts) == ("complete", (end - first, 0, len(data)))
    assert unsearched(record) == [([0, first - 1], OUTSIDE), ([end, len(data) - 1], OUTSIDE)]

    cut_header, cut = read_fil(tmp_path / "out/cutouts" / f"{line['id']}.fil")
    start = round((cut_header["tstart"] - HEADER["tstart"]) * 86400 / header["tsamp"])
    channel = round((cut_header["fch1"] - header["fch1"]) / header["foff"])
    assert (cut == data[start : start + len(cut), 0, channel : channel + cut.shape[1]].astype("f4")).all()
    assert 0 < line["time_s"] / header["tsamp"] - start < len(cut)


def test_a_later_whole_search_finds_the_rest_and_lists_each_burst_once(cpu, tmp_path):
    files = write_parts(tmp_path, THREE, [3000, 5700])
    (tmp_path / "c.yaml").write_text("search: {part: {from_s: 4, until_s: 8}}")
    cpu.search(*files, "--dm", 400, "--config", "c.yaml")
    assert "already in the log" in cpu.search(*files, "--dm", 400, "--from", 4, "--until", 8).stderr
    cpu.search(files[1], "--dm", 400)
    cpu.search(*files, "--dm", 400)
    assert "already in the log" in cpu.search(*files, "--dm", 400, "--from", 0).stderr
    part, _, whole = cpu.observations()
    assert "part" not in whole["settings"] and (part["candidates"], whole["candidates"]) == (1, 3)
    listed = map(json.loads, cpu.run("candidates", "out", "--format", "jsonl").stdout.splitlines())
    times = [line["time_s"] for line in listed if line["snr"] > 20]
    assert times == approx([5.502, 1.502, 9.502], abs=0.002)


def test_only_the_damage_within_the_part_counts(cpu, tmp_path):
    data = THREE.copy()
    data[7000:7100] = np.nan
    first, _, last = write_parts(tmp_path, data, [8000, 8500])
    last.write_bytes(last.read_bytes()[:-10])
    cpu.search(first, last, "--join", "--dm", 400, "--from", 4, "--until", 8)
    assert cpu.observations()[-1]["spectra_missing"] == 100
    cpu.search(first, last, "--join", "--dm", 400, "--from", 5, "--until", 1000, status=1)
    record = cpu.observations()[-1]
    lost = [spectra for spectra, _ in unsearched(record)]
    assert lost == [[0, 4999], [7000, 7099], [8000, 8499], [11999, 11999]]
    assert (record["spectra_searched"], record["spectra_missing"]) == (6399, 601)
    assert [line["time_s"] for line in cpu.candidates(record)] == approx([5.502, 9.502], abs=0.002)


def test_a_part_is_refused_where_it_means_nothing(cpu, tmp_path):
    write_fil(tmp_path / "a.fil", tone())
    assert "must be after the start" in errors(cpu.search("a.fil", "--from", 50, "--until", 50, status=2))[0]
    assert "not a number from 0" in cpu.search("a.fil", "--from", -1, status=2).stderr
    assert "standard input is a stream" in errors(cpu.search("-", "--until", 5, status=2))[0]
    (tmp_path / "c.yaml").write_text("{inputs: [{watch: in}], search: {part: {until_s: 5}}}")
    assert "the daemon searches all" in cpu.run("serve", "--check", "--config", "c.yaml", status=2).stderr
    assert "it lasts 160 s" in errors(cpu.search("a.fil", "--from", 160, status=1))[0]
    assert cpu.observations()[-1]["status"] == "failed"


def test_a_part_does_not_stand_for_its_scan_in_a_cadence(cpu, tmp_path):
    for number, source in enumerate("ABA"):
        data = tone(seed=number, sigmas=6.0 * (number == 0))
        write_fil(tmp_path / f"{number}.fil", data, source_name=source, tstart=60000.5 + number / 400)
    cpu.search("0.fil", "1.fil", "2.fil")
    before = cpu.run("cadence", "out", "--all", "--json")
    cpu.search("0.fil", "--from", 100)
    after = cpu.run("cadence", "out", "--all", "--json")
    assert before.stdout and after.stdout == before.stdout and "left out of the cadences" in after.stderr
