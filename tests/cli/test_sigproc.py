"""Each way of storing samples must give exactly what the same values give as float32."""

import numpy as np
import pytest
from filterbank import HEADER, TONE_HZ_S, TONE_MHZ, channel_table, levels, tone, write_fil
from pytest import approx


def twin(program, data):
    lines = program.measurements(write_fil(program.folder / "twin.fil", data))
    assert len(lines) == 1
    assert lines[0][0] == approx(TONE_MHZ, abs=2e-6)
    assert lines[0][1] == approx(TONE_HZ_S, abs=0.02)
    return lines


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
def test_depths(both, tmp_path, bits):
    # One bit holds little, hence the low threshold. The odd width starts rows inside a byte.
    data = levels(tone(spectra=36, channels=40003), bits)
    tone_rows = 2 * np.arange(36)[:, None] + [700, 701]
    assert data[np.arange(36)[:, None], 0, tone_rows].min() > data.mean()
    (tmp_path / "tiles.yaml").write_text("buffer: {tile_channels: 8192}\nsearch: {drift: {snr: 7.5}}")
    packed = both.measurements(write_fil(tmp_path / "a.fil", data, bits), "--config", "tiles.yaml")
    assert packed == both.measurements(write_fil(tmp_path / "b.fil", data), "--config", "tiles.yaml")
    assert [mhz for mhz, _, _ in packed] == approx([TONE_MHZ], abs=2e-6)


@pytest.mark.parametrize("flag", [None, -1, 1])
@pytest.mark.parametrize("centre", [0, 128])
def test_the_samples_decide_the_sign(both, tmp_path, flag, centre):
    data = np.round(tone() * 10).astype(int) + centre
    assert both.measurements(write_fil(tmp_path / "a.fil", data, 8, signed=flag)) == twin(both, data)


def test_the_user_overrides_the_sign(cpu, tmp_path):
    data = np.round(tone() * 10).astype(int)
    (tmp_path / "c.yaml").write_text("samples: {signed: false}")
    result = cpu.search(write_fil(tmp_path / "a.fil", data, 8), "--config", "c.yaml")
    assert "look signed, against samples.signed" in result.stderr
    assert cpu.candidates() == []


@pytest.mark.parametrize("bits", [4, 8, 32])
@pytest.mark.parametrize("products", [2, 4])
def test_polarisations_are_added(cpu, tmp_path, bits, products):
    parts = [tone(seed=seed, sigmas=6.0 * (seed == 1)) for seed in range(products)]
    data = levels(np.concatenate(parts, axis=1), min(bits, 8))
    assert cpu.measurements(write_fil(tmp_path / "a.fil", data, bits)) == twin(
        cpu, data[:, :1] + data[:, 1:2]
    )


def test_stokes_i_is_the_first_product(cpu, tmp_path):
    intensity = tone() + 20
    data = np.concatenate([intensity, 20 - intensity, tone(seed=2), tone(seed=3)], axis=1)
    assert cpu.measurements(write_fil(tmp_path / "a.fil", data)) == twin(cpu, intensity)
    (tmp_path / "c.yaml").write_text("samples: {intensity: first}")
    offset = write_fil(tmp_path / "b.fil", np.concatenate([intensity, data[:, 1:] + 50], axis=1))
    assert cpu.measurements(offset, "--config", "c.yaml") == twin(cpu, intensity)


def test_header_variants(cpu, tmp_path):
    expected = twin(cpu, tone())
    for i, fields in enumerate([{"nsamples": 7}, {"nsamples": 900}, {"nifs": None, "data_type": 0}]):
        assert cpu.measurements(write_fil(tmp_path / f"{i}.fil", tone(), **fields)) == expected
        assert cpu.observations()[-1]["spectra_searched"] == 16
    table = channel_table(HEADER["fch1"] + HEADER["foff"] * np.arange(2003))
    listed = cpu.measurements(write_fil(tmp_path / "t.fil", tone(), extra=table, fch1=None, foff=None))
    assert listed[0] == approx(expected[0], abs=1e-6)


def test_southern_declination_under_a_degree(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", tone(), src_raj=13000.0, src_dej=-3036.0))
    assert (cpu.candidates()[0]["ra_deg"], cpu.candidates()[0]["dec_deg"]) == approx((22.5, -0.51))


def test_a_truncated_file_is_searched_as_far_as_it_goes(both, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone())
    path.write_bytes(path.read_bytes()[:-100])
    assert both.measurements(path, status=1) == twin(both, tone()[:15])
    ending = both.observations()[0]
    assert (ending["status"], ending["spectra_searched"], ending["spectra_missing"]) == ("partial", 15, 1)
    assert ending["not_searched"][0]["spectra"] == [15, 15]
