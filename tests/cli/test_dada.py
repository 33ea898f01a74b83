"""DADA headers, in streams and files."""

import pytest
from filterbank import (
    dada_header,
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
