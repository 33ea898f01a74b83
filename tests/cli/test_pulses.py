"""The pulse search, on real recordings and on files written with no help from the program."""

import json

import numpy as np
import pytest
from bursts import BAND, burst, pulses, the_burst
from filterbank import levels, write_fil
from program import errors, wait_for
from pytest import approx

FRB_SNRS = {"28.fil": 16.3, "29.fil": 20.5, "34.fil": 13.9, "28.fits": 16.3}


@pytest.mark.parametrize("name", FRB_SNRS)
def test_the_frb_is_each_files_only_line(both, samples, name):
    result = both.search(samples / f"frb_dm475_beam{name}")
    assert "so it gets the pulse search" in result.stderr
    (line,) = both.candidates()
    assert (line["kind"], line["verdict"], line["frequency_mhz"]) == ("pulse", "candidate", 1465)
    assert line["dm"] == approx(475, abs=3)
    assert line["time_s"] == approx(2.029, abs=0.002)
    assert line["width_s"] == approx(0.0025, abs=0.0001)
    assert line["snr"] == approx(FRB_SNRS[name], rel=0.06)
    assert f"{line['dm']:.2f}" in result.stdout


def test_the_frbs_three_beams_are_one_line(both, samples):
    both.search("--beams", *(samples / f"frb_dm475_beam{beam}.fil" for beam in (28, 29, 34)))
    (line,) = both.candidates()
    assert (line["beam"], [beam["beam"] for beam in line["beams"]]) == (1, [0, 1, 2])
    assert (line["verdict"], line["reason"]) == ("candidate", "dispersed; in 3 of 3 beams")
    (alone,) = both.found_in_files(samples / "frb_dm475_beam29.fil")
    assert line["snr"] >= 0.95 * alone["snr"]


@pytest.mark.parametrize("name", ["parkes_8bit.fil", "parkes_2bit.fil"])
def test_red_noise_and_interference_give_no_candidate(both, samples, name):
    assert {verdict for *_, verdict in pulses(both, samples / name, "--dm", 100)} <= {"rfi"}
    assert both.observations()[0]["candidates_dropped"] == 0


def test_the_log_has_the_pulse_fields(both, tmp_path):
    both.search(write_fil(tmp_path / "a.fil", burst(), **BAND), "--dm", "100:500")
    (line,) = both.candidates()
    assert (line["band_low_mhz"], line["band_high_mhz"], line["width_s"]) == (1181, 1501, approx(0.004))
    assert line["mjd"] == approx(60000.5 + line["time_s"] / 86400, abs=1e-10)
    assert not {"drift_hz_s", "width_hz", "duration_s", "track_id"} & line.keys()
    (record,) = both.observations()
    settings = record["settings"]["pulse"]
    assert (settings["dm_min"], settings["dm_max"], settings["dispersion_constant"]) == (100, 500, 4148.808)
    assert (record["plan"]["kind"], record["spectra_searched"], record["status"]) == (
        "pulse",
        4000,
        "complete",
    )


@pytest.mark.parametrize(("bits", "snr"), [(1, 20), (2, 23.5), (4, 24), (8, 25), (16, 25)])
def test_every_depth_gives_the_burst(both, tmp_path, bits, snr):
    data = levels(burst(), bits)
    assert pulses(both, write_fil(tmp_path / "a.fil", data, bits, **BAND), "--dm", 500) == the_burst(snr)


def test_files_joined_give_the_lines_of_the_whole(both, tmp_path):
    data = burst()
    whole = pulses(both, write_fil(tmp_path / "whole.fil", data, **BAND))
    assert whole == the_burst()
    parts = [
        write_fil(tmp_path / f"{first}.fil", data[first:end], **BAND, tstart=60000.5 + first * 0.001 / 86400)
        for first, end in [(1601, 4000), (0, 1503), (1503, 1601)]
    ]
    assert pulses(both, "--join", *parts) == whole


def test_settings_and_flags_choose_the_search(cpu, tmp_path):
    path = write_fil(tmp_path / "a.fil", burst(constant=4200), **BAND)
    (tmp_path / "c.yaml").write_text("search: {drift: {}, pulse: {dm_max: 600, dispersion_constant: 4200}}")
    assert pulses(cpu, path, "--config", "c.yaml") == the_burst()
    assert pulses(cpu, path, "--config", "c.yaml", "--dm", 200) == []
    assert pulses(cpu, path, "--config", "c.yaml", "--snr", 40) == []
    assert len({record["observation"] for record in cpu.observations()}) == 3
    assert "noise alone is expected" in cpu.search(path, "--snr", 5, "--dm", 50).stderr


