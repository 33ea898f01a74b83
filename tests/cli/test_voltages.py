"""Searches of GUPPI RAW: the reader, the recipe, the beams and their verdicts."""

import json

import numpy as np
import pytest
from program import errors
from pytest import approx
from voltages import FLAGS, SETTINGS, Array, accepted, off_track_hz

TONE = (700.3, -1.1)


def assert_only_tone(program, array, beam, snr, tone=TONE):
    (line,) = accepted(program)
    assert line["beam"] == beam
    assert off_track_hz(line, *tone) == approx(0, abs=0.9)
    assert line["drift_hz_s"] == approx(tone[1], abs=0.05)
    assert (line["mjd"] - 40587) * 86400 - line["time_s"] == approx(array.start, abs=1e-3)
    assert line["snr"] == approx(snr, rel=0.16)
    return line


@pytest.mark.parametrize(
    ("shape", "keys"),
    [
        ({}, {"DIRECTIO": "1"}),
        ({"sign": -1, "bits": 4, "antennas": 13}, {"PIPERBLK": None}),
        ({"antennas": 2, "beams": 2, "polarisations": 1}, {"PKTFMT": "SIMPLE"}),
        ({"antennas": 3}, {"OVERLAP": 30, "block": 511, "DIRECTIO": 1, "pad_blocks": True}),
    ],
)
def test_a_tone_is_a_candidate_in_its_own_beam_with_the_full_gain(both, tmp_path, shape, keys):
    array = Array(**shape).add(*TONE, 80, beam=1)
    both.search(*array.record(tmp_path / "a", **keys), *FLAGS)
    (record,) = both.observations()
    assert record["spectra_searched"] == (15 if "block" in keys else 16)
    line = assert_only_tone(both, array, 1, 80 * (record["spectra_searched"] / 16) ** 0.5)
    assert (line["source"], line["dec_deg"]) == ("star 1", approx(-29.99))
    assert record["beams"] == list(range(array.beams + 1))
    assert (record["header"]["source"], record["header"]["antennas"]) == ("field", array.antennas)


def test_a_tone_at_a_coarse_channels_edge_keeps_its_gain_on_long_delays(both, tmp_path):
    # One weight for the whole coarse channel would be up to 0.28 turns off there.
    array = Array(spread_s=3e-4).add(1950.2, 0.9, 80, beam=2)
    both.search(*array.record(tmp_path / "a"), *FLAGS)
    assert_only_tone(both, array, 2, 80, (1950.2, 0.9))


@pytest.mark.parametrize("snr", [30, 3000])
def test_the_high_sidelobes_of_a_small_array_veto_nothing(both, tmp_path, snr):
    array = Array(antennas=4, beams=20, scattered=True).add(*TONE, snr, beam=7)
    both.search(*array.record(tmp_path / "a"), *FLAGS)
    strongest = max(both.candidates(), key=lambda line: line["snr"])
    assert (strongest["verdict"], strongest["snr"]) == ("candidate", approx(snr, rel=0.2))
    assert len(strongest["beams"]) > 5


@pytest.mark.parametrize("coincidence", ["true", "false"])
def test_a_tone_in_one_antenna_is_rfi_and_names_it(both, tmp_path, coincidence):
    array = Array(antennas=12, beams=1).add(*TONE, 60, beam=0).add(-900.5, 0.8, 40, antenna=7)
    (tmp_path / "c.yaml").write_text(f"search: {{beams: {{coincidence: {coincidence}}}}}")
    both.search(*array.record(tmp_path / "a"), *FLAGS, "--config", "c.yaml")
    assert_only_tone(both, array, 0, 60)
    (local,) = [line for line in both.candidates() if abs(off_track_hz(line, -900.5, 0.8)) < 4]
    assert local["reason"].startswith("one antenna:") and " in antenna 7," in local["reason"]


def test_a_tone_that_is_out_of_phase_in_all_antennas_is_rfi(both, tmp_path):
    both.search(*Array(antennas=24, beams=2).add(*TONE, 30).record(tmp_path / "a"), *FLAGS)
    (line,) = both.candidates()
    assert (line["verdict"], line["reason"].split(":")[0]) == ("rfi", "incoherent beam")


