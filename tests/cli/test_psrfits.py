"""PSRFITS as Astropy writes it, against the SIGPROC twin."""

import numpy as np
import pytest
from filterbank import HEADER, levels, tone, write_fil
from program import errors
from pytest import approx

fits = pytest.importorskip("astropy.io.fits")

CHANNELS = 2006
ROWS = 4


def write_fits(path, data, bits=8, columns=None, mode="SEARCH", **keys):
    spectra, products, _ = data.shape
    if bits < 8:
        planes = (data.reshape(ROWS, -1, 1) >> np.arange(bits)[::-1]) & 1
        body = np.packbits(planes.astype("u1").reshape(ROWS, -1), axis=1)
    else:
        body = data.astype({8: "u1", 16: "i2", 32: "f4"}[bits]).reshape(ROWS, -1)
    values = {
        "OFFS_SUB": 40.0 * np.arange(ROWS) + 20,
        "DAT_FREQ": np.tile(HEADER["fch1"] + HEADER["foff"] * np.arange(CHANNELS), (ROWS, 1)),
        "DATA": body,
    } | (columns or {})
    letters = {"u1": "B", "i2": "I", "f4": "E", "f8": "D"}
    table = fits.BinTableHDU.from_columns(
        [
            fits.Column(name, f"{array[0].size}{letters[array.dtype.str[1:]]}", array=array)
            for name, array in values.items()
        ],
        name="SUBINT",
    )
    shape = {"NCHAN": CHANNELS, "NPOL": products, "NBITS": bits, "NSBLK": spectra // ROWS}
    table.header.update(shape | {"TBIN": HEADER["tsamp"], "POL_TYPE": "AA+BB", "ZERO_OFF": "*"} | keys)
    primary = fits.PrimaryHDU()
    primary.header.update(
        OBS_MODE=mode, STT_IMJD=60000, STT_SMJD=43199, STT_OFFS=1.0, RA="01:30:00.0", DEC="-00:30:36"
    )
    fits.HDUList([primary, table]).writeto(path)
    return path


def sky(bits=8, **how):
    return levels(tone(channels=CHANNELS, **how), bits)


def check_twin(program, path, data, status=0):
    expected = program.measurements(write_fil(program.folder / "twin.fil", data), "--snr", 7)
    assert len(expected) == 1
    (line,) = program.measurements(path, "--snr", 7, status=status)
    assert line == approx(expected[0], rel=1e-9, abs=1e-7)


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16, 32])
def test_depths(cpu, tmp_path, bits):
    data = sky(min(bits, 8), spectra=36)
    path = write_fits(tmp_path / "a[1].fits", data, bits, {"OFFS_SUB": np.zeros(ROWS)})
    check_twin(cpu, path, data)


@pytest.mark.parametrize("bits", [4, 8])
def test_signed_samples(cpu, tmp_path, bits):
    data = sky(bits).astype(int) - 2 ** (bits - 1)
    check_twin(cpu, write_fits(tmp_path / "a.fits", data % 2**bits, bits, SIGNINT=1), data)


@pytest.mark.parametrize(("kind", "products", "added"), [("AABB", 2, 2), ("AABBCRCI", 4, 2), ("IQUV", 4, 1)])
def test_products_with_scales_that_change_every_row(cpu, tmp_path, kind, products, added):
    random = np.random.default_rng(1)
    wanted = np.concatenate([sky(4, seed=s, sigmas=6.0 * (s == added - 1)) for s in range(products)], axis=1)
    scales = 2.0 ** random.integers(-2, 1, (ROWS, 1, products, CHANNELS))
    offsets = -1.0 * random.integers(0, 20, scales.shape)
    weights = np.ones((ROWS, 1, 1, CHANNELS))
    weights[2, ..., 600:800] = 0
    rows = wanted.reshape(ROWS, -1, products, CHANNELS)
    raw = ((rows - offsets) / scales + 3).reshape(wanted.shape)
    factors = {"DAT_SCL": scales, "DAT_OFFS": offsets, "DAT_WTS": weights}
    columns = {name: array.reshape(ROWS, -1).astype("f4") for name, array in factors.items()}
    path = write_fits(tmp_path / "a.fits", raw, 8, columns, POL_TYPE=kind, ZERO_OFF=3)
    masked = np.where(weights == 0, np.nan, rows).reshape(wanted.shape)
    check_twin(cpu, path, masked[:, :added].sum(axis=1, keepdims=True))
    assert cpu.candidates()[-1]["valid_fraction"] == 0.75


def test_lost_rows_keep_the_later_times(cpu, tmp_path):
    data = sky(spectra=20).astype(float)
    kept = np.concatenate([data[:8], data[12:]])
    path = write_fits(
        tmp_path / "a.fits", kept, 8, {"OFFS_SUB": np.array([100.0, 140, 220, 260])}, NSUBOFFS=2
    )
    data[8:12] = np.nan
    check_twin(cpu, path, data, status=1)
    ending, line = cpu.observations()[-1], cpu.candidates()[-1]
    assert (ending["status"], ending["not_searched"][0]["spectra"]) == ("partial", [8, 11])
    assert (line["utc"], line["ra_deg"], line["dec_deg"]) == ("2023-02-25T12:01:25.000Z", 22.5, approx(-0.51))


def test_a_truncated_file(cpu, tmp_path):
    path = write_fits(tmp_path / "a.fits", sky())
    path.write_bytes(path.read_bytes()[:-10000])
    check_twin(cpu, path, sky()[:12], status=1)
    ending = cpu.observations()[-1]
    assert (ending["status"], ending["spectra_searched"], ending["spectra_missing"]) == ("partial", 12, 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mode": "PSR"}, "its OBS_MODE is 'PSR'"),
        ({"TBIN": "*"}, "no number for TBIN"),
        ({"NSBLK": 5}, "its DATA has 8024 bytes a row"),
        ({"NCHAN": 10**9}, "its DAT_FREQ has 2006 values"),
        ({"columns": {"OFFS_SUB": np.array([20.0, 60, 20, 60])}}, "OFFS_SUB goes from 60 to 20 s at row 3"),
        ({"columns": {"OFFS_SUB": np.array([20.0, 60, 100, 1e15])}}, "at row 4"),
    ],
)
def test_refusals(cpu, tmp_path, change, cause):
    (error,) = errors(cpu.search(write_fits(tmp_path / "a.fits", sky(), **change), status=1))
    assert cause in error
