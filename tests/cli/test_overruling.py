"""Users overrule a wrong header, and the record says so."""

import numpy as np
import pytest
from bursts import BAND, DADA_BAND, burst, pulses, the_burst, write_parts
from filterbank import HEADER, dada_header, read_fil, tone, write_fil, write_h5
from program import errors, measured
from pytest import approx
from streams import TCP, stream

FLAGS = ["--fch1-mhz", 1500, "--foff-mhz", -2, "--tsamp-s", 0.001, "--start-mjd", 60000.5]
POSITION = ["--ra-deg", 83.5, "--dec-deg", -22.25]
WRONG = {"fch1": 800.0, "foff": 0.0, "tsamp": 1000.0, "tstart": 2460001.0}


def write_dada(path, data, fields):
    absent = dict.fromkeys(["FREQ", "BW", "TSAMP", "UTC_START"]) if fields["fch1"] is None else {"BW": 0}
    path.write_bytes(dada_header(DADA_BAND | absent) + data.astype("<f4").tobytes())


def write_psrfits(path, data, fields):
    fits = pytest.importorskip("astropy.io.fits")
    rows = data.astype("f4").reshape(8, -1)
    table = fits.BinTableHDU.from_columns(
        [fits.Column("DATA", f"{rows.shape[1]}E", array=rows)], name="SUBINT"
    )
    table.header.update(NCHAN=160, NPOL=1, NBITS=32, NSBLK=500, TBIN=fields["tsamp"] or "*")
    primary = fits.PrimaryHDU()
    primary.header.update(OBS_MODE="SEARCH")
    fits.HDUList([primary, table]).writeto(path)


@pytest.mark.parametrize("fields", [WRONG, dict.fromkeys(WRONG)], ids=["wrong", "missing"])
@pytest.mark.parametrize(
    "write", [lambda path, data, fields: write_fil(path, data, **fields), write_h5, write_dada, write_psrfits]
)
def test_every_format_can_be_overruled(cpu, tmp_path, write, fields):
    write(tmp_path / "a", burst(), fields)
    cpu.search("a", status=1)
    assert pulses(cpu, "a", *FLAGS, *POSITION) == the_burst()
    line, ending = cpu.candidates()[0], cpu.observations()[-1]
    assert (line["utc"], line["ra_deg"], line["dec_deg"]) == ("2023-02-25T12:00:01.502Z", 83.5, -22.25)
    assert set(ending["header"]["overruled"]) == {*WRONG, "ra_deg", "dec_deg"}
    assert ending["settings"]["header"]["start_mjd"] == 60000.5


def test_the_record_has_what_the_header_said(cpu, tmp_path):
    path = write_fil(tmp_path / "a.fil", burst()[:, :, ::-1], **BAND)
    (tmp_path / "c.yaml").write_text(
        "header: {sideband: upper, ra_deg: 10}\nsamples: {bit_order: highest_first}"
    )
    assert pulses(cpu, path, "--config", "c.yaml") == the_burst()
    (ending,) = cpu.observations()
    assert ending["header"]["overruled"] == {"fch1": 1500, "foff": -2, "ra_deg": None}
    assert (ending["header"]["fch1"], ending["header"]["foff"]) == (1182, 2)
    assert ending["settings"]["header"] == {"sideband": "upper", "ra_deg": 10}
    assert ending["settings"]["samples"]["bit_order"] == "highest_first"
    (cutout,) = (tmp_path / "out/cutouts").glob("*.fil")
    assert read_fil(cutout)[0]["foff"] == 2
    cutout.unlink()
    cpu.run("plot", "out", cpu.candidates()[0]["id"])


def test_each_value_is_part_of_the_id(cpu, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone())
    changes = [
        [],
        ["--ra-deg", 1],
        ["--dec-deg", 1],
        ["--sideband", "upper"],
        ["--bit-order", "highest_first"],
    ]
    for flags in [*changes, ["--sideband", "auto"]]:
        cpu.search(path, *flags)
    assert len(cpu.observations()) == len(changes)


def test_a_start_and_a_frequency_are_those_of_the_joined_whole(cpu, tmp_path):
    parts = write_parts(tmp_path, burst(), [1550], fch1=900.0)
    assert pulses(cpu, *parts, "--start-mjd", 59000, "--fch1-mhz", 1500) == the_burst()
    assert cpu.candidates()[0]["mjd"] == approx(59000 + 1.502 / 86400, abs=2e-8)


def test_a_stream_is_overruled_too(cpu, tmp_path, serve):
    path = write_fil(tmp_path / "a.fil", np.flip(burst(), 2), **BAND)
    assert stream(serve(cpu, "header: {sideband: upper}", TCP), path.read_bytes()) == ""
    assert measured(cpu.candidates()) == cpu.found_in_files(path, "--sideband", "upper") != []
    assert cpu.observations()[0]["header"]["tstart"] == HEADER["tstart"]


@pytest.mark.parametrize(
    "flags", [["--dec-deg", 91], ["--start-mjd", "nan"], ["--fch1-mhz", "1,5"], ["--sideband", "up"]]
)
def test_an_impossible_value_is_refused(cpu, flags):
    assert flags[0] in cpu.search("a.fil", *flags, status=2).stderr


def test_a_path_may_start_at_home_but_needs_no_shell(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    path = write_fil(tmp_path / "a.fil", tone())
    (tmp_path / "c.yaml").write_text("output: {directory: ~/results}")
    cpu.run("search", path, "--config", "c.yaml", "--backend", "cpu")
    assert (tmp_path / "home/results/candidates.jsonl").exists()
    for folder in ["$HOME/results", "~someone/results"]:
        assert "needs a shell" in errors(cpu.run("search", path, f"--out={folder}", status=2))[0]
    assert {entry.name for entry in tmp_path.iterdir()} == {"a.fil", "c.yaml", "home"}


def test_a_streams_offset_is_counted_in_the_spectra_that_are_given(cpu, serve):
    header = dada_header(DADA_BAND | {"TSAMP": 500, "OBS_OFFSET": 640 * 2000})
    assert stream(serve(cpu, "header: {tsamp_s: 0.001}", TCP), header + burst().astype("<f4").tobytes()) == ""
    assert [line["utc"] for line in cpu.candidates()] == ["2023-02-25T12:00:03.502Z"]
