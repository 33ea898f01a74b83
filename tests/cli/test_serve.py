import os
import re
import signal
import time
from pathlib import Path

import pytest
from filterbank import tone, write_fil
from program import errors, measured, wait_for


def test_the_daemon_carries_on_and_repeats_nothing(both, tmp_path, serve):
    daemon = serve(both)
    assert (
        (tmp_path / "out/candidates.jsonl").read_text()
        == (tmp_path / "out/observations.jsonl").read_text()
        == ""
    )
    for name in ["a_empty.fil", ".hidden.fil", "b.fil.part"]:
        (daemon.incoming / name).touch()
    (daemon.incoming / "b_notes.txt").write_text("clouds")
    write_fil(daemon.incoming / "c.fil", tone())
    wait_for(lambda: len(both.observations()) == 3)
    assert "another beamsift" in errors(both.search("incoming/c.fil", status=2))[0]
    daemon.stop()
    assert sorted(o["status"] for o in both.observations()) == ["complete", "failed", "failed"]
    assert daemon.stderr.read_text().count("error: ") == 2

    write_fil(daemon.incoming / "d.fil", tone(seed=2))
    daemon = serve(both)
    wait_for(lambda: len(both.observations()) == 4)
    daemon.stop()
    assert (len(both.observations()), len(both.candidates())) == (4, 2)


def test_a_file_that_is_still_growing_waits(cpu, tmp_path, serve):
    content = write_fil(tmp_path / "a.fil", tone()).read_bytes()
    daemon = serve(cpu)
    with (daemon.incoming / "a.fil").open("wb", buffering=0) as file:
        for start in range(0, len(content), 2000):
            file.write(content[start : start + 2000])
            time.sleep(0.02)
    wait_for(cpu.observations)
    daemon.stop()
    assert [(o["status"], o["spectra_searched"]) for o in cpu.observations()] == [("complete", 16)]


def test_a_file_waits_for_a_writer_that_pauses(cpu, tmp_path, serve):
    content = write_fil(tmp_path / "a.fil", tone()).read_bytes()
    daemon = serve(cpu, "", "{watch: incoming, settle_s: 0}")
    with (daemon.incoming / "a.fil").open("wb", buffering=0) as file:
        file.write(content[:50000])
        write_fil(tmp_path / "b.fil", tone(seed=2)).rename(daemon.incoming / "b.fil")
        assert cpu.await_observations(1)[0]["inputs"] == [str(daemon.incoming / "b.fil")]
        file.write(content[50000:])
    assert [(o["status"], o["spectra_searched"]) for o in cpu.await_observations(2)] == [("complete", 16)] * 2


def test_files_are_joined_as_the_beams_they_declare_and_stay_so(cpu, tmp_path, serve):
    def write_beam(name, number, **fields):
        data = tone(seed=number, sigmas=2 * number)
        return write_fil(tmp_path / name, data, nbeams=3, ibeam=number, **fields).rename(
            tmp_path / "incoming" / name
        )

    (tmp_path / "incoming").mkdir()
    whole = [write_beam(name, number) for name, number in [("c.fil", 1), ("a.fil", 2), ("b.fil", 3)]]
    partial = [write_beam(f"later{number}.fil", number, tstart=60001.0) for number in [1, 3]]
    watch = "{watch: incoming, settle_s: 0, wait_s: 0.5}"
    daemon = serve(cpu, "", watch)
    first, second = cpu.await_observations(2)
    assert (first["inputs"], first["status"]) == (list(map(str, whole)), "complete")
    assert measured(cpu.candidates(first)) == cpu.found_in_files(*whole, "--beams")
    assert (second["inputs"], second["status"]) == (list(map(str, partial)), "partial")
    assert [gap["beam"] for gap in second["not_searched"]] == [1] and cpu.candidates(second)[0]["beam"] == 2

    write_beam("later2.fil", 2, tstart=60001.0)
    assert cpu.candidates(cpu.await_observations(3)[2])[0]["ibeam"] == 2
    daemon.stop()
    daemon = serve(cpu, "", watch)
    daemon.wait_to_say("6 watched file(s) are already in the log")
    whole[1].chmod(0o600)
    daemon.wait_to_say(f"a.fil: already in the log, as observation {first['observation']}")
    daemon.stop()
    whole[0].unlink()
    daemon = serve(cpu, "", watch)
    daemon.wait_to_say("5 watched file(s) are already in the log")
    write_fil(daemon.incoming / "z.fil", tone())
    assert cpu.await_observations(4)[3]["inputs"] == [str(daemon.incoming / "z.fil")]
    daemon.stop()
    assert len(cpu.observations()) == len(cpu.candidates()) == 4


