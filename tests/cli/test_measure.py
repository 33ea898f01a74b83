"""A burst's dedispersed cut-out, its scattering and the DM of its structure; and dedispersed time series."""

import json

import numpy as np
import pytest
from bursts import BAND, MHZ, burst
from filterbank import read_fil, tone, write_fil
from program import errors
from pytest import approx

FINE = {"fch1": 1500.0, "foff": -2.0, "tsamp": 0.0002, "refdm": None}
DM = 100


def made_burst(parts, snr, tau_ms=0.0, seed=1):
    """Each part is a Gaussian: its time and deviation in ms, and its centre and deviation in MHz.

    The scattering time is that at the middle of the band, and `snr` that of the matched filter.
    """
    ms = (np.arange(4 * 5000) + 0.5) * 0.05
    signal = np.zeros((5000, len(MHZ)))
    for channel, mhz in enumerate(MHZ):
        late = ms - 400 - 4148.808e3 * DM * (mhz**-2 - 1500.0**-2)
        profile = sum(
            np.exp(-0.5 * ((late - at) / width) ** 2 - 0.5 * ((mhz - centre) / band) ** 2)
            for at, width, centre, band in parts
        )
        if tau_ms:
            turns = np.fft.rfftfreq(len(ms), 0.05) * tau_ms * (mhz / MHZ.mean()) ** -4
            profile = np.fft.irfft(np.fft.rfft(profile) / (1 + 2j * np.pi * turns))
        signal[:, channel] = profile.reshape(-1, 4).mean(axis=1)
    noise = np.random.default_rng(seed).normal(size=signal.shape)
    return (noise + signal * snr / np.linalg.norm(signal))[:, np.newaxis]


def measured(program, data, *flags):
    write_fil(program.folder / "a.fil", data, **FINE)
    program.search("a.fil", "--dm", "80:120", "--coherent-dm", DM, *flags)
    line = max(program.candidates(program.observations()[-1]), key=lambda line: line["snr"])
    return json.loads(program.run("measure", "out", line["id"], "--json").stdout)


def test_scattering_times_are_right_within_their_errors(cpu):
    sigmas = []
    for seed, tau_ms in enumerate(np.geomspace(0.7, 8, 10)):
        found = measured(cpu, made_burst([(0, 0.4, 1340, 1e4)], 50, tau_ms, seed))
        true_s = 1e-3 * tau_ms * (found["scattering_mhz"] / MHZ.mean()) ** -4
        sigmas.append((found["scattering_s"] - true_s) / found["scattering_error_s"])
        assert found["scattering_error_s"] < 0.15 * true_s and found["reduced_chi2"] == approx(1, abs=0.15)
    print(np.round(sigmas, 1))
    assert np.abs(sigmas).max() < 3.5 and np.std(sigmas) > 0.4


def test_an_unscattered_burst_gets_a_limit_and_its_own_dm(cpu):
    for seed in range(5):
        found = measured(cpu, made_burst([(0, 1.0, 1340, 1e4)], 40, seed=seed))
        assert found["scattering_s"] is None and 0 < found["scattering_limit_s"] < 1e-3
        assert abs(found["dm_structure"] - DM) < 3 * found["dm_structure_error"] < 3


def test_a_drifting_burst_has_most_structure_at_its_true_dm_and_most_snr_above_it(cpu):
    parts = [(-1.6, 0.25, 1420, 60), (0, 0.25, 1340, 60), (1.6, 0.25, 1260, 60)]
    for seed in range(5):
        found = measured(cpu, made_burst(parts, 50, seed=seed))
        print(found["dm"], found["dm_structure"], found["dm_structure_error"])
        assert abs(found["dm_structure"] - DM) < 3 * found["dm_structure_error"] < (found["dm"] - DM) / 4


def test_the_cutout_has_every_spectrum_upright_even_where_the_saved_one_is_binned(cpu, tmp_path):
    data = made_burst([(0, 4.0, 1340, 1e4)], 200)
    data = np.concatenate([data, np.random.default_rng(9).normal(size=(8000, 1, len(MHZ)))])
    found = measured(cpu, data, "--mask-channels", "5:5")
    assert read_fil(next(tmp_path.glob("out/cutouts/*.fil")))[0]["tsamp"] > 0.0002
    header, samples = read_fil(tmp_path / found["cutout"])
    assert (header["tsamp"], header["refdm"]) == (0.0002, found["dm"])
    first = round((header["tstart"] - 60000.5) * 86400 / 0.0002)
    delays = np.rint(4148.808 * found["dm"] * (MHZ**-2 - 1500.0**-2) / 0.0002).astype(int)
    for channel in [0, 77, 159]:
        start = first + delays[channel]
        assert np.array_equal(
            samples[:, channel], data[start : start + len(samples), 0, channel].astype("f4")
        )
    assert np.ptp(samples[:, 5]) == 0


