"""Files as recorders write them give what their clean twins do, or a message that names the doubt."""

import json
import struct

import numpy as np
import pytest
from bursts import BAND, MHZ, burst, pulses, the_burst
from filterbank import (
    channel_table,
    dada_header,
    levels,
    packed,
    sigproc_header,
    site_key,
    tone,
    write_fil,
    write_h5,
)
from program import errors
from pytest import approx


def warnings(result):
    return [line for line in result.stderr.splitlines() if line.startswith("warning: ")]


def info(program, *arguments):
    return json.loads(program.run("info", "--json", *arguments).stdout)


@pytest.mark.parametrize("bits", [1, 2, 4])
@pytest.mark.parametrize("highest_first", [False, True])
def test_the_bandpass_shows_the_bit_order(cpu, tmp_path, bits, highest_first):
    data = levels(burst() + 0.4 * np.sin(np.arange(160) / 5), bits)
    path = write_fil(tmp_path / "a.fil", data, bits, body=packed(data, bits, highest_first), **BAND)
    assert pulses(cpu, path) == pulses(cpu, write_fil(tmp_path / "twin.fil", data, 8, **BAND)) != []
    assert not warnings(cpu.run("info", path))
    wrong = "lowest_first" if highest_first else "highest_first"
    assert "against samples.bit_order" in warnings(cpu.run("info", path, "--bit-order", wrong))[0]


def test_a_flat_or_ragged_bandpass_leaves_the_usual_bit_order(cpu, tmp_path):
    random = np.random.default_rng(5)
    paths = []
    for i in range(60):
        channels = 8 * random.integers(2, 40)
        data = random.normal(size=(500, 1, channels)) + random.normal(0, 0.5 * (i % 2), channels)
        paths.append(write_fil(tmp_path / f"{i}.fil", levels(data, 2 ** (i % 3)), 2 ** (i % 3), **BAND))
    assert "highest_first" not in cpu.run("info", *paths).stderr


@pytest.mark.parametrize(("bits", "dtype"), [(16, ">u2"), (16, ">i2"), (32, ">f4"), (32, "<i4")])
def test_other_words_than_the_formats(cpu, tmp_path, bits, dtype):
    data = np.rint(600 * tone() + 8000 * (dtype != ">i2"))
    path = write_fil(tmp_path / "a.fil", data, bits, body=data.astype(dtype))
    assert cpu.measurements(path) == cpu.measurements(write_fil(tmp_path / "twin.fil", data)) != []


@pytest.mark.parametrize(("mean", "flag"), [(20, None), (6, None), (0, None), (-100, -1), (128, -1)])
def test_bright_tones_do_not_decide_the_sign(cpu, tmp_path, mean, flag):
    data = mean + 2 * tone(channels=8192, sigmas=0)
    for i, channel in enumerate(range(500, 8000, 700)):
        data[np.arange(16), 0, channel + np.arange(16)] += 200 + 10 * i
    low = 0 if mean > 0 else -128
    data = np.clip(np.rint(data), low, low + 255).astype(int)
    cpu.search(write_fil(tmp_path / "a.fil", data, 8, signed=flag))
    assert [c["verdict"] for c in cpu.candidates()] == ["candidate"] * 11


@pytest.mark.parametrize("gain", [1, 1.41, 0.7, 2.5])
@pytest.mark.parametrize("stokes", [True, False])
@pytest.mark.parametrize("write", [write_fil, write_h5])
def test_four_products_with_unequal_feeds(cpu, tmp_path, gain, stokes, write):
    x, y = gain * (45 + tone(seed=2, sigmas=0)), 45 + tone(sigmas=12)
    cross = [tone(seed=seed, sigmas=0) for seed in (3, 4)]
    data = np.concatenate([x + y, x - y, *cross] if stokes else [x, y, *cross], axis=1)
    (line,) = cpu.measurements(write(tmp_path / "a", data))
    assert line == approx(cpu.measurements(write_fil(tmp_path / "twin.fil", x + y))[0], rel=1e-4)
    assert not warnings(cpu.run("info", "a"))


def test_four_products_that_were_each_scaled_are_in_doubt(cpu, tmp_path):
    data = levels(np.concatenate([tone(seed=seed) for seed in range(4)], axis=1), 8)
    (warning,) = warnings(cpu.run("info", write_fil(tmp_path / "a.fil", data, 8)))
    assert "samples.intensity" in warning


