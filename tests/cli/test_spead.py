"""The daemon's SPEAD input, fed by the real spead2 sender and by `beamsift send`."""

import os
import random
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import spead2
import spead2.send
from heaps import HEAP_CHANNELS, HEAP_SPECTRA, STEP, SUB_BANDS, Heaps, Wire
from program import BINARY, measured, wait_for
from spead_scenes import BAND, LAYOUT, LIMITS, NO_DROPS, assert_all_found, flat, simulate, spead_input


def without_position(lines):
    return [line | {"ra_deg": None, "dec_deg": None} for line in lines]


@pytest.mark.parametrize(("size", "address_bits"), [(9000, 48), (1472, 40)])
def test_spead2_gives_the_lines_of_the_files(both, serve, size, address_bits):
    names, beams = simulate(both, 2, 20)
    items = "items: {timestamp: 0x1601, beam: 0x7000, channel: 99, data: 0x5000}"
    daemon = serve(both, LIMITS, spead_input(f"beams: 2, first_beam: 7, sample: uint8, wait_s: 30, {items}"))
    heaps = Heaps((0x1601, 0x7000, 99, 0x5000), address_bits)
    wire = Wire(daemon)
    sender = spead2.send.UdpStream(
        spead2.ThreadPool(), [wire.address], spead2.send.StreamConfig(max_packet_size=size)
    )
    sender.send_heap(heaps.group.get_start())
    sender.send_heap(heaps.group.get_heap(descriptors="all", data="none"))
    for frame, sub_band, beam in np.ndindex(20, SUB_BANDS, 2):
        descriptors = "all" if frame == 3 else "none"
        sender.send_heap(
            heaps.heap(frame * STEP, 7 + beam, sub_band, beams[beam][frame, sub_band], descriptors)
        )
        wait_for(lambda: wire.unread() < 50_000)
    sender.send_heap(heaps.group.get_end())

    (ending,) = both.await_observations(1)
    expected = both.found_in_files(*names, "--beams", "--config", "daemon.yaml")
    assert measured(both.candidates()) == without_position(expected) and len(expected) == 6
    assert {line["ibeam"] - line["beam"] for line in both.candidates()} == {7}
    assert (ending["status"], ending["traffic"]["packets_dropped"]) == ("complete", NO_DROPS)


