"""What several files are to each other: parts in time or frequency, or beams."""

import numpy as np
import pytest
from bursts import BAND, MHZ, burst, pulses, the_burst, write_parts
from filterbank import HEADER, tone, write_fil
from program import errors
from pytest import approx


def test_files_that_continue_each_other_are_one_observation(both, tmp_path):
    whole = pulses(both, write_fil(tmp_path / "whole.fil", burst(), **BAND))
    parts = write_parts(tmp_path, burst(), [1400, 1550, 1700])
    other = write_fil(tmp_path / "other.fil", tone())
    assert pulses(both, other, parts[2], parts[0], parts[3], parts[1]) == whole == the_burst()
    assert [ending["inputs"] for ending in both.observations()[1:]] == [[str(other)], list(map(str, parts))]
    both.search(*parts, "--no-join")
    assert [ending["inputs"] for ending in both.observations()[3:]] == [[str(part)] for part in parts]


@pytest.mark.parametrize(
    ("change", "joined"),
    [
        ({}, True),
        ({"src_raj": 120240.4}, True),  # a telescope that stands still
        ({"src_raj": 120100.0}, False),
        ({"src_dej": 110000.0}, False),
        ({"source_name": "OFF"}, False),
        ({"ibeam": 2}, False),
        ({"fch1": 1400.0}, False),
        ({"tstart": 60000.5 + 163 / 86400}, False),
    ],
)
def test_only_the_same_recording_is_joined_unasked(cpu, tmp_path, change, joined):
    fields = {"src_raj": 120000.0, "src_dej": 100000.0, "ibeam": 1}
    write_fil(tmp_path / "a.fil", tone(), **fields)
    write_fil(tmp_path / "b.fil", tone(seed=2), **fields | {"tstart": 60000.5 + 160 / 86400} | change)
    cpu.search("a.fil", "b.fil")
    assert len(cpu.observations()) == (1 if joined else 2)


def test_beams_without_numbers_are_joined_by_their_names(cpu, tmp_path):
    runs = [write_parts(tmp_path, burst(seed=i), [1550], name) for i, name in enumerate(["east", "west"])]
    cpu.search(runs[0][0], runs[1][1], runs[1][0], runs[0][1])
    assert [ending["inputs"] for ending in cpu.observations()] == [list(map(str, run)) for run in runs]


def test_parts_that_are_judged_to_differ_in_sign(cpu, tmp_path):
    data = np.rint(10 * burst()).astype(int)
    data[:1000] = 0
    parts = write_parts(tmp_path, data, [1000], bits=8)
    assert pulses(cpu, *parts) == the_burst()


@pytest.mark.parametrize("late_s", [3, -3])
def test_a_file_off_the_grid_is_moved_onto_it(cpu, tmp_path, late_s):
    write_fil(tmp_path / "a.fil", tone()[:8])
    write_fil(tmp_path / "b.fil", tone()[8:], tstart=60000.5 + (80 + late_s) / 86400)
    assert "0.3 of a spectrum out of step" in cpu.search("--join", "a.fil", "b.fil").stderr
    assert (
        cpu.found_in_files(write_fil(tmp_path / "whole.fil", tone()))[0]["snr"] == cpu.candidates()[0]["snr"]
    )


def write_bands(folder, data, cuts, mhz=MHZ):
    return [
        write_parts(folder, part, cuts, f"band{i}-", fch1=own[0], foff=own[1] - own[0])
        for i, (part, own) in enumerate(zip(np.split(data, 4, axis=2), np.split(mhz, 4), strict=True))
    ]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("cuts", [[], [1550]])
def test_bands_that_adjoin(both, tmp_path, step, cuts):
    whole = pulses(both, write_fil(tmp_path / "whole.fil", burst(), **BAND))
    bands = write_bands(tmp_path, burst()[:, :, ::step], cuts, MHZ[::step])
    assert pulses(both, "--join", *(part for i in [2, 0, 3, 1] for part in bands[i])) == whole


def test_a_band_or_a_part_that_is_missing(cpu, tmp_path):
    bands = write_bands(tmp_path, burst(), [3000])
    assert pulses(cpu, "--join", *bands[0], *bands[2], bands[3][0], status=1) == the_burst(22)
    gaps = [(gap["spectra"], gap["channels"]) for gap in cpu.observations()[0]["not_searched"]]
    assert gaps == [([0, 3999], [40, 79]), ([3000, 3999], [120, 159])]


@pytest.mark.parametrize(("fch1", "cause"), [(1400.0, "overlaps"), (90000.0, "too far")])
def test_bands_that_do_not_adjoin_are_refused(cpu, tmp_path, fch1, cause):
    paths = [write_fil(tmp_path / f"{mhz}.fil", burst(), **BAND | {"fch1": mhz}) for mhz in (1500.0, fch1)]
    assert cause in errors(cpu.search("--join", *paths, status=1))[0]


@pytest.mark.parametrize("numbered", [True, False])
def test_beams_in_a_shells_order_keep_their_positions(cpu, tmp_path, numbered):
    paths = [
        write_fil(
            tmp_path / f"beam{beam}.fil",
            burst(snr={9: 20, 10: 35}.get(beam, 0), seed=beam),
            **BAND,
            src_raj=120000.0,
            src_dej=100000.0,
            ibeam=beam if numbered else None,
        )
        for beam in range(12)
    ]
    positions = [[179.5 + beam / 8, 10] for beam in range(12)]
    (tmp_path / "c.yaml").write_text(f"search: {{beams: {{positions: {positions}}}}}")
    shown = cpu.search("--beams", *sorted(paths), "--dm", 400, "--config", "c.yaml").stdout
    (line,) = cpu.candidates()
    assert (line["beam"], line["verdict"], line["ra_deg"]) == (10, "candidate", 180.75)
    assert line["mjd"] == approx(HEADER["tstart"], abs=1e-4) and "beam10.fil" in shown
    assert cpu.observations()[0]["inputs"] == list(map(str, paths))


@pytest.mark.parametrize("slip", [-0.3, 0.3])
def test_a_clock_that_drifts_against_the_spectra(cpu, tmp_path, slip):
    paths = [
        write_fil(tmp_path / f"{i}.fil", part, **BAND, tstart=60000.5 + i * (200 + slip) / 86400e3)
        for i, part in enumerate(np.split(burst(first=3001, dm=100), 20))
    ]
    ((time_s, _, snr, _),) = pulses(cpu, *paths, paths[3])
    assert (time_s, snr) == (approx(3.003 + 15 * slip / 1000, abs=0.001), approx(25, abs=3))
    assert [len(ending["inputs"]) for ending in cpu.observations()] == [20]


def test_a_candidate_has_the_position_of_its_own_file(cpu, tmp_path):
    paths = [
        write_fil(
            tmp_path / f"{i}.fil", part, **BAND, tstart=60000.5 + i / 86400, src_raj=120000.0 + i, src_dej=1e5
        )
        for i, part in enumerate(np.split(burst(first=2500), 4))
    ]
    cpu.search(*paths)
    assert [line["ra_deg"] for line in cpu.candidates()] == [approx(180 + 2 / 240)]
