"""Streams over TCP and standard input."""

import os
import resource
import socket
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from bursts import BAND, burst, write_parts
from filterbank import (
    HEADER,
    dada_header,
    levels,
    packed,
    sigproc_header,
    tone,
    write_fil,
)
from program import BINARY, measured, wait_for
from streams import BURSTS, LIMITS, SHAPE, TCP, as_stream, connect, finish, reply_on, stream


@pytest.mark.parametrize(
    "shape",
    [
        BURSTS,
        [*BURSTS[:6], "--spectra", 1500, "--pulse", "0.4,100,20"],
        ["--spectra", 5, "--tones", 3, "--drift", 1],
        ["--spectra", 41, "--channels", 20000, "--tone", "8421.37,-0.02,90", "--rfi-tones", 2],
    ],
    ids=["pulses", "shorter than the lookahead", "one short window", "several windows and tiles"],
)
def test_a_stream_gives_the_candidates_of_its_file(both, tmp_path, serve, shape):
    both.run("simulate", "a.fil", *shape)
    daemon = serve(both, LIMITS + "\nbuffer: {tile_channels: 4096}", TCP)
    expected = both.found_in_files("a.fil", "--config", "daemon.yaml")
    assert stream(daemon, (tmp_path / "a.fil").read_bytes()) == ""
    (record,) = both.observations()
    assert measured(both.candidates()) == expected != []
    assert (record["status"], record["inputs"]) == ("complete", [daemon.url("tcp")])
    assert record["spectra_searched"] == record["header"]["nspectra"] == shape[shape.index("--spectra") + 1]


def test_the_recordings_give_the_same_candidates_when_sent(both, serve, samples):
    daemon = serve(both, "site: vla\nsearch: {pulse: {dm_max: 1000}, drift: {max_rate: 4}}", TCP)
    for name in [
        "frb_dm475_beam28.fil",
        "frb_dm475_beam28.fits",
        "three_tones.h5",
        "parkes_2bit.fil",
        "voyager_carrier.fil",
    ]:
        both.run("send", samples / name, "--to", daemon.url("tcp"))
        sent = measured(both.candidates(both.observations()[-1]))
        expected = both.found_in_files(samples / name, "--config", "daemon.yaml")
        # A stream's header rounds the position, from which the barycentric values follow.
        digits = {"ra_deg": 6, "dec_deg": 6, "mjd_barycentric": 9, "frequency_barycentric_mhz": 8}
        for candidate in sent + expected:
            candidate.update({key: candidate[key] and round(candidate[key], n) for key, n in digits.items()})
        assert sent == expected, name
    assert len(both.candidates()) >= 6


@pytest.mark.parametrize(("bits", "products"), [(1, 1), (4, 2), (8, 4), (16, 1)])
def test_packed_samples_are_read_as_in_a_file(cpu, tmp_path, serve, bits, products):
    data = levels(tone(spectra=64).repeat(products, axis=1), bits)
    content = write_fil(tmp_path / "a.fil", data, bits, nsamples=5).read_bytes()
    daemon = serve(cpu, "search: {drift: {max_rate: 1, snr: 7}}", TCP)
    assert stream(daemon, content) == ""
    cpu.run("send", "a.fil", "--to", daemon.url("tcp"))
    expected = cpu.found_in_files("a.fil", "--config", "daemon.yaml")
    assert expected and all(measured(cpu.candidates(record)) == expected for record in cpu.observations())


@pytest.mark.parametrize(
    ("sender", "receiver", "bandpass"),
    [
        ("highest_first", "highest_first", 0),
        ("highest_first", "auto", 0),
        ("auto", "highest_first", 0),
        ("auto", "highest_first", 0.4),
    ],
)
def test_send_keeps_the_channels_of_a_file_with_the_highest_bits_first(
    cpu, tmp_path, serve, sender, receiver, bandpass
):
    data = levels(burst() + bandpass * np.sin(np.arange(160) / 5), 2)
    write_fil(tmp_path / "a.fil", data, 2, body=packed(data, 2, highest_first=True), **BAND)
    write_fil(tmp_path / "twin.fil", data, 2, **BAND)
    (tmp_path / "limits.yaml").write_text(LIMITS)
    daemon = serve(cpu, f"{LIMITS}\nsamples: {{bit_order: {receiver}}}", TCP)
    cpu.run("send", "a.fil", "--bit-order", sender, "--to", daemon.url("tcp"))
    assert measured(cpu.candidates()) == cpu.found_in_files("twin.fil", "--config", "limits.yaml") != []


