"""Runs the daemon with injection, and checks its lines against what they say was injected."""

import shutil
import subprocess

import numpy as np
import pytest
from program import BINARY

PULSE_BAND = ["--channels", 128, "--channel-hz", 6687500, "--fch1", 1710, "--tsamp", 0.001]
# With no joining, a watched file waits for its fellow beams, but not for a continuation.
SEARCH = (
    "join: false\nsearch: {pulse: {dm_max: 200, max_width_s: 0.08}, drift: {max_rate: 1, window_s: 160}}\n"
)


def pulse_noise(program, *names, seconds=30, more=()):
    """In 8 bits."""
    program.run("simulate", *names, *PULSE_BAND, "--spectra", 1000 * seconds, "--pulses", 0, *more)
    return (program.folder / names[0]).read_bytes()


def tone_noise(spectra=160, channels=2003, seed=1):
    return np.random.default_rng(seed).normal(size=(spectra, 1, channels))


def piped(program, content, injection, search=SEARCH, entry="stdin", command=("serve",)):
    """Serves standard input into new logs. Its injections depend on no samples but the first."""
    shutil.rmtree(program.folder / "out", ignore_errors=True)
    (program.folder / "piped.yaml").write_text(
        f"backend: {program.backend}\noutput: {{directory: out}}\ninputs: [{entry}]\n"
        f"{search}injection: {injection}\n"
    )
    arguments = [BINARY, *command, "--config", "piped.yaml"]
    result = subprocess.run(
        arguments, cwd=program.folder, input=content, capture_output=True, timeout=300, check=False
    )
    (program.folder / "piped.log").write_bytes(result.stderr)
    assert result.returncode == 0, result.stderr.decode()
    (ending,) = program.observations()
    return ending["injection"], program.candidates()


def best_lines(lines):
    """Each injection's strongest line that was not vetoed."""
    found = [line for line in lines if line["verdict"] == "injection" and not line["injected"]["vetoed"]]
    return list(
        {line["injected"]["id"]: line for line in sorted(found, key=lambda line: line["snr"])}.values()
    )


def assert_recovered(record, lines, fewest, within=0.06):
    """Bright injections are all found, where and as bright as they were put, and give no other verdict."""
    assert {line["verdict"] for line in lines} == {"injection"}
    counts, best = record["injections"], best_lines(lines)
    assert counts["missed"] == counts["vetoed"] == 0
    assert fewest <= counts["recovered"] <= len(best) <= counts["recovered"] + counts["not_searched"]
    assert sum(cell["recovered"] for cell in record["completeness"]) == counts["recovered"]
    assert record["recovered_snr_ratio"] == pytest.approx(1, abs=within)
    # The end of a stream, or a gap, may leave only a part.
    whole = [
        line
        for line in best
        if line["valid_fraction"] > 0.95
        and (line["kind"] == "pulse" or line["time_s"] == line["injected"]["time_s"])
    ]
    assert np.mean([line["snr"] / line["injected"]["snr"] for line in whole]) == pytest.approx(1, abs=within)
    for line in whole:
        truth = line["injected"]
        assert line["beam"] == truth["beam"] and line["reason"].startswith("injected, and found: ")
        if line["kind"] == "pulse":
            assert line["time_s"] == pytest.approx(truth["time_s"], abs=0.02)
            assert line["dm"] == pytest.approx(truth["dm"], abs=10)
        else:
            assert line["frequency_mhz"] == pytest.approx(truth["frequency_mhz"], abs=1e-5)
            assert line["drift_hz_s"] == pytest.approx(truth["drift_hz_s"], abs=0.05)
