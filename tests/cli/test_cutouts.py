"""The samples around each candidate, from files and from streams."""

import os

import numpy as np
import pytest
from filterbank import levels, read_fil, sigproc_header, tone, write_fil
from heaps import Heaps, Wire
from program import wait_for
from spead_scenes import BAND, flat, simulate, spead_input
from streams import BURSTS, LIMITS, TCP, as_stream, connect, finish, stream


def cutouts(program):
    return {path.stem: path for path in (program.folder / "out/cutouts").glob("*.fil")}


def check_cut_from(path, whole):
    """Returns the spectra and channels that it covers, and how many spectra make a row."""
    (header, samples), (source, original) = read_fil(path), read_fil(whole)
    first = round((header["tstart"] - source["tstart"]) * 86400 / source["tsamp"])
    channel = round((header["fch1"] - source["fch1"]) / source["foff"])
    binned = round(header["tsamp"] / source["tsamp"])
    rows, width = samples.shape
    part = original[first : first + rows * binned, channel : channel + width]
    assert np.array_equal(samples, part.reshape(rows, binned, width).sum(axis=1))
    return range(first, first + rows * binned), range(channel, channel + width), binned


def check_pulse_cut(line, path, whole):
    spectra, channels, binned = check_cut_from(path, whole)
    header, samples = read_fil(whole)
    low_mhz = header["fch1"] + (header["nchans"] - 1) * header["foff"]
    sweep_s = 4148.808 * line["dm"] * (low_mhz**-2 - header["fch1"] ** -2)
    margin_s = 64 * line["width_s"]
    assert spectra.start <= max(0, (line["time_s"] - margin_s) / header["tsamp"])
    assert spectra.stop + binned >= min(len(samples), (line["time_s"] + sweep_s + margin_s) / header["tsamp"])
    assert len(channels) == header["nchans"]
    assert binned <= max(1, line["width_s"] / header["tsamp"] / 2)
    return binned


def test_a_pulse_has_its_whole_sweep_from_its_own_beam(both, tmp_path):
    both.run("simulate", "a.fil", "b.fil", "--pulses", 2, "--dm", 300, "--pulse", "5,700,20,0.02")
    both.search("--beams", "a.fil", "b.fil", "--dm", 800)
    lines = both.candidates()
    assert set(cutouts(both)) == {line["id"] for line in lines} and len(lines) == 5
    bins = [check_pulse_cut(c, cutouts(both)[c["id"]], tmp_path / f"{'ab'[c['beam']]}.fil") for c in lines]
    assert max(bins) > 1


@pytest.mark.parametrize("step", [-2e-6, 2e-6])
def test_a_tone_has_its_window_and_interference_has_nothing(cpu, tmp_path, step):
    data = tone(spectra=40)
    data[:, 0, 1500] += 9
    cpu.search(write_fil(tmp_path / "a.fil", data, foff=step), "--window", 160)
    lines = [line for line in cpu.candidates() if line["verdict"] == "candidate"]
    assert len(lines) == 4 < len(cpu.candidates())
    assert set(cutouts(cpu)) == {line["id"] for line in lines}
    for line in lines:
        spectra, channels, _ = check_cut_from(cutouts(cpu)[line["id"]], tmp_path / "a.fil")
        assert spectra == range(int(line["time_s"] / 10), int(line["time_s"] / 10) + 16)
        assert 700 + 2 * spectra.start - 100 in channels and 700 + 2 * spectra.stop + 100 in channels


def test_signed_samples_become_unsigned_and_missing_ones_the_mean(cpu, tmp_path):
    data = levels(tone(), 8)
    cpu.search(write_fil(tmp_path / "signed.fil", data ^ 128, 8, signed=-1))
    (path,) = cutouts(cpu).values()
    check_cut_from(path, write_fil(tmp_path / "unsigned.fil", data, 8))
    path.unlink()

    data = tone() + 50
    data[3:5, 0, 650:690] = np.nan
    cpu.search(write_fil(tmp_path / "holes.fil", data))
    (path,) = cutouts(cpu).values()
    assert np.all(np.abs(read_fil(path)[1] - 50) < 12)