def test_send_joins_files_that_continue_each_other_unless_told_not_to(cpu, tmp_path, serve):
    parts = write_parts(tmp_path, burst(3000, first=900), [1000])
    daemon = serve(cpu, LIMITS, TCP)
    cpu.run("send", *parts, "--to", daemon.url("tcp"))
    assert [(o["spectra_searched"], o["candidates"]) for o in cpu.observations()] == [(3000, 1)]
    cpu.run("send", *parts, "--no-join", "--to", daemon.url("tcp"))
    assert [o["spectra_searched"] for o in cpu.observations()[1:]] == [1000, 2000]


def test_streams_that_start_blank_are_not_taken_for_each_other(cpu, serve):
    daemon = serve(cpu, LIMITS, TCP)
    for seed in range(2):
        data = tone(spectra=48, seed=seed)
        data[:24] = 0
        assert stream(daemon, as_stream(data)) == ""
    first, second = (measured(cpu.candidates(record)) for record in cpu.observations())
    assert len(first) == len(second) >= 2 and first != second


def test_a_flood_of_garbage_is_counted_and_only_its_start_is_logged(cpu, serve):
    daemon = serve(cpu, "", TCP)
    assert all("neither" in stream(daemon, bytes(20)) for _ in range(50))
    assert (daemon.input()["connections_refused"]["header"], len(cpu.observations())) == (50, 20)


def test_a_repeated_stream_adds_nothing_and_other_data_are_searched(cpu, serve):
    daemon = serve(cpu, "", TCP)
    for seed in [1, 1, 2]:
        assert stream(daemon, as_stream(tone(seed=seed))) == ""
    assert (
        len({o["observation"] for o in cpu.observations()})
        == len(cpu.observations())
        == len(cpu.candidates())
        == 2
    )


