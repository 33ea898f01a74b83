"""Watched folders, as recorders and operators fill them."""

import json
import shutil
import time

import numpy as np
import pytest
from bursts import BAND, burst, write_parts
from filterbank import tone, write_fil
from program import measured, wait_for
from pytest import approx

WATCH = "{watch: incoming, settle_s: 0, wait_s: 0.4}"
LIMITS = "search: {pulse: {dm_max: 500}}"


def bursts_each_second(count, **how):
    """The sweep of each crosses a whole second."""
    data = burst(spectra=1000 * count + 2000, snr=0, **how)
    for i in range(count):
        data += burst(len(data), first=900 + 1000 * i) - burst(len(data), snr=0)
    return data


def start_copy(path, folder):
    """As rsync does. Returns the call that finishes it."""
    hidden = folder / f".{path.name}.Ab3dEf"
    hidden.write_bytes(path.read_bytes()[:5000])

    def finish():
        shutil.copy(path, hidden)
        hidden.rename(folder / path.name)

    return finish


def test_subfolders_are_watched_but_not_the_output(cpu, tmp_path, serve):
    daemon = serve(cpu, "", "{watch: ., settle_s: 0, wait_s: 0}")
    for seed, folder in enumerate(["night1/east", "night2", ".hidden", "out/mine"]):
        (tmp_path / folder).mkdir(parents=True)
        write_fil(tmp_path / folder / "a.fil", tone(seed=seed))
    wait_for(lambda: len(list((tmp_path / "out/cutouts").glob("*.fil"))) == 3)
    write_fil(tmp_path / "z.fil", tone(seed=9))
    wait_for(lambda: any(o["inputs"][0].endswith("z.fil") for o in cpu.observations()))
    daemon.stop()
    searched = {o["inputs"][0].removeprefix(f"{tmp_path}/") for o in cpu.observations() if o["header"]}
    assert searched == {"night1/east/a.fil", "night2/a.fil", "out/mine/a.fil", "z.fil"}


def test_a_folder_that_is_gone_is_unhealthy_until_it_is_back(cpu, serve):
    daemon = serve(cpu, "", WATCH)
    shutil.rmtree(daemon.incoming)
    wait_for(lambda: daemon.get("/healthz")[0] == 503)
    daemon.incoming.mkdir()
    write_fil(daemon.incoming / "a.fil", tone())
    assert cpu.await_observations(1)[0]["candidates"] == 1
    assert daemon.get("/healthz")[0] == 200


def test_a_change_among_many_old_files_is_seen(cpu, tmp_path, serve):
    (tmp_path / "incoming").mkdir()
    for i in range(300):
        (tmp_path / f"incoming/{i}.txt").write_text("notes")
    daemon = serve(cpu, "", WATCH)
    cpu.await_observations(300)
    daemon.stop()
    daemon = serve(cpu, "", WATCH)
    daemon.wait_to_say("300 watched file(s) are already in the log")
    write_fil(daemon.incoming / "250.txt", tone())
    assert cpu.await_observations(301)[300]["candidates"] == 1


def test_beams_that_are_being_copied_are_waited_for(cpu, tmp_path, serve):
    daemon = serve(cpu, LIMITS, WATCH)
    for beam in range(3):
        path = write_fil(tmp_path / f"{beam}.fil", burst(seed=beam), **BAND, nbeams=3, ibeam=beam)
        finish = start_copy(path, daemon.incoming)
        time.sleep(1)
        finish()
    (ending,) = cpu.await_observations(1)
    assert (ending["beams"], ending["status"], len(cpu.candidates())) == ([0, 1, 2], "complete", 1)


def test_files_that_are_there_are_joined_as_search_joins_them(both, tmp_path, serve):
    (tmp_path / "incoming").mkdir()
    parts = write_parts(tmp_path / "incoming", bursts_each_second(3), [1000, 2000, 3000])
    daemon = serve(both, LIMITS, WATCH)
    (ending,) = both.await_observations(1)
    daemon.stop()
    assert (ending["inputs"], ending["candidates"]) == (list(map(str, parts)), 3)
    assert "already in the log" in both.search(*parts, "--dm", 500).stderr


def test_joining_can_be_turned_off(cpu, tmp_path, serve):
    (tmp_path / "incoming").mkdir()
    write_parts(tmp_path / "incoming", burst(), [1000, 2000])
    serve(cpu, "join: false", WATCH)
    assert [len(ending["inputs"]) for ending in cpu.await_observations(3)] == [1, 1, 1]