@pytest.mark.parametrize("size", [9000, 4200])
def test_lost_reordered_and_doubled_packets_are_counted_and_hide_nothing(both, serve, size):
    names, beams = simulate(both, 2, 40, pulses=5)
    daemon = serve(both, LIMITS, spead_input("beams: 2, sample: uint8, wait_s: 30"))
    maker = Heaps()
    by_beam = [maker.packets(samples, beam, size=size) for beam, samples in enumerate(beams)]
    heaps = [heap for pair in zip(*by_beam, strict=True) for heap in pair]
    chance = random.Random(size)
    kept = [[packet for packet in heap if chance.random() >= 0.01] for heap in heaps]
    doubled = [packet for packet in flat(kept) if chance.random() < 0.02]
    place = {packet: number for number, packet in enumerate(flat(heaps))}
    arrivals = sorted(flat(kept) + doubled, key=lambda packet: place[packet] + chance.uniform(0, 60))
    Wire(daemon).send(arrivals + maker.stop())

    (ending,) = both.await_observations(1)
    assert_all_found(both, names, both.candidates())
    broken = {number: heap for number, heap in enumerate(kept) if len(heap) < len(heaps[number])}
    assert len(broken) > 5
    assert ending["traffic"] == {
        "bytes": sum(map(len, arrivals + maker.stop())),
        "packets": len(arrivals) + 1,
        "packets_dropped": NO_DROPS | {"duplicate": len(doubled), "incomplete": len(flat(broken.values()))},
        "heaps_expected": len(heaps),
        "heaps_lost": {"network": len(broken), "overflow": 0, "shed": 0, "short": 0},
    }
    listed = {
        (frame * SUB_BANDS + sub_band) * 2 + gap["beam"]
        for gap in ending["not_searched"]
        for frame in range(gap["spectra"][0] // HEAP_SPECTRA, (gap["spectra"][1] + 1) // HEAP_SPECTRA)
        for sub_band in range(gap["channels"][0] // HEAP_CHANNELS, (gap["channels"][1] + 1) // HEAP_CHANNELS)
    }
    assert (ending["status"], listed) == ("partial", set(broken))
    wait_for(lambda: f'reason="network"}} {len(broken)}\n' in daemon.get("/metrics")[1])


def test_two_senders_with_equal_counters_do_not_mix_and_a_stop_may_cut_a_heap(cpu, serve):
    names, beams = simulate(cpu, 2, 12, pulses=2)
    daemon = serve(cpu, LIMITS, spead_input("beams: 2, sample: uint8, wait_s: 30"))
    wire = Wire(daemon)
    makers = [Heaps(), Heaps()]
    first, second = (maker.packets(beams[beam], beam, size=3000) for beam, maker in enumerate(makers))
    for pair in zip(flat(first), flat(second)[:-1], strict=False):
        for sender, packet in enumerate(pair):
            wire.send([packet], sender=sender)
    wire.send(makers[1].stop(), sender=1)
    wire.send(first[-1][-1:] + makers[0].stop(), sender=0)

    (ending,) = cpu.await_observations(1)
    assert_all_found(cpu, names, cpu.candidates())
    assert ending["traffic"]["packets_dropped"] == NO_DROPS | {"incomplete": 2}
    assert [(gap["beam"], gap["spectra"], gap["channels"]) for gap in ending["not_searched"]] == [
        (1, [5632, 6143], [240, 255])
    ]


def test_a_wild_timestamp_is_dropped_and_a_restart_is_a_new_observation(cpu, serve):
    _, (samples,) = simulate(cpu, 1, 70)
    daemon = serve(cpu, LIMITS, spead_input("sample: uint8, wait_s: 30"))
    maker = Heaps()
    wild = maker.packets(samples[:1, :1], start=STEP * 10**6)[0]
    packets = flat(maker.packets(samples))
    Wire(daemon).send(wild + packets[:100] + wild + packets[100:] + packets + maker.stop())

    first, second = cpu.await_observations(2)
    assert [o["spectra_searched"] for o in (first, second)] == [70 * HEAP_SPECTRA] * 2
    assert [o["traffic"]["packets_dropped"] for o in (first, second)] == [NO_DROPS | {"stray": 2}, NO_DROPS]
    assert measured(cpu.candidates(first)) == measured(cpu.candidates(second)) != []


def test_what_does_not_fit_is_counted_and_named_and_silence_ends_it(cpu, serve):
    _, (samples,) = simulate(cpu, 1, 2)
    daemon = serve(cpu, LIMITS, spead_input("sample: uint8, allow: 127.0.0.1, idle_s: 1"))
    wire = Wire(daemon)
    good = flat(Heaps().packets(samples))
    wire.send(good[:3], host="127.0.0.2")
    wire.send([b"", b"hello", good[0][:-1], *flat(Heaps().packets(samples[:1, :2], beam=1))])
    wire.send(Heaps((0x1600, 0x5555, 0x4103, 0x5557)).packets(samples[:1, :1])[0] + good)
    (ending,) = cpu.await_observations(1)
    assert ending["traffic"]["packets_dropped"] == NO_DROPS | {"forbidden": 3, "malformed": 4, "foreign": 2}
    assert (ending["status"], ending["spectra_searched"]) == ("partial", 1024)
    assert "silent for 1 s, and had not all sent a stop" in ending["error"]
    daemon.stop()
    assert "a heap has no data item 0x5556" in daemon.stderr.read_text()


def test_socket_overflow_is_counted_apart_from_network_loss(cpu, serve):
    _, (samples,) = simulate(cpu, 1, 12)
    daemon = serve(cpu, LIMITS, spead_input("sample: uint8, socket_kib: 128, wait_s: 30"))
    wire = Wire(daemon)
    maker = Heaps()
    packets = flat(maker.packets(samples))
    wire.send(packets[:64])
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    wire.send(packets[64:112], careful=False)
    daemon.process.send_signal(signal.SIGCONT)
    wire.send(packets[112:150] + packets[153:] + maker.stop())

    traffic = cpu.await_observations(1)[0]["traffic"]
    overflow = len(packets) - 3 + 1 - traffic["packets"]
    assert overflow > 10 and traffic["packets_dropped"] == NO_DROPS | {"overflow": overflow}
    assert traffic["heaps_lost"] == {"network": 3, "overflow": overflow, "shed": 0, "short": 0}


def test_a_backlog_that_several_threads_read_keeps_its_samples_and_its_order(cpu, serve):
    """Observations follow each other with no pause, so a stop that came early or late would cost heaps."""
    # The packets are small, so that the smallest usual socket buffer holds several batches of them.
    frames, observations, spectra = 6, 3, 8
    cpu.run("simulate", "a.fil", *BAND, "--spectra", frames * spectra, "--pulse", "0.01,5,30")
    shape = (frames, spectra, SUB_BANDS, HEAP_CHANNELS)
    samples = np.frombuffer((cpu.folder / "a.fil").read_bytes()[-np.prod(shape) :], "u1")
    layout = spead_input(f"sample: uint8, heap_spectra: {spectra}, wait_s: 30")
    clock = f"clock_hz: {1e6 * HEAP_SPECTRA / spectra}"
    daemon = serve(cpu, LIMITS, layout.replace("clock_hz: 1e6", clock))
    maker = Heaps(spectra=spectra)
    packets = flat(maker.packets(samples.reshape(shape).swapaxes(1, 2))) + maker.stop()
    wire = Wire(daemon)
    rounds = 10
    for done in range(1, rounds + 1):
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitpid(daemon.process.pid, os.WUNTRACED)
        wire.send(packets * observations, careful=False)
        daemon.process.send_signal(signal.SIGCONT)
        endings = cpu.await_observations(done * observations)

    for ending in endings:
        assert (ending["status"], ending["spectra_searched"]) == ("complete", frames * spectra)
        assert (ending["traffic"]["packets"], ending["traffic"]["packets_dropped"]) == (
            len(packets),
            NO_DROPS,
        )
    (expected,) = cpu.found_in_files("a.fil", "--config", "daemon.yaml")
    assert [line["snr"] for line in cpu.candidates()] == [expected["snr"]] * len(endings)


def test_only_the_threads_that_receive_run_ahead_of_others(cpu, serve):
    allowed = subprocess.run(["nice", "-n", "-40", "nice"], capture_output=True, text=True, check=True).stdout
    if int(allowed) > -15 or os.nice(0) <= -15:
        pytest.skip("the daemon could not raise a thread's priority")
    daemon = serve(cpu, LIMITS, spead_input())

    def priorities():
        threads = os.listdir(f"/proc/{daemon.process.pid}/task")
        return [os.getpriority(os.PRIO_PROCESS, int(thread)) for thread in threads]

    wait_for(lambda: priorities().count(-15) == 4)
    assert set(priorities()) == {-15, os.nice(0)}


def test_the_memory_of_the_search_is_resident_before_any_data_come(cpu, serve):
    limits = "search: {pulse: {dm_max: 5000}}"
    daemon = serve(cpu, limits, "{spead: '127.0.0.1:0', beams: 4, buffer_s: 1}", output="cutouts_mib: 0")
    planned_mib = int(re.search(r"in (\d+) MiB of host", daemon.stderr.read_text())[1])
    with open(f"/proc/{daemon.process.pid}/statm") as memory:
        resident_mib = int(memory.read().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
    assert resident_mib > planned_mib > 300


def test_the_search_starts_on_its_first_block(both, serve):
    """Four seconds are less than 16 times this widest pulse, which is what a TCP stream would wait for."""
    both.run("simulate", "a.fil", *BAND, "--spectra", 8 * HEAP_SPECTRA, "--pulse", "0.3,100,20")
    shape = (8, HEAP_SPECTRA, SUB_BANDS, HEAP_CHANNELS)
    samples = np.frombuffer((both.folder / "a.fil").read_bytes()[-np.prod(shape) :], "u1")
    limits = "search: {pulse: {dm_max: 500, max_width_s: 0.28}}"
    daemon = serve(both, limits, spead_input("sample: uint8, idle_s: 1000"))
    maker = Heaps()
    wire = Wire(daemon)
    wire.send(flat(maker.packets(samples.reshape(shape).swapaxes(1, 2))))
    wait_for(both.candidates)

    wire.send(maker.stop())
    assert both.await_observations(1)[0]["status"] == "complete"
    (line,) = both.candidates()
    assert (line["time_s"], line["dm"], line["snr"]) == pytest.approx((0.3, 100, 20), rel=0.15)


def test_a_search_far_slower_than_its_data_sheds_and_says_so(cpu, serve):
    cpu.run("simulate", "a.fil", *BAND, "--spectra", 200 * HEAP_SPECTRA, "--pulse", "2,100,20")
    slow = "threads: 1\nsearch: {pulse: {dm_max: 5000, tolerance: 0.005}}"
    daemon = serve(cpu, slow, spead_input("buffer_s: 8, idle_s: 2"))
    cpu.run("send", "a.fil", "--to", daemon.url("spead"), "--config", "daemon.yaml", "--speed", 2000)

    (ending,) = cpu.await_observations(1)
    daemon.stop()
    assert "heaps shed, because the search is slower than the data" in daemon.stderr.read_text()
    gaps = [gap for gap in ending["not_searched"] if gap["beam"] is None and "shed" in gap["reason"]]
    shed = sum(gap["spectra"][1] + 1 - gap["spectra"][0] for gap in gaps)
    lost = ending["traffic"]["heaps_lost"]
    assert 0 < lost["shed"] <= shed // HEAP_SPECTRA * SUB_BANDS <= lost["shed"] + lost["overflow"]
    assert (ending["status"], lost["network"]) == ("partial", 0)
    assert [line["time_s"] for line in cpu.candidates()] == pytest.approx([2], abs=0.002)


def test_a_reload_reaches_the_next_observation_and_its_memory_is_its_own(cpu, tmp_path, serve):
    simulate(cpu, 1, 8, pulses=1)
    daemon = serve(cpu, LIMITS, spead_input("wait_s: 5") + ", {tcp: '127.0.0.1:0'}")
    needs = int(re.search(r"in (\d+) MiB of host", daemon.stderr.read_text())[1])
    settings = (tmp_path / "daemon.yaml").read_text()
    for count, dm_max in enumerate([450, 500], 1):
        (tmp_path / "daemon.yaml").write_text(
            settings.replace("dm_max: 500", f"dm_max: {dm_max}").replace(
                "epoch_mjd: 60000", f"epoch_mjd: {dm_max}"
            )
        )
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda count=count: daemon.stderr.read_text().count("reloaded") == count)
        sent = cpu.run("send", "0.fil", "--to", daemon.url("spead"), "--config", "daemon.yaml", "--speed", 10)
        ending = cpu.await_observations(count)[-1]
        assert ending["header"]["tstart"] == dm_max and f"will be dated {dm_max}" in sent.stderr
        assert (
            ending["plan"]["max_sweep_s"] == pytest.approx(dm_max * 4.225e-3, rel=0.01)
            and ending["candidates"] == 1
        )
    daemon.stop()

    daemon = serve(
        cpu, f"{LIMITS}\nbuffer: {{host_mib: {needs + 3}}}", spead_input() + ", {tcp: '127.0.0.1:0'}"
    )
    assert "and may use 3 MiB" in cpu.run("send", "0.fil", "--to", daemon.url("tcp"), status=1).stderr


def test_a_beamformer_that_sums_channels_is_heard_and_imitated(cpu, serve):
    names, (samples,) = simulate(cpu, 1, 12, pulses=2)
    daemon = serve(cpu, LIMITS, spead_input("sample: uint8, wait_s: 30, channel_step: 4"))
    maker = Heaps(channel_step=4)
    Wire(daemon).send(flat(maker.packets(samples)) + maker.stop())
    cpu.await_observations(1)
    cpu.run("send", *names, "--to", daemon.url("spead"), "--config", "daemon.yaml", "--speed", 10)
    for ending in cpu.await_observations(2):
        assert (ending["status"], ending["traffic"]["packets_dropped"]) == ("complete", NO_DROPS)
        assert_all_found(cpu, names, cpu.candidates(ending))


def test_candidates_have_the_pointing_and_a_reload_moves_it(cpu, tmp_path, serve):
    simulate(cpu, 1, 8, pulses=1)
    daemon = serve(cpu, LIMITS, spead_input("wait_s: 5, ra_deg: 128.8, dec_deg: -45.2"))
    send = ["send", "0.fil", "--to", daemon.url("spead"), "--config", "daemon.yaml", "--speed", 10]
    cpu.run(*send)
    cpu.await_observations(1)
    settings = tmp_path / "daemon.yaml"
    settings.write_text(settings.read_text().replace("128.8", "83.6"))
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_to_say("reloaded")
    cpu.run(*send)
    cpu.await_observations(2)
    assert [(line["ra_deg"], line["dec_deg"]) for line in cpu.candidates()] == [(128.8, -45.2), (83.6, -45.2)]
    assert daemon.stderr.read_text().count("behind this machine's clock; unless it is a replay") == 2


def test_without_an_epoch_an_observation_is_dated_by_the_clock(cpu, serve):
    _, (samples,) = simulate(cpu, 1, 2)
    daemon = serve(cpu, LIMITS, spead_input("sample: uint8, wait_s: 30").replace("epoch_mjd: 60000,", ""))
    maker = Heaps()
    before = time.time()
    Wire(daemon).send(flat(maker.packets(samples, start=10**12)) + maker.stop())
    (ending,) = cpu.await_observations(1)
    assert before <= (ending["header"]["tstart"] - 40587) * 86400 + STEP / 1e6 <= time.time()


IN_NAMESPACE = """
import json, pathlib, subprocess, sys
from program import Daemon, Program
subprocess.run(["ip", "link", "set", "lo", "up", "multicast", "on"], check=True)
program = Program(pathlib.Path(sys.argv[1]), "cpu")
daemon = Daemon(program, sys.argv[2], sys.argv[3])
try:
    for count, group in enumerate(["239.1.0.1", "239.1.0.2"], 1):
        program.run("send", "0.fil", "--to", f"spead://{group}:7148", "--config", "daemon.yaml", "--speed", 8)
        program.await_observations(count)
finally:
    daemon.stop()
"""


def test_multicast_groups_are_joined(cpu, tmp_path):
    namespace = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*namespace, "ip", "link"], capture_output=True, check=False).returncode:
        pytest.skip("a network namespace cannot be made here")
    names, _ = simulate(cpu, 1, 10, pulses=1)
    entry = f"{{spead: ['239.1.0.1:7148', '239.1.0.2:7148'], interface: 127.0.0.1, wait_s: 5, {LAYOUT}}}"
    command = [*namespace, sys.executable, "-c", IN_NAMESPACE, tmp_path, LIMITS, entry]
    subprocess.run(
        command,
        cwd=os.path.dirname(__file__),
        env=os.environ | {"BEAMSIFT_PROGRAM": str(BINARY)},
        timeout=200,
        check=True,
    )
    assert [o["status"] for o in cpu.observations()] == ["complete"] * 2
    for ending in cpu.observations():
        assert_all_found(cpu, names, cpu.candidates(ending))