def test_a_stream_sent_again_after_a_break_is_finished(cpu, serve):
    daemon = serve(cpu, LIMITS, TCP)
    content = as_stream(tone(spectra=48))
    assert "ends inside this spectrum" in stream(daemon, content[: -16 * 8012 + 5])
    assert stream(daemon, content) == ""
    assert [(o["status"], o["spectra_searched"]) for o in cpu.observations()] == [
        ("partial", 32),
        ("complete", 48),
    ]
    assert [candidate["time_s"] for candidate in cpu.candidates()] == [5, 85, 165, 245, 325]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(range(256)), "neither a SIGPROC nor a DADA header"),
        (b"GET / HTTP/1.1\r\n\r\n", "ends inside its header"),
        (b"words " * 700, "its DADA header has no NCHAN"),
        (as_stream(tone())[:50], "ends inside its header"),
        (sigproc_header(HEADER | SHAPE), "not one whole spectrum"),
        (sigproc_header(HEADER | SHAPE | {"nchans": -1}), "nchans is -1"),
        (sigproc_header(HEADER | SHAPE | {"nchans": 2**31 - 1}), "raise buffer.stream_mib"),
        (
            sigproc_header(HEADER | SHAPE | {"foff": -1.0, "nchans": 8, "tsamp": 0.001}),
            "the pulse search takes from 16 to 65536",
        ),
        (
            sigproc_header(HEADER, sigproc_header({"nbits": 8})[16:-14] * 90000)[: 2**20],
            "past the limit of 1 MiB",
        ),
        (
            dada_header({"HDR_SIZE": 2**21}),
            "HDR_SIZE is '2097152', and must be a whole number from 16 to 1048576",
        ),
        (dada_header({"NBEAM": 5000}), "NBEAM is '5000'"),
        (dada_header({"NBEAM": 2}), "set this input's beam_spectra"),
        (dada_header({"NDIM": 2}), "only detected power"),
        (dada_header({"ORDER": "FT"}), "ORDER is 'FT'"),
        (dada_header({"TSAMP": "6,4"}), "TSAMP is '6,4', and must be a number"),
        (dada_header({"UTC_START": "yesterday"}), "UTC_START is 'yesterday'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause_and_the_next_is_searched(cpu, serve, content, message):
    daemon = serve(cpu, "", TCP)
    assert message in stream(daemon, content)
    assert stream(daemon, as_stream(tone())) == ""
    bad, good = cpu.observations()
    assert (bad["status"], good["status"]) == ("failed", "complete") and message in bad["error"]
    daemon.stop()


def test_a_stall_or_a_reset_ends_only_its_own_observation(cpu, serve):
    daemon = serve(cpu, "", "{tcp: '127.0.0.1:0', idle_s: 1.5}")
    stalled = connect(daemon, as_stream(tone(), source_name="stalled")[:-100])
    like_nc = connect(daemon, as_stream(tone(), source_name="nc"))
    slow_header = connect(daemon, as_stream(tone())[:30])
    promised = connect(daemon, as_stream(tone(), source_name="promised", nsamples=16))
    mute = connect(daemon)
    content = as_stream(tone(), source_name="reset")
    before = daemon.input()["bytes"]
    with connect(daemon, content) as reset:
        wait_for(lambda: daemon.input()["bytes"] >= 4 * len(content) - 100 > before - len(content))
        reset.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert "took more than 1.5 s" in reply_on(slow_header)
    assert "silent for 1.5 s, after 15 spectra" in reply_on(stalled)
    assert "silent for 1.5 s, after 16 spectra" in reply_on(like_nc)
    assert reply_on(promised) == reply_on(mute) == ""
    records = {(o["header"] or {}).get("source"): o for o in cpu.await_observations(5)}
    assert {name: o["status"] for name, o in records.items()} == {
        "stalled": "partial",
        "nc": "partial",
        "promised": "complete",
        "reset": "partial",
        None: "failed",
    }
    assert "silent for 1.5 s, after 15 spectra" in records["stalled"]["error"]
    assert len(cpu.candidates()) == 4
    daemon.stop()


@pytest.mark.parametrize("then", [b"", as_stream(tone(seed=2))], ids=["closed", "another header"])
def test_a_stream_shorter_than_its_header_promised_is_partial(cpu, serve, then):
    daemon = serve(cpu, "", TCP)
    assert "after 16 of the 40 spectra" in stream(daemon, as_stream(tone(), nsamples=40) + then)
    record = cpu.await_observations(2 if then else 1)[0]
    assert (record["status"], record["candidates"]) == ("partial", 1)
    assert [gap["spectra"] for gap in record["not_searched"]] == [[16, 39]]


def test_a_send_that_is_killed_leaves_a_partial_observation(cpu, tmp_path, serve):
    cpu.run("simulate", "a.fil", *BURSTS)
    daemon = serve(cpu, LIMITS, TCP)
    command = [BINARY, "send", "a.fil", "--to", daemon.url("tcp"), "--speed", "0.1"]
    with subprocess.Popen(command, cwd=tmp_path) as sender:
        wait_for(lambda: daemon.input()["bytes"] > 100 * 256)
        sender.kill()
    (record,) = cpu.await_observations(1)
    assert record["status"] == "partial" and "of the 12345 spectra" in record["error"]


def test_a_recorder_may_connect_long_before_it_observes_unless_its_place_is_needed(cpu, serve):
    daemon = serve(cpu, "", "{tcp: '127.0.0.1:0', max_connections: 3}")
    forgotten, early, stalled = connect(daemon), connect(daemon), connect(daemon, b"\x0c")
    assert "its header took more than 20 s" in reply_on(stalled)
    with connect(daemon, b"\x0c"):
        assert stream(daemon, as_stream(tone(seed=1))) == ""
    assert "past the limit of 3 connections" in reply_on(forgotten)
    assert finish(early, as_stream(tone(seed=2))) == ""
    assert len(cpu.candidates()) == 2


def test_a_stream_whose_search_cannot_even_start_gets_a_record(cpu, serve):
    daemon = serve(cpu, "", TCP)
    pid = daemon.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_AS)
    mapped = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * os.sysconf("SC_PAGESIZE")
    # There is room to read a header, but not for a thread's stack.
    resource.prlimit(pid, resource.RLIMIT_AS, (mapped + 2**21, limits[1]))
    with connect(daemon, sigproc_header(HEADER | SHAPE)):
        (record,) = cpu.await_observations(1)
    assert (
        record["status"] == "failed"
        and "cannot start a search of the observation of 'TEST'" in record["error"]
    )
    resource.prlimit(pid, resource.RLIMIT_AS, limits)
    assert stream(daemon, as_stream(tone())) == ""


def test_sigterm_searches_what_has_been_read(both, serve):
    daemon = serve(both, "", TCP)
    content = as_stream(tone())
    connection = connect(daemon, content)
    wait_for(lambda: daemon.input()["bytes"] == len(content))
    daemon.stop()
    assert "beamsift is stopping" in reply_on(connection)
    (record,) = both.observations()
    assert (record["status"], record["interrupted"], record["spectra_searched"], record["candidates"]) == (
        "partial",
        True,
        16,
        1,
    )


