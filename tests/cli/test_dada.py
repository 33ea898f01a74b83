"""DADA headers, in streams and files."""

from itertools import pairwise

import numpy as np
import pytest
from bursts import BAND, DADA_BAND, burst, pulses, the_burst
from filterbank import (
    dada_header,
    levels,
    packed,
    tone,
    write_fil,
)
from program import measured
from streams import TCP, is_the_tone, stream


@pytest.mark.parametrize(
    "header",
    [
        dada_header({}),
        dada_header({}, size=16384, line_end="\r\n"),
        b"\xef\xbb\xbf" + dada_header({"HDR_SIZE": 1024}, size=1021),
        dada_header(
            {"HDR_SIZE": None, "BW": None, "FREQ": None, "BANDWIDTH": -2003 * 2e-6, "CFREQ": 1499.997998}
        ),
        dada_header(
            {"UTC_START": "2023-02-25-11:59:29.5", "PICOSECONDS": 500000000000, "OBS_OFFSET": 3 * 8012}
        ),
    ],
    ids=["plain", "long, with CRLF", "short, with a mark", "other names", "offset"],
)
def test_a_dada_header_says_what_sigproc_does(cpu, tmp_path, serve, header):
    (tmp_path / "a.dada").write_bytes(header + tone().astype("<f4").tobytes())
    assert stream(serve(cpu, "", TCP), (tmp_path / "a.dada").read_bytes()) == ""
    (twin,) = cpu.found_in_files(write_fil(tmp_path / "a.fil", tone()))
    (line,) = measured(cpu.candidates())
    assert line["utc"] == twin["utc"] and line["source"] == "TEST"
    for key in ["frequency_mhz", "drift_hz_s", "snr", "time_s"]:
        assert line[key] == pytest.approx(twin[key], rel=1e-9)
    assert cpu.found_in_files("a.dada") == [line]


def test_a_second_dada_header_starts_a_second_observation(cpu, serve):
    starts = ["2023-02-25-12:00:00", "2023-02-25-18:00:00"]
    assert (
        stream(
            serve(cpu, "", TCP),
            b"".join(dada_header({"UTC_START": start}) + tone().astype("<f4").tobytes() for start in starts),
        )
        == ""
    )
    assert [line["utc"] for line in cpu.candidates()] == [
        "2023-02-25T12:00:05.000Z",
        "2023-02-25T18:00:05.000Z",
    ]


def test_one_dada_stream_may_hold_all_beams(cpu, serve):
    beams = [tone(seed=beam, sigmas=6 * (beam == 1)).astype("<f4") for beam in range(3)]
    turns = b"".join(beam[start : start + 4].tobytes() for start in range(0, 16, 4) for beam in beams)
    header = dada_header({"NBEAM": 3, "RA": "05:30:00", "DEC": "-00:30:00"})
    assert stream(serve(cpu, "", "{tcp: '127.0.0.1:0', beam_spectra: 4}"), header + turns) == ""
    (line,) = cpu.candidates()
    assert is_the_tone(line) and (line["beam"], line["ra_deg"], line["dec_deg"]) == (1, 82.5, -0.5)


def write_dada(path, samples, **fields):
    path.write_bytes(dada_header(DADA_BAND | fields) + bytes(samples))
    return path


def feeds(gain=1.0):
    """Two powers as [time][product][channel], with the burst in the second."""
    return np.concatenate([gain * (40 + burst(snr=0, seed=2)), 40 + burst(snr=35)], axis=1).astype("<f4")


@pytest.mark.parametrize(
    ("last", "gain", "fields", "in_doubt"),
    [
        (True, 1, {"ORDER": "TFP"}, False),
        (False, 1, {"ORDER": "TPF", "STATE": "PPQQ"}, False),
        (True, 1, {"STATE": "PPQQ"}, True),
        (False, 1, {}, True),
        (True, 1.1, {}, False),
    ],
)
def test_the_order_of_products(cpu, tmp_path, last, gain, fields, in_doubt):
    data = feeds(gain)
    path = write_dada(
        tmp_path / "a.dada", (data.transpose(0, 2, 1) if last else data).tobytes(), NPOL=2, **fields
    )
    assert pulses(cpu, path) == pulses(cpu, write_fil(tmp_path / "a.fil", data, **BAND)) == the_burst()
    assert ("no ORDER" in cpu.run("info", path).stderr) == in_doubt


def test_state_names_the_products(cpu, tmp_path):
    data = levels(
        np.concatenate([burst(), -burst(seed=2), burst(snr=0, seed=3), burst(snr=0, seed=4)], axis=1), 8
    )
    path = write_dada(tmp_path / "a.dada", data.astype("u1"), NPOL=4, NBIT=8, STATE="Stokes", ORDER="TPF")
    assert pulses(cpu, path) == the_burst()


def test_the_bit_order_is_in_doubt_without_a_bandpass(cpu, tmp_path):
    path = write_dada(tmp_path / "a.dada", packed(levels(burst(), 4), 4, highest_first=True), NBIT=4)
    assert "warning" in (said := cpu.run("info", path).stderr) and "samples.bit_order" in said
    assert pulses(cpu, path, "--bit-order", "highest_first") == the_burst()


def test_files_that_are_cut_inside_spectra(cpu, tmp_path, serve):
    content = burst().astype("<f4").tobytes()
    cuts = [0, 640 * 700 + 123, 640 * 1600 + 4, len(content)]
    paths = [
        write_dada(tmp_path / f"{first}.dada", content[first:end], OBS_OFFSET=first, FILE_SIZE=end - first)
        for first, end in pairwise(cuts)
    ]
    assert pulses(cpu, *paths) == pulses(cpu, write_fil(tmp_path / "a.fil", burst(), **BAND))

    later = write_dada(tmp_path / "later.dada", content[cuts[1] :], OBS_OFFSET=cuts[1])
    (line,) = cpu.found_in_files(later)
    assert (line["utc"], line["dm"]) == ("2023-02-25T12:00:01.502Z", pytest.approx(300, abs=1.5))
    assert stream(serve(cpu, "", TCP), later.read_bytes()) == ""
    assert measured(cpu.candidates())[-1] == line


@pytest.mark.parametrize(
    ("more_bytes", "status"), [(0, "complete"), (4096, "complete"), (640 * 4000, "partial")]
)
def test_a_file_that_is_shorter_than_its_file_size(cpu, tmp_path, more_bytes, status):
    path = write_dada(tmp_path / "a.dada", burst().astype("<f4"), FILE_SIZE=640 * 4000 + more_bytes)
    assert pulses(cpu, path, status=int(status == "partial")) == the_burst()
    (ending,) = cpu.observations()
    assert (ending["status"], ending["spectra_missing"]) == (status, 4000 * (status == "partial"))
