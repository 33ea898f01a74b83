"""Many beams as one instrument, on files written with no help from the program."""

import socket

import numpy as np
import pytest
from filterbank import levels, write_fil
from program import errors, measured
from pytest import approx
from streams import connect, reply_on

PULSE_BAND = {"fch1": 1500.0, "foff": -5.0, "tsamp": 0.001}


class Tones:
    """Signals are numbered by their place in the band."""

    header, flags = {}, ("--drift", 1)

    def __init__(self, beams, places=3):
        self.data = np.random.default_rng(1).normal(size=(beams, 16, 1, 600 * places + 400))

    def add(self, place, snrs):
        for beam, snr in snrs.items():
            for row in range(16):
                first = 600 * place + 400 + 2 * row
                self.data[beam, row, 0, first : first + 2] += snr / np.sqrt(32)

    @staticmethod
    def place(line):
        return round(((1500 - line["frequency_mhz"]) / 2e-6 - 400) / 600)


class Bursts:
    """Signals are numbered by their place in time."""

    header, flags = PULSE_BAND, ("--dm", 150, "--max-width", 0.02)
    DELAYS = np.rint(4148808 * 100 * ((1500.0 - 5 * np.arange(64)) ** -2 - 1500.0**-2)).astype(int)

    def __init__(self, beams, places=3):
        self.data = np.random.default_rng(1).normal(size=(beams, 500 * places + 700, 1, 64))

    def add(self, place, snrs):
        for beam, snr in snrs.items():
            for channel, first in enumerate(500 * place + 500 + self.DELAYS):
                self.data[beam, first : first + 4, 0, channel] += snr / 16

    @staticmethod
    def place(line):
        return round(line["time_s"] / 0.5 - 1)


@pytest.fixture(params=[Tones, Bursts])
def kind(request):
    return request.param


def write_beams(folder, sky, header=lambda beam: {}):
    return [
        write_fil(folder / f"{beam}.fil", levels(data, 8), 8, **sky.header, **header(beam))
        for beam, data in enumerate(sky.data)
    ]


def search(program, sky, *flags, header=lambda beam: {}):
    """The lines, in order of place."""
    program.search("--beams", *write_beams(program.folder, sky, header), *sky.flags, *flags)
    return sorted(program.candidates(program.observations()[-1]), key=sky.place)


def verdicts(lines):
    return [(line["verdict"], line["reason"].split(":")[0].split("; ")[-1]) for line in lines]


def in_a_row(beam):
    """An arcminute apart."""
    return {"src_raj": 120000.0, "src_dej": 100000.0 + 100 * beam}


def test_beams_under_the_threshold_are_measured(both, kind):
    sky = kind(6)
    sky.add(0, {2: 30, 3: 6.5})
    sky.add(1, dict.fromkeys(range(6), 6) | {4: 20})
    source, interference = search(both, sky, "--snr", 11)
    assert verdicts([source, interference]) == [("candidate", "in 2 of 6 beams"), ("rfi", "in most beams")]
    assert source["beams"] == [{"beam": 2, "snr": source["snr"]}, {"beam": 3, "snr": approx(6.5, abs=2.5)}]

    (both.folder / "apart.yaml").write_text("search: {beams: {coincidence: false}}")
    lines = search(both, sky, "--snr", 11, "--config", "apart.yaml")
    assert [(line["verdict"], len(line["beams"])) for line in lines] == [("candidate", 1)] * 2


@pytest.mark.parametrize("origin", ["headers", "configuration", "nowhere", "one pointing"])
def test_positions_tell_neighbours_from_scattered_beams(cpu, kind, origin):
    sky = kind(7)
    sky.add(0, {1: 25, 2: 20})
    sky.add(1, {1: 25, 5: 20})
    positions = [[30, -20 + beam / 10] for beam in range(7)] if origin == "configuration" else []
    (cpu.folder / "beams.yaml").write_text(f"search: {{beams: {{positions: {positions}}}}}")
    header = in_a_row if origin == "headers" else lambda _: {} if origin == "nowhere" else in_a_row(0)
    pair = ("candidate", "in 2 of 7 beams")
    apart = ("rfi", "in scattered beams") if origin in ("headers", "configuration") else pair
    assert verdicts(search(cpu, sky, "--config", "beams.yaml", header=header)) == [pair, apart]


def test_the_incoherent_beam_vetoes_what_is_as_bright_there(both, kind):
    sky = kind(3)
    sky.add(0, {1: 40, 2: 7})
    sky.add(1, {1: 20, 2: 25})
    sky.add(2, {2: 25})
    lines = search(both, sky, "--incoherent-beam", 2)
    assert verdicts(lines) == [("candidate", "in 2 of 3 beams"), *[("rfi", "incoherent beam")] * 2]
    assert [line["verdict"] for line in search(both, sky)] == ["candidate"] * 3


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("incoherent: 3", "the incoherent beam is set to 3"), ("positions: [[1, 2]]", "positions lists 1")],
)
def test_settings_that_do_not_fit_the_beams_are_refused(cpu, setting, cause):
    (cpu.folder / "beams.yaml").write_text(f"search: {{beams: {{{setting}}}}}")
    files = write_beams(cpu.folder, Tones(3))
    (error,) = errors(cpu.search("--beams", *files, "--config", "beams.yaml", status=1))
    assert "its beams are 0 to 2" in error and cause in error