def test_sigterm_drains_and_a_restart_finishes_the_work(both, tmp_path, serve):
    both.run("simulate", "long.fil", "--spectra", 4000, "--channels", 2048, "--tone", "8421.386,-0.01,2000")
    settings = "search: {drift: {max_rate: 1, window_s: 70}}"
    daemon = serve(both, settings)
    os.rename(tmp_path / "long.fil", daemon.incoming / "long.fil")
    wait_for(lambda: (tmp_path / "out/candidates.jsonl").stat().st_size > 0)
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(timeout=120) == 0
    (stopped,) = both.observations()
    assert (stopped["status"], stopped["interrupted"]) == ("partial", True)
    assert stopped["not_searched"][0]["spectra"] == [stopped["spectra_searched"], 3999]
    assert len(both.candidates()) == stopped["spectra_searched"] // 2 - 1

    daemon = serve(both, settings)
    wait_for(lambda: len(both.observations()) == 2)
    daemon.stop()
    assert both.observations()[1]["status"] == "complete"
    assert len({c["id"] for c in both.candidates()}) == len(both.candidates()) == 1999


def test_check_prints_the_plan_and_writes_nothing(cpu, tmp_path):
    (tmp_path / "in").mkdir()
    write_fil(tmp_path / "in/a.fil", tone())
    (tmp_path / "c.yaml").write_text(
        "output: {directory: out}\ninputs:\n  - watch: in\nsearch: {drift: {max_rate: 3}}"
    )
    shown = cpu.run("serve", "--config", "c.yaml", "--check").stdout
    assert "a.fil: drift search to ±3 Hz/s" in shown
    assert "MiB of host memory" in shown
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "example", sorted((Path(__file__).parents[2] / "config/examples").glob("*.yaml")), ids=lambda p: p.name
)
def test_the_examples_are_valid(cpu, example):
    shown = cpu.run("serve", "--config", example, "--check").stdout
    inputs = re.findall(r"^(watch|tcp|spead|http): (.*)", shown, re.MULTILINE)
    assert inputs and all(kind == "watch" or place.startswith("127.0.0.1:") for kind, place in inputs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "search:\n  drift:\n    max_rte: 4",
            "c.yaml:3: search.drift.max_rte: unknown key; the nearest valid one is 'max_rate'",
        ),
        ("\nbackend: tpu", "c.yaml:2: backend: 'tpu' is not one of auto, gpu, cpu"),
        ("search: {drift: {snr: 1,5}}", "c.yaml:1: search.drift.snr: '1' is not a number from 3"),
        ("search: {drift: {max_rate: .nan}}", "'.nan' is not a number"),
        ("threads: 2.5", "'2.5' is not a whole number"),
        ("threads: 2\nthreads: 3", "c.yaml:2: threads: given twice"),
        ("threads:", "threads: expected one value"),
        ("search: {masks: [{mhz: [1]}]}", "search.masks.mhz: expected two numbers"),
        ("inputs: /srv", "inputs: expected a list"),
        ("output: /srv", "output: expected keys with values, such as 'directory: ...'"),
        ("a: [", "not valid YAML"),
        ("threads: 1\n---\nthreads: 2", "several YAML documents"),
        ("", "has no inputs"),
        ("# a note\rinputs: [stdin]\r", "its lines end in a bare CR"),
        ("inputs: [{tpc: '127.0.0.1:0'}]", "'tpc': unknown key; the nearest valid one is 'tcp'"),
        ("inputs: [{settle_s: 1}]", "expected one of the keys watch, tcp, spead, stdin"),
        ("inputs: [{watch: a, tcp: '127.0.0.1:0'}]", "watch and tcp each need an entry of their own"),
        ("inputs: [stdin, {stdin: true}]", "stdin is given twice"),
        ("inputs: [{tcp: 7100}]", "inputs.tcp: '7100' is not HOST:PORT"),
        ("inputs: [{tcp: '127.0.0.1:0', allow: []}]", "inputs.allow: expected one value"),
        ("inputs: [{tcp: '127.0.0.1:0', allow: [10.0.0.0/33]}]", "'10.0.0.0/33' is not an address"),
        ("inputs: [{spead: '127.0.0.1:0', channels: 1000}]", "channels is not a multiple of heap_channels"),
        ("inputs: [{spead: '127.0.0.1:0', items: {beam: 0x1600}}]", "the four ids must differ"),
        (
            "inputs: [{spead: '127.0.0.1:0', items: {beam: 0x8000}}]",
            "'0x8000' is not a number from 7 to 32767",
        ),
        ("inputs: [{spead: '127.0.0.1:0', foff: 0}]", "foff is 0"),
        (
            "inputs: [{spead: '127.0.0.1:0'}]\nbuffer: {stream_mib: 10}",
            "spead://127.0.0.1:0: holding its samples needs",
        ),
    ],
)
def test_a_wrong_configuration_is_refused(cpu, tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    for only_check in [[], ["--check"]]:
        (error,) = errors(cpu.run("serve", "--config", "c.yaml", *only_check, status=2))
        assert message in error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_configuration_as_people_save_it(cpu, tmp_path, encoding):
    def check(text, **how):
        (tmp_path / "c.yaml").write_text(text + "inputs:\n  - watch: données brutes\n", **how)
        return cpu.run("serve", "--config", "c.yaml", "--check").stdout

    clean = check("backend: cpu\nthreads: 10\nsearch: {drift: {snr: 12, window_s: 1000}}\n")
    assert "watch: données brutes\n" in clean
    saved = "---\nbackend: 'cpu'  \nthreads: 1e1\nsearch:\n  drift:\n    snr: \"12\" #s\n    window_s: 1e3\n"
    assert check(saved, encoding=encoding, newline="\r\n") == clean