def test_keys_of_a_sites_own(cpu, tmp_path):
    values = [struct.pack("<i", 3), struct.pack("<q", 1 << 40), "nbits of text", b"\1", b""]
    extra = b"".join(site_key(f"site{i}", value) for i, value in enumerate(values))
    extra += site_key("npuls", struct.pack("<q", 9)) + site_key("ibeam", struct.pack("<q", 4))
    lines = cpu.measurements(write_fil(tmp_path / "a.fil", tone(), extra=extra))
    assert lines == cpu.measurements(write_fil(tmp_path / "twin.fil", tone()))
    assert cpu.candidates()[0]["ibeam"] == 4


@pytest.mark.parametrize("step", [1, -1])
def test_delays_that_were_removed_are_put_back(both, tmp_path, step):
    band = BAND | {"fch1": MHZ[::step][0], "foff": -2.0 * step}
    path = write_fil(tmp_path / "a.fil", burst(dm=0)[:, :, ::step], refdm=300.0, **band)
    assert pulses(both, path) == the_burst()
    assert "refdm is 300" in warnings(both.run("info", path))[0]
    within_channels = write_fil(tmp_path / "b.fil", burst(), refdm=300.0, **BAND)
    assert pulses(both, within_channels, "--refdm", 0) == the_burst()


@pytest.mark.parametrize("hole", [8, 8.4, 300])
def test_a_spliced_band(both, tmp_path, hole):
    mhz = MHZ - 2 * hole * (np.arange(160) >= 70)
    path = write_fil(
        tmp_path / "a.fil", burst(mhz=mhz), extra=channel_table(mhz), tsamp=0.001, fch1=None, foff=None
    )
    assert pulses(both, path, "--dm", 400, "--mask-channels", "100:101") == the_burst()
    gaps = [(gap["channels"], gap["reason"]) for gap in both.observations()[0]["not_searched"]]
    skipped = round(hole)
    assert gaps == [
        ([100 + skipped, 101 + skipped], "masked"),
        ([70, 69 + skipped], "no input has these channels"),
    ]
    assert len(warnings(both.run("info", path))) == (hole != skipped)


@pytest.mark.parametrize(
    ("ra", "dec", "position", "warned"),
    [
        (125960.0, -3036.0, [195, -0.51], False),
        (3353804.0, 100000.0, [None, None], True),
        (127000.0, 100000.0, [None, None], True),
        (120000.0, 950000.0, [None, None], True),
        (83.63, 22.01, [83.63, 22.01], True),
        (5.575, 22.01, [None, None], True),
    ],
)
def test_positions(cpu, tmp_path, ra, dec, position, warned):
    path = write_fil(tmp_path / "a.fil", tone(), src_raj=ra, src_dej=dec)
    header = info(cpu, path)
    assert [header["ra_deg"], header["dec_deg"]] == approx(position)
    assert bool(warnings(cpu.run("info", path))) == warned


def test_positions_in_hdf5(cpu, tmp_path):
    assert info(cpu, write_h5(tmp_path / "a.h5", tone(), {"src_raj": 83.63}))["ra_deg"] is None
    assert info(cpu, write_h5(tmp_path / "b.h5", tone(), {"src_raj": "05:30:00"}))["ra_deg"] == 82.5


@pytest.mark.parametrize(
    ("fields", "word"),
    [({"tstart": None}, "no tstart"), ({"barycentric": 1}, "barycentric"), ({"fch1": 1.5e9}, "another unit")],
)
def test_a_header_that_may_mislead_is_named(cpu, tmp_path, fields, word):
    (warning,) = warnings(cpu.search(write_fil(tmp_path / "a.fil", tone(), **fields)))
    assert word in warning


@pytest.mark.parametrize("name", ["a.fil", "a.dada"])
def test_recordings_that_were_put_in_one_file(cpu, tmp_path, name):
    write_fil(tmp_path / "a.fil", tone())
    (tmp_path / "a.dada").write_bytes(dada_header({}) + tone().astype("<f4").tobytes())
    first = (tmp_path / name).read_bytes()
    (tmp_path / "both").write_bytes(first + first.replace(b"\4\0\0\0TEST", b"\7\0\0\0ANOTHER"))
    assert f"another header starts at byte {len(first)}" in errors(cpu.search("both", status=1))[0]
    assert cpu.candidates() == []


