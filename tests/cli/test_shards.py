"""Searches that are divided among shards or GPUs, against the undivided."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from filterbank import tone, write_fil
from program import BINARY, Program, errors
from streams import BURSTS

SLURM = Path(__file__).parents[2] / "deploy/slurm"
CHANNELS, CHANNEL_MHZ, TOP_MHZ = 3 << 15, 2.794e-6, 8400.0
BAND = ["--channels", CHANNELS, "--channel-hz", 2.794, "--fch1", TOP_MHZ, "--spectra", 32]
SEARCH = ["--drift", 1, "--window", 292]


def lines_in(folder, log="candidates.jsonl"):
    return sorted((folder / log).read_text().splitlines())


@pytest.fixture
def wide(cpu):
    """Tones lie on the seams of two and of three shards, and cross them from window to window."""
    seams = [
        (CHANNELS // 3 - 0.5, 0),
        (CHANNELS // 3 - 9, -0.2),
        (CHANNELS // 2 + 40, 0.3),
        (2 * CHANNELS // 3 - 200, -1),
    ]
    tones = [f"--tone={TOP_MHZ - channel * CHANNEL_MHZ:.9f},{drift},60" for channel, drift in seams]
    cpu.run("simulate", "wide.fil", *BAND, *tones, "--tones", 30, "--snr", 30, "--drift", 1)
    return "wide.fil"


@pytest.mark.parametrize("count", [2, 3])
def test_the_shards_of_a_band_are_the_whole(both, tmp_path, wide, count):
    flags = [wide, *SEARCH, "--backend", both.backend, "--mask-channels", "100:199"]
    both.run("search", *flags, "--out", "whole")
    folders = [tmp_path / f"shard{index}" for index in range(count)]
    for index, folder in enumerate(folders):
        both.run("search", *flags, "--shard", f"{index}/{count}", "--out", folder)
    whole = lines_in(tmp_path / "whole")
    assert len(whole) >= 3 * 33 and all(0 < len(lines_in(folder)) < 0.7 * len(whole) for folder in folders)
    assert sorted(line for folder in folders for line in lines_in(folder)) == whole

    for _ in range(2):
        result = both.run("merge", *folders[1:], "--out", "out", status=1)
    assert errors(result) == [
        f"error: shard(s) 0 of {count} are missing or unfinished; run them, and merge again"
    ]
    assert [(ending["status"], ending["interrupted"]) for ending in both.observations()] == [
        ("partial", True)
    ]
    for _ in range(2):
        both.run("merge", *folders, "--out", "out")
    assert lines_in(tmp_path / "out") == whole and len(both.observations()) == 2
    expected = json.loads(lines_in(tmp_path / "whole", "observations.jsonl")[0])
    varying = {"elapsed_s": 0, "valid_fraction": 0}
    assert both.observations()[-1] | varying == expected | varying
    assert sorted(os.listdir(tmp_path / "out/cutouts")) == sorted(os.listdir(tmp_path / "whole/cutouts"))
    assert "already in the log" in both.run("search", *flags, "--out", "out").stderr


@pytest.mark.parametrize("count", [2, 5])
def test_files_are_divided_and_shards_may_share_a_folder(cpu, tmp_path, wide, count):
    cpu.run("simulate", "pulses.fil", *BURSTS)
    files = ["pulses.fil", wide, write_fil(tmp_path / "a.fil", tone())]
    cpu.run("search", *files, "--out", "whole", "--backend", "cpu")
    for _ in range(2):
        for index in range(count):
            cpu.search(*files, "--shard", f"{index}/{count}")
    assert lines_in(tmp_path / "out") == lines_in(tmp_path / "whole")
    assert sorted(str(ending["shard"]) for ending in cpu.observations()) == (
        ["None"] * 3 if count == 2 else ["None", "None", "[0, 2]", "[1, 2]"]
    )


@pytest.mark.parametrize("text", ["3/3", "-1/2", "1", "0/0", "0.5/2", "a/b"])
def test_a_wrong_shard_is_refused(cpu, text):
    assert "is not I/N" in errors(cpu.search("a.fil", f"--shard={text}", status=2))[0]


@pytest.mark.skipif(not SLURM.exists(), reason="the Slurm scripts are not beside these tests")
def test_the_batch_scripts_search_and_merge(cpu, tmp_path, wide):
    out = tmp_path / "my results"

    def run(script, *arguments, task=""):
        variables = os.environ | {"BEAMSIFT": str(BINARY), "SLURM_ARRAY_TASK_ID": str(task)}
        command = ["bash", SLURM / script, "2", out, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=variables, check=False).returncode

    assert run("search.sbatch", *SEARCH, wide, task=1) == 0 and run("merge.sbatch") == 1
    assert run("search.sbatch", *SEARCH, wide, task=0) == 0 and run("merge.sbatch") == 0
    cpu.run("search", wide, *SEARCH, "--out", "whole")
    assert lines_in(out / "merged") == lines_in(tmp_path / "whole")


def test_several_workers_on_one_gpu_give_the_same_lines(tmp_path, wide, gpu_absence):
    if gpu_absence:
        pytest.skip(gpu_absence)
    gpu = Program(tmp_path, "gpu")
    beams = [f"{beam}.fil" for beam in range(10)]
    gpu.run("simulate", *beams, *BURSTS, "--rfi-pulses", 3)
    for flags, divided in [([wide, *SEARCH], "band is"), (["--beams", *beams, "--dm", 500], "beams are")]:
        gpu.run("search", *flags, "--out", "one", "--backend", "gpu")
        assert f"its {divided} divided among 3 GPUs" in gpu.search(*flags, "--gpus", "0,0,0").stderr
        assert lines_in(tmp_path / "out") == lines_in(tmp_path / "one")
    assert "there is no GPU 99" in errors(gpu.search(wide, "--gpus", 99, status=2))[0]


def test_a_shard_that_cannot_read_its_file_fails(cpu):
    assert "absent.fil" in cpu.run("search", "absent.fil", "--shard", "1/2", "--out", "out", status=1).stderr
    assert [ending["status"] for ending in cpu.observations()] == ["failed"]


def test_merge_knows_which_files_the_shards_were_given(cpu, tmp_path):
    files = [write_fil(tmp_path / f"{number}.fil", tone(seed=number)) for number in range(4)]

    def search(index, count, *names):
        cpu.run("search", *names, "--shard", f"{index}/{count}", "--out", f"s{index}", "--backend", "cpu")

    def merge(status):
        return errors(cpu.run("merge", "s0", "s1", "--out", "out", status=status))

    search(0, 3, *files[:2])  # given up for fewer shards
    search(0, 2, *files[:2])
    search(1, 2, *files[:2])
    assert merge(0) == []
    search(0, 2, *files)
    (error,) = merge(1)
    assert "shard(s) 1 of 2 are missing" in error and "different files, settings or N" in error
    search(1, 2, *files)
    assert merge(0) == [] and len(cpu.observations()) == 4

    def give_up():
        (error,) = merge(1)
        for mark in tmp_path.glob("s?/" + re.search(r"delete (\S+)", error)[1]):
            mark.unlink()
        assert merge(0) == []

    for count, flags in [(2, ["--snr", 11]), (2, ["--drift", 10]), (4, [])]:
        search(0, count, *files, *flags)
        give_up()
    cpu.run("search", "absent.fil", "--shard", "0/1", "--out", "s0", status=1)
    give_up()


@pytest.mark.parametrize("count", [1, 2])
def test_merge_fails_if_the_shards_could_not_start(cpu, tmp_path, monkeypatch, count):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    path = write_fil(tmp_path / "a.fil", tone())
    for index in range(count):
        cpu.run("search", path, "--shard", f"{index}/{count}", "--out", "s", "--backend", "gpu", status=1)
    assert "missing or unfinished" in errors(cpu.run("merge", "s", "--out", "out", status=1))[0]


def test_the_lines_of_a_band_whose_first_part_failed_are_exported(cpu, tmp_path, wide):
    for index in range(2):
        cpu.run("search", wide, *SEARCH, "--shard", f"{index}/2", "--out", f"s{index}", "--export", "dat")
    log = tmp_path / "s0/observations.jsonl"
    failed = json.loads(log.read_text()) | {"plan": None, "status": "failed", "error": "out of memory"}
    log.write_text(json.dumps(failed, separators=(",", ":")) + "\n")
    (tmp_path / "s0/candidates.jsonl").write_text("")
    (error,) = errors(cpu.run("merge", "s0", "s1", "--out", "out", status=1))
    assert "it has not all been searched" in error
    (path,) = tmp_path.glob("out/exports/*/wide.dat")
    assert sum(not row.startswith("#") for row in path.read_text().splitlines()) == len(cpu.candidates()) > 0


def test_merge_fails_until_a_damaged_file_is_repaired(cpu, tmp_path):
    files = [write_fil(tmp_path / f"{number}.fil", tone(seed=number)) for number in range(2)]
    sound = files[1].read_bytes()
    for content, count, status in [(sound[:-100], 2, 1), (sound, 2, 0), (sound[:-100], 2, 1), (sound, 1, 0)]:
        files[1].write_bytes(content)
        for index in range(count):
            cpu.run(
                "search", *files, "--shard", f"{index}/{count}", "--out", f"s{index}", status=status * index
            )
        found = errors(cpu.run("merge", "s0", "s1", "--out", "out", status=status))
        assert ["1.fil: it has not all been searched" in error for error in found] == [True] * status


@pytest.mark.parametrize(("share", "status"), [(0.6, 0), (1, 1)])
def test_a_masked_part_of_the_band_fails_only_if_all_are(cpu, tmp_path, wide, share, status):
    flags = [wide, *SEARCH, "--mask-channels", f"0:{share * CHANNELS:.0f}", "--backend", "cpu"]
    cpu.run("search", *flags, "--out", "whole", status=status)
    for index in range(2):
        cpu.run("search", *flags, "--shard", f"{index}/2", "--out", f"s{index}")
    cpu.run("merge", "s0", "s1", "--out", "out", status=status)
    assert lines_in(tmp_path / "out") == lines_in(tmp_path / "whole")
    assert [ending["status"] for ending in cpu.observations()] == ["failed" if status else "complete"]


def test_merge_makes_whole_exports(cpu, tmp_path, wide):
    def rows(folder):
        (path,) = (tmp_path / folder).glob("exports/*/wide.dat")
        return sorted(re.sub(r"^\d+\t", "", row) for row in path.read_text().splitlines())

    flags = [wide, *SEARCH, "--export", "dat", "--backend", "cpu"]
    cpu.run("search", *flags, "--out", "whole")
    for index in range(2):
        cpu.run("search", *flags, "--shard", f"{index}/2", "--out", f"s{index}")
    cpu.run("merge", "s0", "s1", "--out", "out")
    assert rows("out") == rows("whole") != rows("s0")
