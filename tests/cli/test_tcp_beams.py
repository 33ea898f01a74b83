"""Connections that are beams of one observation."""

import socket
import time

import numpy as np
import pytest
from filterbank import (
    tone,
    write_fil,
    write_h5,
)
from program import errors, measured, wait_for
from streams import BURSTS, LIMITS, TCP, as_stream, connect, finish, reply_on, stream


@pytest.mark.parametrize("blank", ["the first beam", "the first windows", "the middle"])
def test_signed_samples_are_told_from_those_that_vary(cpu, tmp_path, serve, blank):
    beams = [np.round(3 * tone(spectra=96, seed=beam, sigmas=2)).astype("i1") for beam in range(2)]
    for beam in beams[: 1 if blank == "the first beam" else 2]:
        beam[
            {"the first beam": slice(None), "the first windows": slice(48), "the middle": slice(4, 68)}[blank]
        ] = 0
    files = [
        write_fil(tmp_path / f"{number}.fil", beam, 8, nbeams=2, ibeam=number)
        for number, beam in enumerate(beams)
    ]
    (tmp_path / "told.yaml").write_text(LIMITS + "\nsamples: {signed: true}")
    daemon = serve(cpu, LIMITS, TCP)
    connections = [connect(daemon, file.read_bytes()) for file in files]
    for connection in connections:
        connection.shutdown(socket.SHUT_WR)
    assert [reply_on(connection) for connection in connections] == [""] * 2
    told = cpu.found_in_files(*files, "--beams", "--config", "told.yaml")
    assert measured(cpu.candidates()) == told != []
    assert cpu.found_in_files(files[1], "--config", "daemon.yaml") == cpu.found_in_files(
        files[1], "--config", "told.yaml"
    )


@pytest.mark.parametrize("origin", [0, 1])
def test_connections_are_joined_as_the_beams_they_declare(both, tmp_path, serve, origin):
    files = [
        write_fil(tmp_path / f"{beam}.fil", tone(seed=beam, sigmas=sigmas), nbeams=3, ibeam=origin + beam)
        for beam, sigmas in enumerate([0, 3, 6])
    ]
    daemon = serve(both, "", "{tcp: '127.0.0.1:0', wait_s: 60}")
    connections = [connect(daemon, files[beam].read_bytes()) for beam in [2, 0, 1]]
    assert stream(daemon, as_stream(tone(), nbeams=1, ibeam=1, tstart=60001.0)) == ""
    for connection in connections:
        connection.shutdown(socket.SHUT_WR)
    assert [reply_on(connection) for connection in connections] == [""] * 3
    (line,) = both.candidates(both.observations()[1])
    assert measured([line]) == both.found_in_files(*files, "--beams")
    assert (line["beam"], line["ibeam"], [seen["beam"] for seen in line["beams"]]) == (2, origin + 2, [1, 2])


def test_a_late_or_dead_beam_stalls_nothing(both, serve):
    daemon = serve(both, LIMITS, "{tcp: '127.0.0.1:0', wait_s: 1, idle_s: 1000}")
    content = {
        beam: as_stream(tone(48, seed=beam, sigmas=6 * (beam > 1)), nbeams=4, ibeam=beam)
        for beam in [1, 3, 4]
    }
    dead = connect(daemon, content[1][: -40 * 8012])
    alive = connect(daemon, content[4])
    wait_for(lambda: len(both.candidates()) == 5)
    assert {line["beam"] for line in both.candidates()} == {3} and not both.observations()
    assert daemon.input()["spectra_lost"] == {"late": 40, "ended": 0}
    daemon.wait_to_say("beam 1 is late at spectrum 8")

    assert stream(daemon, content[3]) == ""
    (late,) = both.observations()
    daemon.wait_to_say("beam 3 came without the rest of its 4")
    assert [line["ibeam"] for line in both.candidates(late)] == [3] * 5

    dead.close()
    assert "2 of its 4 beams did not arrive in time" in finish(alive)
    gaps = {(gap["beam"], *gap["spectra"], gap["reason"]) for gap in both.observations()[1]["not_searched"]}
    absent = "this beam did not arrive in time"
    assert gaps == {(0, 8, 47, "this beam was late"), (1, 0, 47, absent), (2, 0, 47, absent)}