@pytest.mark.parametrize("key", ["fch1", "foff", "tsamp", "tstart"])
def test_beams_that_disagree_are_refused_with_the_difference(cpu, key):
    other = {"fch1": 1500.001, "foff": -3e-6, "tsamp": 11.0, "tstart": 60000.6}
    files = write_beams(cpu.folder, Tones(3), lambda beam: {key: other[key]} if beam == 2 else {})
    (error,) = errors(cpu.search("--beams", *files, status=1))
    assert f"2.fil is no beam of this observation: {key} is {other[key]:g}" in error


def test_what_all_beams_share_is_a_line_of_their_mean(both, kind):
    sky = kind(9)
    sky.add(0, dict.fromkeys(range(9), 4.5))
    (line,) = search(both, sky, header=in_a_row)
    assert (line["verdict"], line["beam"], line["ra_deg"], line["source"]) == ("rfi", None, None, None)
    assert line["snr"] == approx(13.5, abs=3)


def test_dead_and_identical_beams_are_reported(both, kind):
    sky = kind(10)
    sky.add(0, {7: 40})
    sky.data += 2 * np.random.default_rng(2).normal(size=sky.data.shape[1:])
    sky.data[2], sky.data[5] = 0, sky.data[4]
    result = both.search("--beams", *write_beams(both.folder, sky), *sky.flags)
    assert "beam(s) 2 have no data" in result.stderr and "beam(s) 5 are copies" in result.stderr
    report = both.observations()[0]["canceller"]
    assert (report["dead_beams"], report["identical_beams"], report["singular_systems"]) == ([2], [5], 0)
    (line,) = both.candidates()
    assert (line["verdict"], line["beam"], line["snr"]) == ("candidate", 7, approx(37, abs=4))


@pytest.mark.parametrize("beams", [8, 10])
def test_a_source_that_the_canceller_leaks_into_few_beams_is_no_interference(cpu, kind, beams):
    sky, random = kind(beams, places=6), np.random.default_rng(3)
    for place in range(6):
        sky.add(place, dict.fromkeys(range(place, place + 3), 25))
    sky.data += random.uniform(1, 2.5, (beams, 1, 1, 1)) * random.normal(size=sky.data.shape[1:])
    assert [line["verdict"] for line in search(cpu, sky)] == ["candidate"] * 6


def test_a_burst_keeps_its_line_beside_an_impulse_in_another_beam(cpu):
    sky = Bursts(3)
    sky.data[0, 500:520] += 40 / np.sqrt(20 * 64)
    for channel, delay in enumerate(Bursts.DELAYS[:12]):
        sky.data[1, 500 + delay : 510 + delay, 0, channel] += 25 / np.sqrt(10 * 12)
    lines = [(line["beam"], line["dm"]) for line in search(cpu, sky) if line["verdict"] == "candidate"]
    assert lines == [(1, approx(100, abs=20))]


def test_1024_beams(both, kind):
    sky = kind(1024, places=2)
    sky.add(0, {700: 25, 701: 15, 732: 12})
    sky.add(1, dict.fromkeys(range(1024), 8) | {3: 20})
    source, interference = search(both, sky)
    assert verdicts([source, interference]) == [("candidate", "in 3 of 1024 beams"), ("rfi", "in most beams")]
    assert [seen["beam"] for seen in source["beams"]] == [700, 701, 732]


def test_streams_get_the_verdicts_of_their_files(both, kind, serve):
    sky = kind(9)
    sky.add(0, {1: 30, 2: 7})
    sky.add(1, dict.fromkeys(range(9), 15))
    sky.add(2, {0: 25, 8: 25})
    files = write_beams(both.folder, sky, lambda beam: in_a_row(beam) | {"nbeams": 9, "ibeam": beam})
    settings = "search: {drift: {max_rate: 1}, pulse: {dm_max: 150, max_width_s: 0.02}}"
    daemon = serve(both, settings, "{tcp: '127.0.0.1:0', wait_s: 60}")
    connections = [connect(daemon, file.read_bytes()) for file in files]
    for connection in connections:
        connection.shutdown(socket.SHUT_WR)
    assert [reply_on(connection) for connection in connections] == [""] * 9
    lines = both.candidates()
    assert [line["verdict"] for line in sorted(lines, key=sky.place)] == ["candidate", "rfi", "rfi"]
    assert measured(lines) == both.found_in_files(*files, "--beams", "--config", "daemon.yaml")
