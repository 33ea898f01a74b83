"""The DM that was removed within each channel, from a PSRFITS header to the logs and the cut-outs."""

import json

import numpy as np
import pytest
from bursts import MHZ, burst
from test_psrfits import ROWS, write_fits


def write_burst(path, data, **primary_keys):
    columns = {"DAT_FREQ": np.tile(MHZ, (ROWS, 1)), "OFFS_SUB": np.zeros(ROWS)}
    return write_fits(path, data, 32, columns, primary_keys=primary_keys, NCHAN=len(MHZ), TBIN=0.001)


def coherent_dm(program, path):
    return json.loads(program.run("info", "--json", path).stdout)["coherent_dm"]


@pytest.mark.parametrize(("stated", "read"), [(557.25, 557.25), (0.0, None), ("*", None), (-1.0, None)])
def test_chan_dm(cpu, tmp_path, stated, read):
    assert coherent_dm(cpu, write_burst(tmp_path / "a.fits", burst(8, snr=0), CHAN_DM=stated)) == read


def test_it_reaches_the_record_and_the_cut_out_of_joined_files(cpu, tmp_path):
    first, second = np.split(burst(), 2)
    early = write_burst(tmp_path / "a.fits", first, CHAN_DM=299.5)
    late = write_burst(tmp_path / "b.fits", second, CHAN_DM=10.0, STT_SMJD=43201)
    assert "searched with the first file's 299.5" in cpu.search(early, late, "--join").stderr
    assert cpu.observations()[0]["header"]["coherent_dm"] == 299.5
    (cutout,) = (tmp_path / "out/cutouts").iterdir()
    assert coherent_dm(cpu, cutout) == 299.5
