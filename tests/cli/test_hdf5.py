"""HDF5 as h5py and the real bitshuffle filter write it, against the SIGPROC twin."""

import os
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from filterbank import HEADER, levels, read_fil, tone, write_fil, write_h5
from program import errors


@pytest.fixture
def bitshuffle(monkeypatch):
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)
    return pytest.importorskip("hdf5plugin").Bitshuffle


def check_twin(program, path, data):
    expected = program.measurements(write_fil(program.folder / "twin.fil", data))
    assert len(expected) == 1
    assert program.measurements(path) == expected


@pytest.mark.parametrize("codec", ["lz4", "zstd", "none"])
@pytest.mark.parametrize(
    ("dtype", "chunks", "block"),
    [
        ("<f4", (1, 1, 2003), 0),
        ("<f4", (5, 1, 999), 0),
        ("<f4", (16, 1, 7), 0),
        (">f4", (3, 1, 500), 72),
        ("<f8", (7, 1, 1001), 0),
        ("u1", (9, 1, 1999), 0),
        ("<u2", (16, 1, 333), 8),
        ("<i4", (1, 1, 5), 0),
    ],
)
def test_bitshuffle(cpu, tmp_path, bitshuffle, codec, dtype, chunks, block):
    data = (tone().astype("f4") if "f" in dtype else levels(tone(), 8)).astype(dtype)
    check_twin(cpu, write_h5(tmp_path / "a.h5", data, chunks=chunks, **bitshuffle(block, codec)), data)


@pytest.mark.parametrize("user_bytes", [0, 512])
def test_chunks_of_a_mebibyte(cpu, tmp_path, bitshuffle, user_bytes):
    data = tone(channels=40000).astype("f4")
    path = write_h5(tmp_path / "a.h5", data, user_bytes=user_bytes, chunks=(8, 1, 32768), **bitshuffle())
    check_twin(cpu, path, data)


def test_tiles_read_parts_of_chunks(both, tmp_path, bitshuffle):
    data = np.roll(tone(spectra=50, channels=60000), 30000, axis=2).astype("f4")
    path = write_h5(tmp_path / "a.h5", data, chunks=(4, 1, 25000), **bitshuffle())
    (tmp_path / "c.yaml").write_text("buffer: {tile_channels: 4096}")
    expected = both.measurements(write_fil(tmp_path / "twin.fil", data))
    assert len(expected) == 2
    assert both.measurements(path, "--config", "c.yaml") == expected


@pytest.mark.parametrize("step", [-2e-6, 2e-6])
def test_large_chunks_are_read_again_in_part(cpu, tmp_path, bitshuffle, step):
    data = np.roll(tone(spectra=18, channels=300000), 200000, axis=2).astype("f4")
    (tmp_path / "c.yaml").write_text("buffer: {tile_channels: 65536}")
    cutouts = []
    for path in [
        write_fil(tmp_path / "twin.fil", data, foff=step),
        write_h5(tmp_path / "a.h5", data, {"foff": step}, chunks=(1, 1, 1 << 18), **bitshuffle()),
    ]:
        cpu.run("search", path, "--config", "c.yaml", "--out", path.stem, "--backend", "cpu")
        (cutout,) = (tmp_path / path.stem).glob("cutouts/*.fil")
        cutouts.append((cutout.name.split("-", 1)[1], read_fil(cutout)[1].tobytes()))
    assert cutouts[0] == cutouts[1]


def test_a_large_chunk_that_was_never_written_hides_no_other(cpu, tmp_path, bitshuffle):
    data = tone(channels=1 << 18).astype("f4")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("data", data.shape, "f4", chunks=(1, 1, 1 << 18), **bitshuffle())
        dataset.attrs.update(HEADER)
        dataset[:5], dataset[6:] = data[:5], data[6:]
    assert len(cpu.measurements("a.h5", status=1)) == 1
    assert [gap["spectra"] for gap in cpu.observations()[0]["not_searched"]] == [[5, 5]]


