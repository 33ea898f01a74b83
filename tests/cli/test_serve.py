import os
import signal
import time
from pathlib import Path

import pytest
from filterbank import tone, write_fil
from program import errors, wait_for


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
    assert "watch: " in cpu.run("serve", "--config", example, "--check").stdout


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
    ],
)
def test_a_wrong_configuration_is_refused(cpu, tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    (error,) = errors(cpu.run("serve", "--config", "c.yaml", status=2))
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