def test_the_strongest_keep_their_places_in_the_budget_from_run_to_run(cpu, tmp_path):
    band = ["--channels", 208, "--channel-hz", 3343750, "--tsamp", 0.001, "--spectra", 9000]
    for seed, (name, snrs) in enumerate({"a.fil": [20, 60, 30], "b.fil": [50, 15, 70]}.items()):
        pulses = (f"--pulse={1 + 2.5 * i},80,{s},0.004" for i, s in enumerate(snrs))
        cpu.run("simulate", name, *band, "--seed", seed, *pulses)
    cpu.search("a.fil", "--dm", 200, "--cutouts-mib", 1)
    assert len(cutouts(cpu)) == 3
    (tmp_path / "out/cutouts/notes.txt").write_text("mine")
    assert "over_budget" in cpu.search("b.fil", "--dm", 200, "--cutouts-mib", 1).stderr
    strongest = sorted(cpu.candidates(), key=lambda line: -line["snr"])
    assert set(cutouts(cpu)) == {line["id"] for line in strongest[:3]}
    assert sum(path.stat().st_size for path in (tmp_path / "out/cutouts").iterdir()) <= 1 << 20
    assert (tmp_path / "out/cutouts/notes.txt").exists()


@pytest.mark.parametrize("past", ["data", "files", "no index", "no log"])
def test_a_stronger_past_neither_denies_tonight_nor_is_wiped_out(cpu, tmp_path, past):
    band = ["--channels", 64, "--channel-hz", 3343750, "--tsamp", 0.001, "--spectra", 30000]
    out = tmp_path / "out"

    def search(name, snr, day):
        pulses = (f"--pulse={1 + i},80,{snr + i},0.004" for i in range(28))
        cpu.run("simulate", name, *band, "--seed", snr, *pulses)
        header, samples = read_fil(tmp_path / name)
        (tmp_path / name).write_bytes(sigproc_header(header | {"tstart": 60000.0 + day}) + samples.tobytes())
        cpu.search(name, "--dm", 200, "--cutouts-mib", 1)
        lines = sorted(cpu.candidates(cpu.observations()[-1]), key=lambda line: -line["snr"])
        return [line["id"] for line in lines]

    old = search("a.fil", 60, 0)
    room = len(cutouts(cpu))
    assert 8 < room < len(old)
    if past == "files":
        for path in cutouts(cpu).values():
            os.utime(path, (0, 0))
    if past == "no index":
        (out / ".index.sqlite").unlink()
    if past == "no log":
        (out / "candidates.jsonl").unlink()
    new = search("b.fil", 15, 0 if past == "files" else 1)
    assert set(old[: room // 2 - 1] + new[: room // 2 - 2]) <= set(cutouts(cpu))
    assert sum(path.stat().st_size for path in cutouts(cpu).values()) <= 1 << 20


def test_a_second_search_makes_those_that_are_missing(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", tone()), "--cutouts-mib", 0)
    assert not cutouts(cpu)
    assert "already in the log" in cpu.search("a.fil").stderr
    check_cut_from(cutouts(cpu)[cpu.candidates()[0]["id"]], tmp_path / "a.fil")


def test_they_can_be_turned_off_and_a_failure_stops_no_search(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", tone()), "--cutouts-mib", 0)
    (tmp_path / "out/cutouts").write_text("in the way")
    assert "warning: no cut-out for " in cpu.search(write_fil(tmp_path / "b.fil", tone(seed=2))).stderr
    assert len(cpu.candidates()) == 2


def test_a_stream_gives_them_before_it_ends(both, tmp_path, serve):
    pulses = ["--pulse=1,400,20,0.004", "--pulse=30,450,20,0.01", "--pulse=59,50,20,0.004"]
    both.run("simulate", "a.fil", *BURSTS[:6], "--spectra", 60000, *pulses)
    content = (tmp_path / "a.fil").read_bytes()
    daemon = serve(both, LIMITS, TCP)
    connection = connect(daemon, content[: -15000 * 256])
    wait_for(lambda: len(cutouts(both)) == 2)
    assert not both.observations()
    assert len(both.run("plot", "out").stdout.split()) == 3
    finish(connection, content[-15000 * 256 :])
    daemon.stop()
    assert len(both.candidates()) == 3 and not list((tmp_path / "out/.running").iterdir())
    for line in both.candidates():
        check_pulse_cut(line, cutouts(both)[line["id"]], tmp_path / "a.fil")


def test_a_stream_of_tiles_and_overlapping_windows(cpu, tmp_path, serve):
    data = np.roll(tone(spectra=75, channels=60000), 30000, axis=2)
    daemon = serve(cpu, LIMITS + "\nbuffer: {tile_channels: 8192}", TCP)
    stream(daemon, as_stream(data, nchans=60000))
    daemon.stop()
    assert len(cpu.candidates()) == len(cutouts(cpu)) == 9
    for path in cutouts(cpu).values():
        assert len(check_cut_from(path, write_fil(tmp_path / "a.fil", data))[0]) == 16


def test_heaps_in_any_order(both, tmp_path, serve):
    names, beams = simulate(both, 2, 16, pulses=2)
    daemon = serve(both, "search: {pulse: {dm_max: 500}}", spead_input("beams: 2, sample: uint8"))
    heaps = Heaps()
    frames = np.array([heaps.packets(samples, beam) for beam, samples in enumerate(beams)], object)
    random = np.random.default_rng(1)
    wire = Wire(daemon)
    for frame in frames.reshape(2, 16, 16).swapaxes(0, 1):
        wire.send(random.permutation(frame.ravel()))
    wire.send(flat([heaps.stop()]))
    both.await_observations(1)
    daemon.stop()
    assert len(both.candidates()) == 4
    for line in both.candidates():
        check_pulse_cut(line, cutouts(both)[line["id"]], tmp_path / names[line["beam"]])


def test_a_spead_input_takes_its_share_of_the_memory_for_the_past_at_the_start(cpu, serve):
    def resident_mib(output, others=""):
        daemon = serve(
            cpu, "search: {pulse: {dm_max: 5000}}", spead_input("beams: 8") + others, output=output
        )
        with open(f"/proc/{daemon.process.pid}/statm") as memory:
            pages = int(memory.read().split()[1])
        daemon.stop()
        return pages * os.sysconf("SC_PAGESIZE") / 2**20

    without = resident_mib("cutouts_mib: 0")
    # Each beam keeps two delays of 21 s and about 15 s more, at 256 kB a second.
    assert 85 < resident_mib("cutout_buffer_mib: 1000") - without < 170
    assert resident_mib("cutout_buffer_mib: 100", f", {TCP}") - without == pytest.approx(50, abs=15)


def test_each_observation_of_a_spead_input_gets_that_memory_in_turn(cpu, tmp_path, serve):
    # The input takes all of the room, so a recording that did not use its share would keep nothing.
    layout = spead_input("sample: uint8, wait_s: 5")
    daemon = serve(cpu, "search: {pulse: {dm_max: 5000}}", layout, output="cutout_buffer_mib: 2")
    for seed in [1, 2, 3]:
        cpu.run(
            "simulate", f"{seed}.fil", *BAND, "--spectra", 6000, "--pulse", f"{seed},100,20", "--seed", seed
        )
        cpu.run("send", f"{seed}.fil", "--to", daemon.url("spead"), "--config", "daemon.yaml", "--speed", 10)
        cpu.await_observations(seed)
        wait_for(lambda seed=seed: len(cutouts(cpu)) == seed)
        line = cpu.candidates()[-1]
        check_pulse_cut(line, cutouts(cpu)[line["id"]], tmp_path / f"{seed}.fil")


def test_with_too_little_memory_for_the_past_it_says_so(cpu, tmp_path):
    (tmp_path / "c.yaml").write_text("output: {cutout_buffer_mib: 1}\n" + LIMITS)
    with write_fil(tmp_path / "a.fil", tone(channels=300000)).open() as file:
        result = cpu.run("search", "-", "--config", "c.yaml", "--out", "out", stdin=file)
    assert "raise output.cutout_buffer_mib" in result.stderr
    assert len(cpu.candidates()) == 1 and not cutouts(cpu)
    assert "it came from a stream, and has no cut-out" in cpu.run("plot", "out", status=1).stderr
