"""Cadences and budgets among interference that wanders, curves, hides signals and comes in thousands."""

import json

import numpy as np
import population
import pytest
from cadences import CHANNEL_HZ, SCAN_S, SPECTRUM_S, Tone, judge, results, write_scans
from filterbank import write_fil

IN_ON = [30, 0] * 3


def test_a_population_of_interferers_gives_no_event_and_hides_none(both):
    channels = 1 << 17
    sky, interferers = population.draw(1, channels, 120, 12)
    files = [
        population.write_scan(both.folder / f"{i}.fil", 1, i, channels, sky + interferers) for i in range(6)
    ]
    assert population.score(population.our_events(both, files), sky, interferers) == (12, {})


def test_an_oscillator_that_wanders_is_vetoed_and_a_transmitter_that_does_is_not(cpu):
    random = np.random.default_rng(3)
    emitters = []
    for i in range(16):
        walk = np.cumsum(random.normal(size=len(population.TIMES))) * (0.5, 1, 2, 3)[i // 2 % 4] / 32**0.5
        emitters.append(population.Emitter("wandering", 1000 * i + 700 + walk, np.full(6, 200.0)))
        if i % 2:
            emitters[-1].path += 3 * population.TIMES
            emitters[-1].snr[1::2] = 0
    files = [population.write_scan(cpu.folder / f"{i}.fil", 3, i, 1 << 14, emitters) for i in range(6)]
    found, false = population.score(population.our_events(cpu, files), emitters[1::2], emitters[::2])
    assert found >= 7 and not false


@pytest.mark.parametrize(("bend_hz_s2", "snr"), [(1e-3, 30), (-2e-3, 500)])
def test_a_track_that_bends_within_a_scan_is_one_event(cpu, bend_hz_s2, snr):
    tones = [
        Tone(2000 + 2500 * i, 0.3 - 0.2 * i, [snr, snr * (i == 2)] + [snr, 0] * 2, bend_hz_s2)
        for i in range(3)
    ]
    cpu.search(*write_scans(cpu.folder, tones, channels=10000))
    events, _ = judge(cpu)
    assert [event["frequency_mhz"] for event in events] == pytest.approx(
        [tone.mhz() for tone in tones[:2]], abs=1e-4
    )
    assert [results(event) for event in events] == [" ".join(["logged clear"] * 3)] * 2


def test_a_scan_that_is_deaf_or_blind_on_any_path_does_not_show_an_absence(cpu):
    tones = [Tone(2000, 0.1, [30, 30, 30, 0, 30, 0])]
    tones += [Tone(channel, 0.1, IN_ON) for channel in (6000, 9000, 12000)]

    def alter(scan, data):
        # Bands of noise drown the interferer in its OFF scan, and a transmitter in one ON scan.
        for drowned, channels in [(1, slice(1000, 3000)), (2, slice(5000, 7000))]:
            if scan == drowned:
                noise = np.random.default_rng(scan).normal(size=(16, 2000))
                data[:, channels] += 300 + 30 * noise
        # A gap that only the outermost paths of the last scan run through.
        for row in range(16 * (scan == 5)):
            channel = round(9000 - 0.1 * (5 * SCAN_S + row * SPECTRUM_S) / CHANNEL_HZ)
            data[row, channel + 2 : channel + 9] = np.nan
        data += 10
        data *= 1 + 4 * (scan % 2)
        data -= 10

    cpu.search(*write_scans(cpu.folder, tones, channels=16384, alter=alter))
    lines, _ = judge(cpu, "--unknown")
    assert [(line["verdict"], results(line)) for line in lines] == [
        ("unknown", "logged not_measured logged clear logged clear"),
        ("event", "logged clear not_measured clear logged clear"),
        ("unknown", "logged clear logged clear logged not_measured"),
        ("event", "logged clear logged clear logged clear"),
    ]
    assert lines[0]["scans"][1]["why"] == "the noise there would hide it"


def test_one_sighting_is_not_enough_if_the_other_on_scans_are_blind(cpu):
    def alter(scan, data):
        if scan in (2, 4):
            data[:, 1500:2500] = np.nan

    cpu.search(*write_scans(cpu.folder, [Tone(2000, 0.1, IN_ON)], alter=alter))
    (line,), _ = judge(cpu, "--unknown")
    assert (line["verdict"], line["reason"]) == ("unknown", "measured in too few ON scans")
    assert [len(judge(cpu, "--min-on", count)[0]) for count in (1, 2)] == [1, 0]


def test_a_comb_leaves_a_faint_tone_its_cutout_plot_and_trigger(cpu):
    data = np.random.default_rng(4).normal(size=(16, 1, 1 << 16))
    for row in range(16):
        data[row, 0, 500 + 2 * row : 60000 : 250] += 30
        data[row, 0, 62000 - row] += 5
    (cpu.folder / "runs.yaml").write_text(
        "output: {cutouts_mib: 1}\ntriggers: [{run: [sh, -c, 'cat >> runs.jsonl'], per_minute: 3}]"
    )
    cpu.search(write_fil(cpu.folder / "comb.fil", data), "--config", "runs.yaml")
    *teeth, faint = cpu.candidates()
    assert len(teeth) == 238 and {tooth["group"] for tooth in teeth} == {teeth[0]["id"]}
    assert faint["group"] == faint["id"] and faint["snr"] < 25
    cutouts = {path.stem for path in cpu.folder.glob("out/cutouts/*.fil")}
    assert {faint["id"], teeth[0]["id"]} <= cutouts and len(cutouts) < 100
    runs = [json.loads(line)["id"] for line in (cpu.folder / "runs.jsonl").read_text().splitlines()]
    assert faint["id"] in runs and len(runs) == 3
    assert faint["id"] in cpu.run("plot", "out", "--top", 2).stdout