def test_by_default_a_beam_that_comes_late_or_pauses_loses_nothing(cpu, tmp_path, serve):
    files = [
        write_fil(tmp_path / f"{beam}.fil", tone(48, seed=beam), nbeams=2, ibeam=beam) for beam in [0, 1]
    ]
    first, second = (file.read_bytes() for file in files)
    daemon = serve(cpu, LIMITS, TCP)
    prompt = connect(daemon, first)
    # Each pause is longer than the 2 s for which a sender may be held up.
    time.sleep(3)
    late = connect(daemon, second[: -40 * 8012])
    time.sleep(3)
    prompt.shutdown(socket.SHUT_WR)
    assert finish(late, second[-40 * 8012 :]) == reply_on(prompt) == ""
    assert [(o["status"], len(o["beams"])) for o in cpu.observations()] == [("complete", 2)]
    assert measured(cpu.candidates()) == cpu.found_in_files(*files, "--beams", "--config", "daemon.yaml")


def test_by_default_a_dead_beam_is_given_up_once_it_holds_up_another(cpu, serve):
    daemon = serve(cpu, LIMITS, "{tcp: '127.0.0.1:0', idle_s: 1000}")
    with connect(daemon, as_stream(tone(8), nbeams=2, ibeam=0)):
        # More than the 4 MiB that a beam may be ahead.
        alive = connect(daemon, as_stream(tone(640), nbeams=2, ibeam=1))
        daemon.wait_to_say("beam 0 is late at spectrum 8")
    assert "were not searched" in finish(alive)
    (ending,) = cpu.observations()
    assert (ending["status"], ending["spectra_searched"]) == ("partial", 640)
    assert (0, 8, "this beam was late") in [
        (g["beam"], g["spectra"][0], g["reason"]) for g in ending["not_searched"]
    ]


def test_send_replays_beams_and_reports_what_the_receiver_says(cpu, tmp_path, serve):
    cpu.run("simulate", "a.fil", "b.fil", *BURSTS)
    daemon = serve(cpu, LIMITS, "{tcp: '127.0.0.1:0', wait_s: 60}")
    cpu.run("send", "a.fil", "b.fil", "--beams", "--to", daemon.url("tcp"), "--speed", 50)
    assert measured(cpu.candidates()) == cpu.found_in_files(
        "a.fil", "b.fil", "--beams", "--config", "daemon.yaml"
    )

    numbered = [
        write_fil(tmp_path / f"{n}.fil", tone(sigmas=6 * (n - 28)), nbeams=36, ibeam=n) for n in [28, 29]
    ]
    cpu.run("send", *numbered, "--beams", "--to", daemon.url("tcp"))
    assert (cpu.candidates()[-1]["beam"], cpu.candidates()[-1]["ibeam"]) == (1, 29)

    write_h5(tmp_path / "coarse.h5", tone(channels=2048), {"nfpc": 1024})
    write_fil(tmp_path / "narrow.fil", tone()[:, :, :8])
    result = cpu.run("send", "none.fil", "narrow.fil", "coarse.h5", "--to", daemon.url("tcp"), status=1)
    missing, refused = errors(result)
    assert "none.fil" in missing and "the receiver says" in refused and "8 channels" in refused
    assert cpu.observations()[-1]["plan"]["coarse_size"] == 1024
    daemon.stop()
    assert "Connection refused" in cpu.run("send", "a.fil", "--to", daemon.url("tcp"), status=1).stderr
    assert "is not tcp://HOST:PORT" in cpu.run("send", "a.fil", "--to", "udp://127.0.0.1:1", status=2).stderr