@pytest.mark.parametrize("text", ["", "x", "-5", "9:3", "1:2:3", "5:", ":5", "nan", "1e9"])
def test_a_bad_dm_range_is_refused(cpu, text):
    assert "--dm" in cpu.search("a.fil", "--dm", text, status=2).stderr


def test_dm_and_drift_exclude_each_other(cpu):
    assert "excludes" in cpu.search("a.fil", "--dm", 5, "--drift", 5, status=2).stderr


@pytest.mark.parametrize(
    ("band", "dm", "settings"),
    [({}, 2000, "buffer: {host_mib: 4, device_mib: 4}"), ({"fch1": 330.0, "tsamp": 1e-6}, 1e6, "{}")],
)
def test_a_search_past_its_memory_is_refused_with_the_figure(both, tmp_path, band, dm, settings):
    path = write_fil(tmp_path / "a.fil", burst(), **BAND | band)
    (tmp_path / "c.yaml").write_text(settings)
    (error,) = errors(both.search(path, "--dm", dm, "--config", "c.yaml", status=1))
    assert "need" in error and " MiB " in error
    assert both.observations()[0]["status"] == "failed"


def test_the_daemon_gives_each_file_the_search_that_suits_it(both, serve, tmp_path):
    daemon = serve(both, "search: {drift: {max_rate: 1}, pulse: {dm_max: 500}}")
    write_fil(tmp_path / "a.fil", burst(), **BAND).rename(daemon.incoming / "a.fil")
    both.run("simulate", daemon.incoming / "b.fil", "--tones", 1, "--drift", 1)
    wait_for(lambda: len(both.observations()) == 2)
    daemon.stop()
    assert sorted(line["kind"] for line in both.candidates()) == ["drift", "pulse"]


def test_simulated_pulses_are_found_where_the_truth_file_says(both, tmp_path):
    named = ["--pulse", "3,200,30,0.004,1000,1300"]
    both.run("simulate", "a.fil", "--spectra", 16000, "--pulses", 3, "--dm", 300, "--rfi-pulses", 20, *named)
    truth = json.loads((tmp_path / "a.fil.truth.json").read_text())["signals"]
    expected = sorted((s["time_s"], s["dm"]) for s in truth if s["kind"] == "pulse")
    found = sorted(line[:2] for line in pulses(both, "a.fil", "--dm", 400) if line[3] == "candidate")
    assert (len(truth), len(expected)) == (24, 4)
    assert found == [(approx(time_s, abs=0.01), approx(dm, abs=4)) for time_s, dm in expected]
    both.run("simulate", "b.fil", "--pulses", 1, "--tones", 1, status=2)
    both.run("simulate", "b.fil", "--pulse", "99,100,20", status=2)


def test_a_simulated_busy_site_is_in_every_beam_with_its_own_gain(cpu, tmp_path):
    shape = ["--spectra", 4000, "--channels", 128, "--channel-hz", 6687500]
    cpu.run("simulate", "a.fil", "b.fil", *shape, "--busy")
    cpu.run("simulate", "c.fil", "d.fil", *shape, "--pulses", 0)
    a, b, c, d = (np.fromfile(tmp_path / f"{name}.fil", "u1")[-4000 * 128 :].astype(float) for name in "abcd")
    assert (a - c).std() > 4 and np.corrcoef(a - c, b - d)[0, 1] > 0.95
    assert (b - d).std() != approx((a - c).std(), rel=0.02)
    assert "a file of its own" in cpu.run("simulate", "e.fil", "e.fil", "--busy", status=2).stderr


def test_bench_reports_and_fails_when_pulses_are_lost(both):
    command = ["bench", "pulse-meerkat", "--backend", both.backend, "--beams", 2, "--seconds", 2]
    report = json.loads(both.run(*command, "--runs", 1, "--json").stdout)
    assert (report["injected"], report["recovered"], report["other_lines"]) == (2, 2, 0)
    assert report["times_real_time"] > 0
    live = json.loads(both.run(*command, "--runs", 1, "--json", "--live", "--impulses", 60).stdout)
    assert (live["injected"], live["recovered"], live["vetoed"], live["other_candidates"]) == (2, 2, 0, 0)
    assert live["mean_snr_kept"] == approx(report["mean_snr_kept"], abs=0.05)
    assert "recovered 0 of 2 pulses" in both.run(*command, "--runs", 1, "--pulse-snr", 2, status=1).stdout