def test_senders_and_connections_are_limited(cpu, serve):
    daemon = serve(cpu, "", "{tcp: '127.0.0.1:0', allow: [127.0.0.0/31, '::1'], max_connections: 2}")
    stranger = socket.create_connection(daemon.address("tcp"), timeout=60, source_address=("127.0.0.2", 0))
    assert "allow list" in reply_on(stranger)
    first, second = connect(daemon), connect(daemon)
    assert "past the limit of 2 connections" in reply_on(connect(daemon))
    assert finish(first) == finish(second, as_stream(tone())) == ""
    assert daemon.input()["connections_refused"] == {"forbidden": 1, "limit": 1, "header": 0}
    assert len(cpu.observations()) == 1


def test_a_source_name_stays_text(cpu, tmp_path, serve):
    name = '../x"; $(touch y)\n\\{}'
    daemon = serve(cpu, "", TCP)
    connection = connect(daemon, as_stream(tone(), source_name=name))
    wait_for(lambda: daemon.input()["searching"] == [f"{name} on {daemon.url('tcp')}"])
    assert finish(connection) == ""
    assert cpu.candidates()[0]["source"] == name
    daemon.stop()
    made = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    cutout = cpu.candidates()[0]["id"] + ".fil"
    logs = {"candidates.jsonl", "observations.jsonl", ".index.sqlite", ".lock"}
    assert made == {"daemon.log", "daemon.yaml", *logs, cutout}


def test_searches_take_turns_when_memory_is_short(cpu, serve):
    daemon = serve(cpu, "buffer: {stream_mib: 6}", TCP)
    first = connect(daemon, as_stream(tone(seed=1)))
    wait_for(lambda: daemon.input()["bytes"] > 16 * 8012)
    second = connect(daemon, as_stream(tone(seed=2)))
    daemon.wait_to_say("waiting for memory")
    second.shutdown(socket.SHUT_WR)
    assert finish(first) == reply_on(second) == ""
    assert len(cpu.candidates()) == 2


@pytest.mark.parametrize("command", [["search", "-"], ["serve"]])
@pytest.mark.parametrize("piped", [True, False])
def test_standard_input_takes_one_observation_after_another(cpu, tmp_path, command, piped):
    content = b"".join(as_stream(tone(seed=seed)) for seed in range(3))
    (tmp_path / "c.yaml").write_text("{backend: cpu, output: {directory: out}, inputs: [stdin]}")

    def exit_status(content):
        (tmp_path / "all").write_bytes(content)
        with (tmp_path / "all").open("rb") as file:
            how = {"input": content} if piped else {"stdin": file}
            return subprocess.run(
                [BINARY, *command, "--config", "c.yaml"], cwd=tmp_path, timeout=120, check=False, **how
            ).returncode

    assert exit_status(content) == 0
    assert [(o["inputs"], o["spectra_searched"], o["candidates"]) for o in cpu.observations()] == [
        (["stdin"], 16, 1)
    ] * 3
    assert exit_status(content[:-9]) == exit_status(bytes(100)) == 1
    unsearchable = as_stream(np.zeros(3_000_000), nchans=8)
    assert exit_status(unsearchable + as_stream(tone(seed=9))) == 1
    assert [o["status"] for o in cpu.observations()[-2:]] == ["failed", "complete"]


@pytest.mark.parametrize("bits", [8, 32])
def test_delays_that_were_removed_are_put_back_as_in_a_file(cpu, tmp_path, serve, bits):
    """It is longer than the feed's ring, and the last burst's delays run past its end."""
    data = np.concatenate([burst(dm=0)] * 12 + [burst(dm=0)[:1600]])
    samples = levels(data, 8).astype("u1") if bits == 8 else data.astype("<f4")
    content = sigproc_header(HEADER | BAND | {"nchans": 160, "nifs": 1, "nbits": bits, "refdm": 300.0})
    (tmp_path / "a.fil").write_bytes(content := content + samples.tobytes())
    daemon = serve(cpu, "search: {pulse: {dm_max: 400, max_width_s: 0.01}}", TCP)
    stream(daemon, content)
    daemon.stop()
    cpu.search("a.fil", "--dm", 400, "--max-width", 0.01)
    streamed, filed = (
        [(c["time_s"], c["dm"], c["snr"]) for c in cpu.candidates(o)] for o in cpu.observations()
    )
    assert streamed == filed
    assert [dm for _, dm, _ in streamed] == pytest.approx([300] * 13, abs=3)
    assert [o["status"] for o in cpu.observations()] == ["complete"] * 2