def test_eight_bits_in_the_higher_byte(cpu, tmp_path):
    data = np.rint(10 * tone()).astype("<i2")
    path = write_fil(tmp_path / "a.fil", data, 16, body=data << 8, signed=-1)
    assert cpu.measurements(path) == cpu.measurements(write_fil(tmp_path / "twin.fil", data)) != []


@pytest.mark.parametrize(("means", "added"), [((160, 140, 128, 128), 2), ((90, 128, 128, 128), 1)])
def test_products_with_an_offset_are_in_doubt(cpu, tmp_path, means, added):
    products = [mean + 5 * tone(seed=i, sigmas=8 * (i == added - 1)) for i, mean in enumerate(means)]
    data = np.rint(np.concatenate(products, axis=1))
    path = write_fil(tmp_path / "a.fil", data, 8)
    twin = write_fil(tmp_path / "twin.fil", data[:, :added].sum(axis=1, keepdims=True))
    assert cpu.measurements(path) == cpu.measurements(twin) != []
    assert "samples.intensity" in warnings(cpu.run("info", path))[0]


@pytest.mark.parametrize(
    ("channels", "foff", "tsamp", "kind"),
    [
        (3712, 1.59e-3, 0.627, "drift"),
        (3712, 1.59e-3, 1e-3, "pulse"),
        (65537, 2.86e-3, 1e-3, "drift"),
        (512, 0.366, 1.0, "pulse"),
    ],
)
def test_data_that_no_pulse_can_sweep_get_the_drift_search(cpu, tmp_path, channels, foff, tsamp, kind):
    header = {
        "nchans": channels,
        "nbits": 8,
        "fch1": 1000.0 + 500 * (foff < 0.1),
        "foff": foff,
        "tsamp": tsamp,
    }
    (tmp_path / "a.fil").write_bytes(sigproc_header(header) + bytes(channels))
    assert info(cpu, "a.fil")["suits"] == kind


@pytest.mark.parametrize(("dm", "step"), [(30, 1), (30, -1), (100, 1)])
def test_pulses_that_sweep_upwards_earn_a_warning(both, tmp_path, dm, step):
    data = burst(dm=dm, snr=100)[:, :, ::step]
    band = BAND | {"fch1": MHZ[::step][0], "foff": -2.0 * step}
    assert not warnings(both.search(write_fil(tmp_path / "right.fil", data, **band)))
    (warning,) = warnings(both.search(write_fil(tmp_path / "wrong.fil", data[:, :, ::-1], **band)))
    advice = warning.split()[-2:]
    assert advice == ["--sideband", "upper" if step == 1 else "lower"]
    assert pulses(both, "wrong.fil", *advice) == pulses(both, "right.fil", "--snr", 8.001)


def test_real_interference_is_not_taken_for_a_wrong_sideband(cpu, samples):
    names = ["parkes_8bit.fil", "parkes_8bit_next.fil", "parkes_2bit.fil", "frb_dm475_beam28.fits"]
    said = cpu.search(*(samples / name for name in names)).stderr
    assert "sideband" not in said and "bit_order" not in said


@pytest.mark.parametrize(
    "mask", ["--mask-mhz=1.2e9:1.3e9", "--mask-mhz=1.2:1.3", "--mask-channels=3000:4000"]
)
def test_a_mask_in_another_unit_is_named(cpu, tmp_path, mask):
    (warning,) = warnings(cpu.search(write_fil(tmp_path / "a.fil", tone()), mask, "--mask-mhz=100:110"))
    assert "mask" in warning


def test_a_threshold_chooses_no_search(cpu, tmp_path):
    paths = [write_fil(tmp_path / "a.fil", burst(), **BAND), write_fil(tmp_path / "b.fil", tone())]
    for settings in ["drift: {snr: 12}", "pulse: {snr: 9, max_width_s: 0.1}"]:
        (tmp_path / "c.yaml").write_text(f"search: {{{settings}}}")
        cpu.search(*paths, "--config", "c.yaml")
        assert [ending["plan"]["kind"] for ending in cpu.observations()[-2:]] == ["pulse", "drift"]
    (tmp_path / "c.yaml").write_text("search: {drift: {max_rate: 1}, pulse: {snr: 9}}")
    cpu.search(paths[0], "--config", "c.yaml", "--window", 0.1)
    assert cpu.observations()[-1]["plan"]["kind"] == "drift"