@pytest.mark.parametrize("storage", [{}, {"chunks": (3, 1, 100)}, {"compression": "gzip", "shuffle": True}])
@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i1", ">i2"])
def test_storage_that_the_library_reads(cpu, tmp_path, storage, dtype):
    data = np.round(tone() * 10).astype(dtype)
    check_twin(cpu, write_h5(tmp_path / "a.h5", data, **storage), data)


@pytest.mark.parametrize(("kind", "bits"), [(h5py.h5t.STD_B8LE, 8), (h5py.h5t.STD_B16LE, 16)])
def test_bitfields(cpu, tmp_path, kind, bits):
    data = levels(tone(), bits).astype(f"u{bits // 8}")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"data", kind, h5py.h5s.create_simple(data.shape))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, data, mtype=kind)
        file["data"].attrs.update(HEADER)
    check_twin(cpu, tmp_path / "a.h5", data)


@pytest.mark.parametrize("products_per_chunk", [1, 3])
def test_polarisations(cpu, tmp_path, bitshuffle, products_per_chunk):
    data = levels(np.concatenate([tone(seed=s, sigmas=6.0 * (s == 1)) for s in range(4)], axis=1), 8)
    path = write_h5(tmp_path / "a.h5", data.astype("f4"), chunks=(2, products_per_chunk, 600), **bitshuffle())
    check_twin(cpu, path, data[:, :1] + data[:, 1:2])


@pytest.mark.parametrize("name", ["B0329", np.bytes_("B0329"), np.array([b"B0329"])])
def test_attributes(cpu, tmp_path, name):
    attributes = {"source_name": name, "nfpc": np.int32(1024), "nchans": 5, "src_raj": 1.5, "tsamp": [10]}
    cpu.search(write_h5(tmp_path / "a.h5", tone(channels=2048).astype("f4"), attributes))
    assert [(c["source"], c["ra_deg"], c["dec_deg"]) for c in cpu.candidates()] == [("B0329", 22.5, None)]
    ending = cpu.observations()[0]
    assert (ending["header"]["nchans"], ending["plan"]["coarse_size"]) == (2048, 1024)


def test_a_damaged_chunk_is_a_gap(both, tmp_path, bitshuffle):
    path = write_h5(tmp_path / "a.h5", tone().astype("f4"), chunks=(2, 1, 1000), **bitshuffle())
    with h5py.File(path) as file:
        chunk = file["data"].id.get_chunk_info_by_coord((4, 0, 0))
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset + 12)
        file.write(b"\xff" * 200)
    assert len(errors(both.search(path, status=1))) == 1
    assert [c["valid_fraction"] for c in both.candidates()] == [0.875]
    ending = both.observations()[0]
    assert ending["status"] == "partial"
    assert [(gap["spectra"], gap["channels"]) for gap in ending["not_searched"]] == [([4, 5], [0, 999])]


def test_randomly_damaged_chunks_never_crash(cpu, tmp_path, bitshuffle):
    clean = write_h5(
        tmp_path / "a.h5", levels(tone(), 4).astype("f4"), chunks=(1, 1, 2003), **bitshuffle(256)
    )
    with h5py.File(clean) as file:
        chunks = [file["data"].id.get_chunk_info(i) for i in range(16)]
    random = np.random.default_rng(3)
    paths = [tmp_path / f"{i}.h5" for i in range(40)]
    for path in paths:
        content = bytearray(clean.read_bytes())
        for chunk in chunks[::2]:
            content[chunk.byte_offset + random.integers(random.choice([20, chunk.size]))] ^= 0xFF
        path.write_bytes(content)
    cpu.search(*paths, status=1)
    assert len(cpu.observations()) == 40
    assert all(o["spectra_searched"] >= 8 for o in cpu.observations())


