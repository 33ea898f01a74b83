"""`search --inject`, fluences, and the summary of a night."""

import json

import numpy as np
import pytest
from bursts import BAND, burst
from filterbank import HEADER, tone, write_fil
from injections import SEARCH, best_lines, pulse_noise
from program import errors
from pytest import approx


def summary(program, *flags):
    return [json.loads(line) for line in program.run("summary", "out", "--json", *flags).stdout.splitlines()]


def test_an_empty_night_gives_time_completeness_and_limits(cpu, tmp_path):
    pulse_noise(cpu, "a.fil", seconds=300)
    cpu.search("a.fil", "--dm", 200, "--max-width", 0.08, "--inject", 3600, "--sefd-jy", 30)
    assert {line["verdict"] for line in cpu.candidates()} == {"injection"}
    truths = [line["injected"] for line in cpu.candidates()]
    bands = [(truth["band_high_mhz"] - truth["band_low_mhz"]) / 856 for truth in truths]
    scattering = [truth["scattering_s"] for truth in truths]
    assert (
        0.19 < min(bands) < 0.25 and max(bands) > 0.95 and min(scattering) < 2e-5 and max(scattering) > 5e-3
    )

    (night,) = summary(cpu)
    print(night)
    assert (night["source"], night["time_on_source_s"], night["candidates"]) == ("SIMULATED", 300, 0)
    assert night["injected"] == approx(300, abs=3) and 9 <= night["snr_90"] <= 12
    shares = {row["snr"][0]: row["recovered"] / row["injected"] for row in night["completeness"]}
    assert shares[6] < 0.4 and shares[14] == shares[16] == shares[20] == 1
    assert night["fluence_limit_jy_ms"] == approx(
        1e3 * night["snr_90"] * 30 * np.sqrt(1e-3 / (2 * 856e6)), rel=0.01
    )
    assert night["rate_limit_per_hour"] == approx(2.996 / 0.9 * 12, rel=1e-3)
    assert summary(cpu, "--sefd-jy", 60)[0]["fluence_limit_jy_ms"] == approx(2 * night["fluence_limit_jy_ms"])
    assert "time_on_source_s" in cpu.run("summary", "out").stdout


def test_bright_narrow_and_scattered_injections_are_found_as_they_were_put_in(both, tmp_path):
    pulse_noise(both, "a.fil", seconds=100)
    (tmp_path / "a.yaml").write_text(
        f"{SEARCH}injection: {{search: true, per_hour: 3600, snr: [20, 100], "
        "band_fraction: [0.2, 0.5], scattering_s: [0.003, 0.01]}"
    )
    both.search("a.fil", "--config", "a.yaml")
    record, lines = both.observations()[0]["injection"], best_lines(both.candidates())
    assert {line["verdict"] for line in both.candidates()} == {"injection"}
    assert (
        record["recovered_fraction"] > 0.95
        and record["recovered_snr_ratio"] == approx(1, abs=0.06)
        and len(lines) > 90
    )
    for edge in ["band_low_mhz", "band_high_mhz"]:
        assert np.median([abs(line[edge] - line["injected"][edge]) for line in lines]) < 15
    # The tail delays the lowest channels most, which a fit takes for a higher DM.
    assert np.median([line["dm"] - line["injected"]["dm"] for line in lines]) > 0.2


def test_injections_keep_within_the_limits_that_flags_set(cpu, tmp_path):
    pulse_noise(cpu, "a.fil", seconds=20)
    (tmp_path / "a.yaml").write_text("injection: {snr: 20}")
    (tmp_path / "b.yaml").write_text("injection: {dm: [100, 1000]}")
    assert cpu.found_in_files("a.fil", "--config", "b.yaml", "--dm", 50) == []
    assert (
        "injection.dm"
        in errors(cpu.search("a.fil", "--config", "b.yaml", "--dm", 50, "--inject", 60, status=2))[0]
    )
    cpu.search("a.fil", "--config", "a.yaml", "--dm", 50, "--inject", 3600)
    assert len(cpu.candidates()) > 10 and max(line["injected"]["dm"] for line in cpu.candidates()) <= 50


def test_too_few_injections_give_no_limit(cpu):
    pulse_noise(cpu, "a.fil", seconds=5)
    cpu.search("a.fil", "--dm", 200, "--inject", 3600, "--sefd-jy", 30)
    assert summary(cpu)[0]["fluence_limit_jy_ms"] is summary(cpu)[0]["rate_limit_per_hour"] is None
    assert "too few test signals" in cpu.run("summary", "out").stderr


def test_time_counts_once_and_only_where_it_was_searched(cpu, tmp_path):
    write_fil(tmp_path / "a.fil", burst(), **BAND)
    write_fil(tmp_path / "b.fil", burst(snr=0, seed=2), **BAND, tstart=HEADER["tstart"] + 1)
    write_fil(tmp_path / "c.fil", tone(sigmas=0), source_name="STAR")
    cpu.search("a.fil", "--dm", 400)
    cpu.search("a.fil", "--dm", 350)
    cpu.search("b.fil", "--dm", 400, "--from", 1, "--until", 2.5)
    cpu.search("c.fil", "absent.fil", status=1)
    failed, star, target = summary(cpu, "--sefd-jy", 10)
    assert (failed["kind"], failed["failed"], failed["time_on_source_s"]) == (None, 1, 0)
    assert (target["observations"], target["time_on_source_s"], target["candidates"]) == (3, 5.5, 1)
    assert target["limit_snr"] == 8 and target["rate_limit_per_hour"] is None
    assert star["flux_limit_w_m2"] == approx(10 * 10e-26 * np.sqrt(2 / (2 * 160)), rel=1e-6, abs=0)
    assert summary(cpu, "--since", "2023-02-26")[-1]["time_on_source_s"] == 1.5
    assert summary(cpu)[1]["flux_limit_w_m2"] is None


@pytest.mark.parametrize("masked", [[], ["--mask-channels", "40:99"]])
def test_a_fluence_is_what_was_put_in(cpu, tmp_path, masked):
    write_fil(tmp_path / "a.fil", burst(snr=100), **BAND)
    (line,) = cpu.found_in_files("a.fil", "--dm", 400, "--sefd-jy", 50, *masked)
    # One sample's noise is the SEFD over the square root of 2 polarisations, 2 MHz and 1 ms.
    jy = 100 / np.sqrt(4 * 160) * 50 / np.sqrt(2 * 2e6 * 1e-3)
    assert line["fluence_jy_ms"] == approx(4 * jy, rel=0.1)


def test_a_flux_is_what_was_put_in(cpu, tmp_path):
    (line,) = cpu.found_in_files(write_fil(tmp_path / "a.fil", tone()), "--sefd-jy", 50)
    jy = 6 * 50 / np.sqrt(2 * 2 * 10)
    assert line["flux_w_m2"] == approx(1e-26 * jy * 4, rel=0.12, abs=0)