@pytest.mark.parametrize("beams", [1, 2])
def test_a_recording_is_searched_while_it_grows(both, tmp_path, serve, beams):
    cuts = list(range(1000, 12000, 1000))
    data = [bursts_each_second(10, seed=1 + beam) for beam in range(beams)]
    numbers = [{"nbeams": beams, "ibeam": beam} for beam in range(beams)]
    pieces = list(
        zip(
            *(write_parts(tmp_path, data[b], cuts, f"beam{b}-", **numbers[b]) for b in range(beams)),
            strict=True,
        )
    )
    daemon = serve(both, LIMITS, WATCH)
    copies = [[start_copy(path, daemon.incoming) for path in piece] for piece in pieces]
    for place, piece in enumerate(copies):
        if place == 8:
            wait_for(both.candidates)
            assert not both.observations()
        for finish in piece:
            finish()
    (ending,) = both.await_observations(1)
    assert (ending["status"], ending["spectra_searched"], len(ending["inputs"])) == (
        "complete",
        12000,
        12 * beams,
    )
    whole = [write_fil(tmp_path / f"whole{b}.fil", data[b], **BAND, **numbers[b]) for b in range(beams)]
    assert measured(both.candidates()) == both.found_in_files("--beams", *whole, "--dm", 500)
    assert len(both.candidates()) == 10

    daemon.stop()
    shutil.rmtree(tmp_path / "out/cutouts")
    both.run("plot", "out", both.candidates()[-1]["id"])
    serve(both, LIMITS, WATCH).wait_to_say(f"{12 * beams} watched file(s) are already in the log")


@pytest.mark.parametrize("cut", [7960, 8000])
def test_a_growing_recording_goes_on_after_a_restart(cpu, tmp_path, serve, cut):
    """The stop cuts the eighth burst short, so the two searches may fit it differently."""
    parts = write_parts(tmp_path, bursts_each_second(10), [cut])
    daemon = serve(cpu, LIMITS, WATCH)
    finish = start_copy(parts[1], daemon.incoming)
    parts[0].rename(daemon.incoming / parts[0].name)
    wait_for(cpu.candidates)
    daemon.stop()
    finish()
    serve(cpu, LIMITS, WATCH)
    stopped, ended = cpu.await_observations(2)
    assert (stopped["interrupted"], ended["status"]) == (True, "complete")
    assert stopped["observation"] == ended["observation"]
    listed = map(json.loads, cpu.run("candidates", "out", "--format", "jsonl").stdout.splitlines())
    assert sorted(c["time_s"] for c in listed) == approx(0.902 + np.arange(10), abs=0.002)
    assert sum(c["valid_fraction"] > 0.9 for c in cpu.candidates()) <= 10


@pytest.mark.parametrize(("step", "folders"), [(1, ["a", "a"]), (-1, ["a", "a"]), (1, ["a", "b"])])
def test_a_burst_at_the_seam_of_a_file_that_comes_late_is_found(cpu, tmp_path, serve, step, folders):
    parts = write_parts(tmp_path, burst(snr=12), [1680])
    daemon = serve(cpu, LIMITS, WATCH)
    for count, (part, folder) in enumerate(zip(parts[::step], folders, strict=True), 1):
        (daemon.incoming / folder).mkdir(exist_ok=True)
        part.rename(daemon.incoming / folder / part.name)
        cpu.await_observations(count)
    later = cpu.observations()[1]
    assert len(later["inputs"]) == 2
    assert [(c["dm"], c["valid_fraction"]) for c in cpu.candidates(later)] == [(approx(300, abs=3), 1)]


def test_unnumbered_beams_that_come_late_find_their_own_files(cpu, tmp_path, serve):
    runs = [write_parts(tmp_path, burst(seed=i), [1680], name) for i, name in enumerate(["east", "west"])]
    daemon = serve(cpu, LIMITS, WATCH)
    for place in range(2):
        for run in runs:
            run[place].rename(daemon.incoming / run[place].name)
        cpu.await_observations(2 * place + 2)
    later = sorted(ending["inputs"] for ending in cpu.observations()[2:])
    assert later == [[str(daemon.incoming / part.name) for part in run] for run in runs]
    assert len({ending["observation"] for ending in cpu.observations()}) == 4
