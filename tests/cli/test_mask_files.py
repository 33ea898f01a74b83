"""--mask-file: lists of channels as people save them, and the masks of PRESTO's rfifind."""

import struct

import numpy as np
import pytest
from bursts import BAND, MHZ, burst
from filterbank import tone, write_fil
from program import errors

LISTED = [[7, 7], [100, 103], [1024, 1024]]


def masked(program):
    gaps = program.observations()[-1]["not_searched"]
    return sorted(gap["channels"] for gap in gaps if gap["reason"] == "masked")


def rfifind_mask(always, intervals, whole_intervals=(), lowest_mhz=None):
    """For the burst's band, in which rfifind's channel 0 is the lowest."""

    def integers(*values):
        return struct.pack(f"<{len(values)}i", *values)

    content = struct.pack("<6d", 10, 4, 60000.5, 1.0, lowest_mhz or MHZ.min(), 2.0)
    content += integers(len(MHZ), len(intervals), 1000, len(always), *always)
    content += integers(len(whole_intervals), *whole_intervals, *map(len, intervals))
    return content + b"".join(integers(*some) for some in intervals if len(some) < len(MHZ))


def test_every_spelling_of_a_list_is_one_observation(cpu, tmp_path):
    write_fil(tmp_path / "a.fil", tone())
    cpu.search("a.fil", *(f"--mask-channels={first}:{last}" for first, last in LISTED))
    spellings = [
        "7\n100\n101\n102\n103\n1024\n",
        "7 100 101 102 103 1024 ",
        "\ufeffchannel\r\n1024\r\n\r\n100-103\r\n7\r\n7",
        "# 2024's worst\r7;\r103 : 100  # GPS\r1024;\r",
        "[7, 100, 101, 102,\n 103, 1024]\n",
        '"7","100\u2013102",101..103,\t1024\n,,\n',
        "".join(f"{channel:.18e}\n" for channel in [7, 100, 101, 102, 103, 1024]),
    ]
    for number, text in enumerate(spellings):
        (tmp_path / f"{number}.txt").write_bytes(text.encode())
        assert "already in the log" in cpu.search("a.fil", "--mask-file", f"{number}.txt").stderr, text
    (tmp_path / "c.yaml").write_text("search: {mask_file: 0.txt}")
    cpu.search("a.fil", "--config", "c.yaml")
    assert len(cpu.observations()) == 1 and masked(cpu) == LISTED

    (tmp_path / "0.txt").write_text("690:740")
    cpu.search("a.fil", "--config", "c.yaml", "--mask-file", "1.txt")
    assert masked(cpu) == sorted([*LISTED, [690, 740]])
    assert [record["candidates"] for record in cpu.observations()] == [1, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"100 120\n300 320\n", "line 1, '100 120': a table's columns"),
        (b"first,last\n100,120\n", "line 2, '100,120': a table's columns"),
        (b"0\n0\n1\n0\n", "a 0 or a 1 for each channel"),
        (b"7\n1,024\n", "line 2, '1,024': this could be one channel or two"),
        (b"7\n1.000\n", "line 2, '1.000': a channel is a whole number"),
        (b"1200.5-1340\n", "use --mask-mhz"),
        (b"MHz\n1200-1340\n", "use --mask-mhz"),
        (b"zap 100 120\n7\n", "line 1, 'zap 100 120': expected channels"),
        ("\uff17\n100\n".encode(), "expected channels"),
        (b"5, -3\n", "expected channels"),
        (b"0:100:2\n", "expected channels"),
        (b"100-\n", "expected channels"),
        (b"none\n", "no channel follows"),
        ("7\n".encode("utf-16"), "neither text in UTF-8 nor"),
        (rfifind_mask([3], [[3, 4]])[:-2], "it ends early"),
        (rfifind_mask([160], [[]]), "it has 160 as a channel"),
        (" ".join(map(str, range(0, 20002, 2))).encode(), "past the limit of 10000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_file_is_refused(cpu, tmp_path, content, cause):
    (tmp_path / "m.txt").write_bytes(content)
    (error,) = errors(cpu.search("a.fil", "--mask-file", "m.txt", status=2))
    assert error.startswith("error: m.txt: ") and cause in error


def test_a_list_for_another_file_gets_a_few_warnings(cpu, tmp_path):
    (tmp_path / "m.txt").write_text("\n".join(map(str, range(3000, 4000, 2))))
    log = cpu.search(write_fil(tmp_path / "a.fil", tone()), "--mask-file", "m.txt").stderr
    assert log.count("is beyond its 2003 channels") == 3 and "497 more mask(s)" in log


@pytest.mark.parametrize(("step", "channels"), [(1, [[9, 9], [147, 149]]), (-1, [[10, 12], [150, 150]])])
def test_an_rfifind_mask_counts_up_from_the_lowest_frequency(cpu, tmp_path, step, channels):
    band = BAND | {"fch1": MHZ[::step][0], "foff": -2.0 * step}
    write_fil(tmp_path / "a.fil", burst()[:, :, ::step], **band)
    steady = [10, 11, 12, 150]
    intervals = [steady, range(160), [*steady, 70], steady]
    (tmp_path / "a.mask").write_bytes(rfifind_mask([12, 10, 11], intervals, [1]))
    log = cpu.search("a.fil", "--dm", 400, "--mask-file", "a.mask").stderr
    assert masked(cpu) == channels and len(cpu.candidates()) == 1
    assert "in 2 of its 4 intervals" in log and "made for" not in log


def test_an_rfifind_mask_of_another_band_is_named(cpu, tmp_path):
    write_fil(tmp_path / "a.fil", burst(), **BAND)
    (tmp_path / "a.mask").write_bytes(rfifind_mask(np.arange(0, 160, 10), [[]], lowest_mhz=601))
    log = cpu.search("a.fil", "--dm", 400, "--mask-file", "a.mask").stderr
    assert log.count("made for 600 to 920 MHz, but its band is 1181 to 1501 MHz") == 1 and masked(cpu) == []