@pytest.mark.parametrize("libver", ["earliest", ("v110", "v110")])
@pytest.mark.parametrize(
    "most", [(16, 1, None), (None, 1, None), (None, 1, 80000), (32, 2, 200000), (16, None, 80000)]
)
def test_axes_that_can_grow(cpu, tmp_path, bitshuffle, libver, most):
    data = np.roll(tone(channels=80000), 40000, axis=2).astype("f4")
    path = write_h5(
        tmp_path / "a.h5", data, libver=libver, chunks=(8, 1, 32768), maxshape=most, **bitshuffle()
    )
    check_twin(cpu, path, data)


def test_a_chunk_that_was_never_written_is_a_gap(cpu, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("data", (16, 1, 2003), "f4", chunks=(4, 1, 2003), compression="gzip")
        dataset[:12] = tone()[:12]
        dataset.attrs.update(HEADER)
    cpu.search("a.h5", status=1)
    (ending,) = cpu.observations()
    assert (ending["status"], [gap["spectra"] for gap in ending["not_searched"]]) == ("partial", [[12, 15]])


def test_signed_samples_in_a_bitfield(cpu, tmp_path):
    data = np.round(tone() * 10).astype("i1")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"data", h5py.h5t.STD_B8LE, h5py.h5s.create_simple(data.shape))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, data, mtype=h5py.h5t.STD_B8LE)
        file["data"].attrs.update(HEADER)
    check_twin(cpu, tmp_path / "a.h5", data)


def test_samples_in_another_file_are_part_of_the_content(cpu, tmp_path):
    layout = h5py.VirtualLayout((16, 1, 2003), "f8")
    layout[:] = h5py.VirtualSource("samples.h5", "data", layout.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("data", layout).attrs.update(HEADER)
    for sigmas in [0, 6, 6]:
        write_h5(tmp_path / "samples.h5", tone(sigmas=sigmas))
        cpu.search("a.h5")
    assert [ending["candidates"] for ending in cpu.observations()] == [0, 1]


def test_a_file_on_which_the_library_spins_fails_alone(cpu, tmp_path):
    path = write_h5(tmp_path / "a.h5", tone())
    content = bytearray(path.read_bytes())
    # The heap of strings is a list of objects, each with its size. Free space of size 0 never ends.
    free = content.index(b"GCOL") + 16 + 16 + 8
    content[free : free + 16] = bytes(16)
    path.write_bytes(content)
    (error,) = errors(cpu.search(path, write_h5(tmp_path / "b.h5", tone()), "--no-join", status=1))
    assert "a.h5" in error and "damaged" in error
    assert [(o["status"], o["candidates"]) for o in cpu.observations()] == [("failed", 0), ("complete", 1)]


def test_damaged_metadata_fails_alone(cpu, tmp_path):
    clean = write_h5(tmp_path / "good.h5", tone(channels=1000).astype("f4"), chunks=(8, 1, 500))
    content = clean.read_bytes()
    described = content.index(b"source_name")
    paths = [tmp_path / f"{i}.h5" for i in range(48)]
    for i, path in enumerate(paths):
        path.write_bytes(content[: described - 8 + i] + b"\xff" + content[described - 7 + i :])
    cpu.search(*paths, clean, status=1)
    assert cpu.observations()[-1]["inputs"] == [str(clean)]
    assert (cpu.observations()[-1]["status"], cpu.observations()[-1]["candidates"]) == ("complete", 1)


def test_the_daemon_outlives_a_crash_of_its_library_process(cpu, tmp_path, serve):
    daemon = serve(cpu, "", "{watch: incoming, settle_s: 0, wait_s: 0}")
    for count in [1, 2]:
        write_h5(tmp_path / "a.h5", tone(seed=count)).rename(daemon.incoming / f"{count}.h5")
        assert [o["status"] for o in cpu.await_observations(count)] == ["complete"] * count
        lists = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
        (child,) = " ".join(path.read_text() for path in lists).split()
        os.kill(int(child), signal.SIGKILL)
    daemon.stop()