def test_lost_blocks_are_recorded_and_are_no_signal(both, tmp_path):
    array = Array().add(*TONE, 2000, beam=0)
    first, second = array.record(tmp_path / "a", files=2, lost=[21, *range(58, 72)])
    assert "blocks of voltages were lost" in both.search(second, first, *FLAGS).stderr
    assert len(both.candidates()) == 1
    assert_only_tone(both, array, 0, 2000 * (14 / 16) ** 0.5)
    (record,) = both.observations()
    assert (record["status"], record["spectra_searched"], record["spectra_missing"]) == ("complete", 14, 3)
    assert [(gap["beam"], gap["spectra"], gap["reason"]) for gap in record["not_searched"]] == [
        (None, [7, 8], "blocks of voltages were lost"),
        (None, [2, 2], "in part, blocks of voltages were lost"),
    ]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data, at: data[: at + 3000], "the file ends inside a block"),
        (lambda data, at: data[: at + 200], "the file ends inside a header"),
        (lambda data, at: data[:at] + bytes(9) + data[at + 9 :], "no GUPPI RAW header starts there"),
        (lambda data, at: data[:at] + data, "does not follow the blocks before it"),
        (lambda data, at: data[:at] + data[at:].replace(b"    838", b"9999838", 1), "does not follow"),
    ],
)
def test_a_damaged_file_keeps_what_it_had(cpu, tmp_path, damage, cause):
    array = Array(antennas=1, beams=1).add(*TONE, 80, antenna=0)
    (path,) = array.record(tmp_path / "a")
    path.write_bytes(damage(path.read_bytes(), path.stat().st_size * 3 // 4))
    assert cause in errors(cpu.search(path, *FLAGS, status=1))[0]
    assert_only_tone(cpu, array, 0, 80 * 0.75**0.5)
    (record,) = cpu.observations()
    assert (record["status"], record["spectra_searched"], record["spectra_missing"]) == ("partial", 12, 1)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (
            {"delays": lambda d: d[..., :2], "cal_all": lambda c: c[..., :2]},
            "for 2 antenna(s), and the recording has 3",
        ),
        ({"cal_all": lambda c: c[:-1]}, "for channels 0 to 5, and the recording has 5 to 6"),
        ({"cal_all": lambda c: c[:, :1]}, "for 1 polarisation(s)"),
        ({"time_array": lambda t: t + 3600}, "delays are for Unix times 1700003598.0"),
        ({"time_array": lambda t: t[:4], "delays": lambda d: d[:4]}, "delays are for Unix times"),
        ({"time_array": lambda t: t[::-1]}, "times do not rise"),
        ({"obsid": lambda _: np.bytes_("other")}, "for the observation 'other'"),
        ({"cal_all": lambda c: c * np.nan}, "a weight of 0"),
        ({"cal_all": lambda c: c.real}, "is not complex"),
        ({"delays": lambda d: d * np.nan}, "not a number"),
        ({"delays": lambda _: None}, "has no /delayinfo/delays"),
        ({"ras": lambda r: r[1:]}, "/beaminfo/ras has 2 values"),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused_with_the_cause(cpu, tmp_path, changed, cause):
    array = Array(antennas=3)
    recipe = array.write_recipe(tmp_path, **changed)
    assert cause in errors(cpu.search(*array.write(tmp_path / "a"), "--recipe", recipe, *FLAGS, status=1))[0]
    assert cpu.observations()[0]["status"] == "failed"


@pytest.mark.parametrize(
    ("keys", "flags", "cause"),
    [
        ({"NANTS": 2}, [], "needs a recipe"),
        ({}, ["--recipe", "none.bfr5"], "its recipe none.bfr5: No such file"),
        ({"NBITS": 16}, [], "NBITS is '16'"),
        ({"TBIN": None}, [], "has no TBIN"),
        ({"BLOCSIZE": 4097}, [], "BLOCSIZE is '4097'"),
        ({"OVERLAP": -1}, [], "OVERLAP is '-1'"),
        ({}, ["--integrate", 1000], "lower --fft-size or --integrate"),
    ],
)
def test_a_recording_that_cannot_be_searched_is_refused_with_the_cause(cpu, tmp_path, keys, flags, cause):
    path = Array(antennas=1, beams=1).write(tmp_path / "a", **keys)[0]
    assert cause in errors(cpu.search(path, *flags, status=1))[0]


def test_an_antenna_without_a_calibration_is_left_out(cpu, tmp_path):
    array = Array().add(*TONE, 80, beam=1).add(-900.5, 0.8, 40, antenna=0)
    array.write_recipe(tmp_path, cal_all=lambda gains: gains * [np.nan, 1, 1, 1, 1, 1])
    cpu.search(*array.write(tmp_path / "a"), *FLAGS)
    assert len(cpu.candidates()) == 1
    assert_only_tone(cpu, array, 1, 80 * 5 / 6)


def test_the_recipe_is_part_of_the_observation_wherever_it_lies(cpu, tmp_path):
    array = Array(antennas=4).add(*TONE, 80, beam=1)
    paths = array.record(tmp_path / "a", files=2)
    cpu.search(*paths, *FLAGS)
    (tmp_path / "recipes").mkdir()
    next(tmp_path.glob("*.bfr5")).rename(tmp_path / "recipes/a.bfr5")
    assert "already in the log" in cpu.search(*paths, *FLAGS, "--recipe", "recipes").stderr
    cpu.search(*paths, *FLAGS, "--recipe", "recipes", "--snr", 9)
    assert (
        len(cpu.candidates()) == 2
        and len(cpu.run("candidates", "out", "--format", "jsonl").stdout.splitlines()) == 1
    )
    array.write_recipe(
        tmp_path,
        delays=lambda delays: delays[:, ::-1][:, :2],
        ras=lambda a: a[:2],
        decs=lambda a: a[:2],
        src_names=lambda _: None,
    )
    cpu.search(*paths, *FLAGS)
    assert [len(record["beams"]) for record in cpu.observations()] == [4, 4, 3]


def test_tiles_parts_and_shards_find_the_same_tones(both, tmp_path):
    both.run(
        "simulate",
        "a.raw",
        "--antennas",
        3,
        "--beams",
        2,
        "--channels",
        32768,
        "--fft-size",
        2048,
        "--integrate",
        2,
        "--tones",
        3,
        "--snr",
        40,
    )
    flags = ["a.raw", "--integrate", 2, "--drift", 4]
    (tmp_path / "c.yaml").write_text("buffer: {tile_channels: 4096}")
    found = [
        both.found_in_files(*flags, *more)
        for more in ([], ["--config", "c.yaml"], ["--shard", "0/2"], ["--shard", "1/2"], ["--from", 8])
    ]
    whole, tiled, low, high, later = (
        [(line["beam"], round(line["drift_hz_s"], 1)) for line in lines] for lines in found
    )
    truth = json.loads((tmp_path / "a.raw.truth.json").read_text())["signals"]
    assert sorted(beam for beam, _ in whole) == [signal["beam"] for signal in truth]
    assert whole == tiled and sorted(low + high) == sorted(whole) and len(later) == len(whole)


def test_cutouts_plots_and_cadences_form_the_beam_again(both, tmp_path):
    for scan in range(3):
        since = 40 * scan
        array = Array(
            antennas=4, beams=2, start=1_700_000_000 + since, seed=scan, source=["on", "off"][scan % 2]
        )
        array.add(-1500 + 0.7 * since, 0.7, 8 if scan == 1 else 50, beam=1)
        if scan != 1:
            array.add(700 - 1.1 * since, -1.1, 50, beam=1)
        both.search(
            *array.record(tmp_path / f"scan{scan}"), *FLAGS, "--snr", 14, "--cutouts-mib", 10 * (scan == 0)
        )
    (event,) = map(
        json.loads, both.run("cadence", "out", "--json", "--backend", both.backend).stdout.splitlines()
    )
    assert event["drift_hz_s"] == approx(-1.1, abs=0.05)
    assert both.run("plot", "out").stdout.count(".png") == 4 + 3
    cutouts = sorted((tmp_path / "out/cutouts").glob("*.fil"))
    assert [len(both.found_in_files(path, "--drift", 3)) for path in cutouts] == [1, 1]


def test_a_pulse_is_found_in_voltages(both, tmp_path):
    class Burst(Array):
        def samples(self):
            samples = super().samples()
            samples[:, :, 30000:30064] *= 2
            return samples

    paths = Burst(antennas=2, beams=1).record(tmp_path / "a")
    (tmp_path / "c.yaml").write_text("search: {pulse: {clean: false}}")
    both.search(*paths, "--fft-size", 16, "--integrate", 1, "--dm", 10, "--config", "c.yaml")
    assert max(both.candidates(), key=lambda line: line["snr"])["time_s"] == approx(30032 / 2048, abs=0.02)


def test_the_daemon_waits_for_a_recordings_files_and_recipe_and_injects_into_its_beams(both, serve, tmp_path):
    array = Array().add(*TONE, 80, beam=1)
    settings = SETTINGS + "injection: {per_hour: 600, snr: 40}"
    daemon = serve(both, settings, "{watch: incoming, settle_s: 0.2, wait_s: 0.4}")
    first, second = array.write(tmp_path / "a", files=2)
    second.rename(daemon.incoming / f"{second.name}.part")
    first.rename(daemon.incoming / first.name)
    (daemon.incoming / f"{second.name}.part").rename(daemon.incoming / second.name)
    daemon.wait_to_say("waiting for its recipe")
    array.write_recipe(daemon.incoming)
    (record,) = both.await_observations(1)
    daemon.stop()
    assert (record["status"], len(record["inputs"]), record["spectra_searched"]) == ("complete", 3, 16)
    assert (
        record["injection"]["injections"]["recovered"] >= 2 and record["injection"]["recovered_fraction"] == 1
    )
    assert_only_tone(both, array, 1, 80)
    again = serve(both, settings, "{watch: incoming, settle_s: 0.2, wait_s: 0.4}")
    again.wait_to_say("already in the log")
    again.stop()
    assert len(both.observations()) == 1
    assert "tile(s)" in both.run("serve", "--check", "--config", "daemon.yaml").stdout


def test_simulate_writes_what_its_truth_file_says_and_replaces_nothing_else(both, tmp_path):
    small = ["--fft-size", 1024, "--antennas", 12, "--bits", 4, "--snr", 40]
    for _ in range(2):
        both.run(
            "simulate",
            "a.0000.raw",
            *small,
            "--tones",
            1,
            "--antenna-tones",
            1,
            "--rfi-tones",
            1,
            "--drift",
            2,
        )
    both.search("a.0000.raw")
    truth = json.loads((tmp_path / "a.0000.raw.truth.json").read_text())["signals"]
    assert len(truth) == 6
    by_frequency = [
        sorted(lines, key=lambda line: line["frequency_mhz"]) for lines in (truth, both.candidates())
    ]
    for signal, line in zip(*by_frequency, strict=True):
        assert line["frequency_mhz"] == approx(signal["frequency_mhz"], abs=1.5e-6)
        assert line["verdict"] == ("candidate" if "beam" in signal else "rfi")
        assert "beam" not in signal or (line["beam"], line["snr"]) == (signal["beam"], approx(40, rel=0.2))
        assert "antenna" not in signal or f"in antenna {signal['antenna']}," in line["reason"]
    Array(antennas=1, beams=1).write(tmp_path / "real")
    (tmp_path / "other.bfr5").write_text("a recipe")
    for name in ["real.0000.raw", "other.raw"]:
        assert "simulate did not write it" in both.run("simulate", name, *small, status=2).stderr
    for arguments in (["b.raw", "--pulses", 1], ["b.fil", "--antennas", 2], ["b.raw", "c.raw"]):
        both.run("simulate", *arguments, status=2)


def test_bench_forms_each_coarse_channel_once_and_finds_its_tones(both):
    small = ["--antennas", 2, "--beams", 1, "--spectra", 4, "--coarse-channels", 2, "--tones", 3, "--runs", 1]
    report = json.loads(
        both.run("bench", "beamform-meerkat", *small, "--backend", both.backend, "--json").stdout
    )
    assert (report["injected"], report["recovered"], report["vetoed"]) == (6, 6, 0)
    assert report["times_read"] == approx(1) and report["gb_per_s"] > 0


def test_setigens_voltages_give_their_tone(both, tmp_path):
    voltage = pytest.importorskip("setigen.voltage")
    antenna = voltage.Antenna(sample_rate=65536.0, fch1=1.4e9, ascending=True, num_pols=2, seed=1)
    for stream in antenna.streams:
        stream.add_noise(v_mean=0, v_std=1)
        stream.add_constant_signal(f_start=1.4e9 + 4500, drift_rate=1.5, level=0.04)
    backend = voltage.RawVoltageBackend(
        antenna,
        digitizer=voltage.RealQuantizer(target_fwhm=32, num_bits=8),
        filterbank=voltage.PolyphaseFilterbank(num_taps=8, num_branches=32),
        requantizer=voltage.ComplexQuantizer(target_fwhm=32, num_bits=8),
        start_chan=1,
        num_chans=3,
        block_size=3 * 4 * 8192,
        blocks_per_file=3,
        num_subblocks=1,
    )
    backend.record(
        tmp_path / "set", num_blocks=6, length_mode="num_blocks", load_template=False, verbose=False
    )
    both.search(*tmp_path.glob("set.*.raw"), "--integrate", 4)
    (line,) = accepted(both)
    assert line["frequency_mhz"] * 1e6 - 1.5 * line["time_s"] == approx(1.4e9 + 4500, abs=1)
    assert line["drift_hz_s"] == approx(1.5, abs=0.05)
