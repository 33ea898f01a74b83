"""PSRFITS as Astropy writes it, against the SIGPROC twin."""

import numpy as np
import pytest
from filterbank import HEADER, levels, tone, write_fil
from program import errors
from pytest import approx

fits = pytest.importorskip("astropy.io.fits")

CHANNELS = 2006
ROWS = 4
MHZ = HEADER["fch1"] + HEADER["foff"] * np.arange(CHANNELS)


def write_fits(path, data, bits=8, columns=None, mode="SEARCH", primary_keys=None, **keys):
    spectra, products, _ = data.shape
    if bits < 8:
        planes = (data.reshape(ROWS, -1, 1) >> np.arange(bits)[::-1]) & 1
        body = np.packbits(planes.astype("u1").reshape(ROWS, -1), axis=1)
    else:
        body = data.astype({8: "u1", 16: "i2", 32: "f4"}[bits]).reshape(ROWS, -1)
    values = {
        "OFFS_SUB": 40.0 * np.arange(ROWS) + 20,
        "DAT_FREQ": np.tile(MHZ, (ROWS, 1)),
        "DATA": body,
    } | (columns or {})
    letters = {"u1": "B", "i2": "I", "f4": "E", "f8": "D", "i4": "J"}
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
    primary.header.update(primary_keys or {})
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


@pytest.mark.parametrize(
    ("kind", "products", "added"),
    [("AABB", 2, 2), ("LLRR", 2, 2), ("XXYYCRCI", 4, 2), ("AABBCRCI", 4, 2), ("IQUV", 4, 1)],
)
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
        ({"NSBLK": 3}, "its DATA has 8024 bytes a row"),
        ({"columns": {"DAT_FREQ": MHZ + np.arange(ROWS)[:, None]}}, "DAT_FREQ moves from 1500 to 1503 MHz"),
        ({"NCHAN": 10**9}, "its DAT_FREQ has 2006 values"),
        ({"columns": {"OFFS_SUB": np.array([20.0, 60, 20, 60])}}, "OFFS_SUB goes from 60 to 20 s at row 3"),
        ({"columns": {"OFFS_SUB": np.array([20.0, 60, 100, 1e15])}}, "at row 4"),
    ],
)
def test_refusals(cpu, tmp_path, change, cause):
    (error,) = errors(cpu.search(write_fits(tmp_path / "a.fits", sky(), **change), status=1))
    assert cause in error


def as_bytes(data, dtype):
    return data.astype(dtype).reshape(ROWS, -1).view("u1")


@pytest.mark.parametrize(
    ("bits", "column"),
    [
        (16, lambda data: as_bytes(data, "<i2")),
        (16, lambda data: as_bytes(data, ">i2")),
        (16, lambda data: data.astype("f4").reshape(ROWS, -1)),
        (32, lambda data: as_bytes(data, "<f4")),
        (32, lambda data: as_bytes(data, ">f4")),
        (32, lambda data: data.astype("i4").reshape(ROWS, -1)),
    ],
)
def test_the_type_of_the_data_column(cpu, tmp_path, bits, column):
    data = np.rint(8000 + 600 * tone(channels=CHANNELS))
    check_twin(cpu, write_fits(tmp_path / "a.fits", data, bits, {"DATA": column(data)}), data)


def test_sixteen_bits_that_are_unsigned(cpu, tmp_path):
    data = np.rint(32768 + 600 * tone(channels=CHANNELS))
    check_twin(cpu, write_fits(tmp_path / "a.fits", data, 16, {"DATA": as_bytes(data, "<u2")}), data)
    stored = {"DATA": (data - 32768).astype("i2").reshape(ROWS, -1)}
    check_twin(cpu, write_fits(tmp_path / "b.fits", data, 16, stored, TZERO3=32768), data + 0.5)


def test_signed_samples_without_their_key(cpu, tmp_path):
    data = sky().astype(int) - 128
    check_twin(cpu, write_fits(tmp_path / "a.fits", data % 256), data)


def test_rows_that_are_larger_than_the_keys_say(cpu, tmp_path):
    products = np.concatenate([sky(seed=s, sigmas=6.0 * (s == 0)) for s in range(4)], axis=1)
    path = write_fits(tmp_path / "a.fits", products, NPOL=1)
    assert "DATA has 32096 bytes a row" in cpu.run("info", path).stderr
    check_twin(cpu, path, products[:, :1])
    padded = np.pad(sky(seed=5).astype("u1").reshape(ROWS, -1), ((0, 0), (0, 8024)))
    check_twin(cpu, write_fits(tmp_path / "b.fits", sky(), 8, {"DATA": padded}), sky(seed=5))


def test_the_zero_may_have_either_sign(cpu, tmp_path):
    scales = np.repeat(2.0 ** np.array([0, -1, 1, 0]), CHANNELS).reshape(ROWS, -1).astype("f4")
    wanted = (sky() - 127.5) * np.repeat(scales, 4, axis=0)[:, None]
    check_twin(cpu, write_fits(tmp_path / "a.fits", sky(), 8, {"DAT_SCL": scales}, ZERO_OFF=-127.5), wanted)


@pytest.mark.parametrize(
    ("first_s", "earlier_rows", "late_s"),
    [(20, 0, 0), (0, 0, 0), (40, 0, 0), (140, 0, 120), (20, 3, 120), (140, 3, 120), (30, 0, 10)],
)
def test_the_start_of_a_later_part(cpu, tmp_path, first_s, earlier_rows, late_s):
    times = {"OFFS_SUB": first_s + 40.0 * np.arange(ROWS)}
    cpu.search(
        write_fits(tmp_path / "a.fits", sky(), 8, times, primary_keys={"IBEAM": "7"}, NSUBOFFS=earlier_rows)
    )
    (line,) = cpu.candidates()
    assert (line["mjd"], line["ibeam"]) == (approx(60000.5 + (late_s + 5) / 86400, abs=1e-9), 7)


@pytest.mark.parametrize("counted", [0, 2])
def test_rows_that_a_stopped_writer_never_counted(cpu, tmp_path, counted):
    path = write_fits(tmp_path / "a.fits", sky())
    card = b"NAXIS2  = %20d"
    path.write_bytes(path.read_bytes().replace(card % ROWS, card % counted))
    check_twin(cpu, path, sky())


def test_a_band_with_a_hole(cpu, tmp_path):
    mhz = MHZ + 100 * HEADER["foff"] * (np.arange(CHANNELS) >= 300)
    path = write_fits(tmp_path / "a.fits", sky(), 8, {"DAT_FREQ": np.tile(mhz, (ROWS, 1))})
    check_twin(cpu, path, np.insert(sky().astype(float), [300] * 100, np.nan, axis=2))