def test_the_real_burst_is_measured(cpu, samples):
    cpu.search(samples / "frb_dm475_beam29.fil", "--dm", "400:500")
    found = json.loads(cpu.run("measure", "out", cpu.candidates()[0]["id"], "--json").stdout)
    print(found)
    assert found["dm_structure"] == approx(475, abs=3) and found["reduced_chi2"] == approx(1, abs=0.25)


def test_what_cannot_be_measured_is_named(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", tone()))
    assert "it is no pulse" in errors(cpu.run("measure", "out", cpu.candidates()[0]["id"], status=1))[0]
    assert "no candidate has the id" in errors(cpu.run("measure", "out", "x", status=2))[0]


@pytest.mark.parametrize("ascending", [False, True])
def test_a_time_series_is_the_sum_along_the_dm_in_both_formats(cpu, tmp_path, ascending):
    # It is longer than one block of reading.
    data = burst(spectra=30001, first=26100) * np.linspace(1, 5, 160) + 100
    band = BAND | {"fch1": MHZ[-1], "foff": 2.0} if ascending else BAND
    write_fil(
        tmp_path / "a.fil",
        data[..., ::-1] if ascending else data,
        **band,
        telescope_id=4,
        src_raj=53432.0,
        src_dej=-3000.5,
    )
    cpu.search("a.fil", "--dm", 400, "--mask-mhz", "1489.5:1500", "--export", "tim")
    (line,), (path,) = cpu.candidates(), tmp_path.glob("out/exports/*/*.tim")
    header, series = read_fil(path)
    assert path.name == f"beam0_DM{line['dm']:.2f}.tim"
    assert [header[key] for key in ["data_type", "nchans", "refdm", "fch1", "tstart", "barycentric"]] == [
        2,
        1,
        line["dm"],
        1500,
        60000.5,
        0,
    ]
    scaled = ((data - data.mean(axis=0)) / data.std(axis=0))[:, 0]
    delays = np.rint(4148.808 * line["dm"] * (MHZ**-2 - 1500.0**-2) / 0.001).astype(int)
    count = (30001 - delays.max()) // 2 * 2
    expected = sum(scaled[delays[i] : delays[i] + count, i] for i in range(6, 160)) / np.sqrt(154)
    assert series[:, 0] == approx(expected, abs=1e-3) and 26100 <= series.argmax() < 26104

    assert np.array_equal(np.fromfile(path.with_suffix(".dat"), "<f4"), series[:, 0])
    rows = path.with_suffix(".inf").read_text().splitlines()[:20]
    values = [row[41:].strip() for row in rows if row[40] == "="]
    assert values[:6] == [path.stem, "Parkes", "Unknown", "TEST", "05:34:32.0000", "-00:30:00.5000"]
    assert [float(value) for value in values[7:12] + values[14:19]] == [
        60000.5,
        0,
        count,
        0.001,
        0,
        line["dm"],
        1182,
        320,
        160,
        2,
    ]

    (again,) = cpu.run("candidates", "out", "--format", "tim", "--into", "again").stdout.split()
    assert (tmp_path / again).read_bytes() == path.read_bytes()


def test_a_time_series_needs_no_pulse_but_needs_its_input(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", burst(snr=0), **BAND), "--dm", "57:57", "--export", "tim")
    assert [path.name for path in tmp_path.glob("out/exports/*/*.tim")] == ["beam0_DM57.00.tim"]
    export = ["candidates", "out", "--format", "tim", "--into", "series", "--at-dm"]
    assert cpu.run(*export, 12.5).stdout.endswith("beam0_DM12.50.tim\n")
    assert "shorter than the dispersion delay" in errors(cpu.run(*export, 9000, status=1))[0]
    (tmp_path / "a.fil").unlink()
    assert "is not as it was searched" in errors(cpu.run(*export, 12.5, status=1))[0]
    assert not list(tmp_path.glob("series/*/*.part"))
    (tmp_path / "a.yaml").write_text("{inputs: [{watch: in}], output: {exports: tim}}")
    assert (
        "does not write the export tim"
        in errors(cpu.run("serve", "--check", "--config", "a.yaml", status=2))[0]
    )
