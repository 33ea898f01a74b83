"""Every kernel in the program fits the oldest card that it is built for. This needs no card.

The driver compiles the program's PTX when it first runs on such a card, and ptxas does the same here. The
shapes of launches are checked as they are made, by launch() in gpu/device/launch.cuh.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from program import BINARY

OLDEST = "sm_75"
MOST_THREADS, MOST_REGISTERS, MOST_SHARED_BYTES, MOST_PARAMETER_BYTES = 1024, 65536, 48 << 10, 4096
# launch() refuses a larger block for a kernel that has no launch bounds.
USUAL_THREADS = 256


def cuda_tool(name):
    from_pip = [folder for path in sys.path for folder in Path(path).glob("nvidia/*/bin")]
    folders = [os.environ["PATH"], "/usr/local/cuda/bin", *map(str, from_pip)]
    return shutil.which(name, path=":".join(folders))


def faults(ptx):
    """Returns how many kernels a PTX file has, and what is past a limit."""
    command = [
        cuda_tool("ptxas"),
        "--verbose",
        "--gpu-name",
        OLDEST,
        "--output-file",
        ptx.with_suffix(".cubin"),
    ]
    report = subprocess.run([*command, ptx], capture_output=True, text=True, check=False)
    if report.returncode != 0:
        return 0, [line for line in report.stderr.splitlines() if " info " not in line]
    heads = dict(re.findall(r"\.entry (\w+)\(([^{]*)\{", ptx.read_text()))
    used = dict(re.findall(r"Compiling entry function '(\w+)'.*?(Used [^\n]*)", report.stderr, re.DOTALL))
    assert used.keys() == heads.keys()

    def number(pattern, text, default=0):
        found = re.search(pattern, text)
        return int(found[1]) if found else default

    found = []
    for name, head in heads.items():
        threads = number(r"\.(?:max|req)ntid (\d+)", head, USUAL_THREADS)
        # Registers are handed out in eights, and the parameters follow 352 bytes of the driver's own.
        registers = threads * 8 * -(-number(r"(\d+) registers", used[name]) // 8)
        parameter_bytes = number(r"(\d+) bytes cmem\[0\]", used[name]) - 352
        for what, value, most in [
            ("threads", threads, MOST_THREADS),
            ("threads on a multiprocessor", threads * number(r"\.minnctapersm (\d+)", head), MOST_THREADS),
            ("registers", registers, MOST_REGISTERS),
            ("bytes of shared memory", number(r"(\d+) bytes smem", used[name]), MOST_SHARED_BYTES),
            ("bytes of parameters", parameter_bytes, MOST_PARAMETER_BYTES),
        ]:
            if value > most:
                found.append(f"{name}: {value} {what}")
    return len(heads), found


pytestmark = pytest.mark.skipif(not cuda_tool("ptxas"), reason="the CUDA Toolkit is not installed")


def test_every_kernel_fits_the_oldest_card(tmp_path):
    if b".nv_fatbin" not in BINARY.read_bytes():
        pytest.skip("the program was built without CUDA")
    subprocess.run([cuda_tool("cuobjdump"), "--extract-ptx", "all", BINARY], cwd=tmp_path, check=True)
    results = [faults(ptx) for ptx in tmp_path.glob(f"*.{OLDEST}.ptx")]
    assert [fault for _, found in results for fault in found] == []
    sources = (Path(__file__).parents[2] / "gpu").glob("*/*.cu*")
    assert sum(count for count, _ in results) >= sum(path.read_text().count("__global__") for path in sources)


@pytest.mark.parametrize(
    ("bounds", "body", "fault"),
    [
        (".maxntid 2048, 1, 1", "", "2048 threads"),
        (".maxntid 256, 1, 1 .minnctapersm 5", "", "1280 threads on a multiprocessor"),
        ("", ".shared .b32 a[12289]; st.volatile.shared.b32 [a], 0;", "shared"),
        ("", ".reg .b32 a; redux.sync.add.s32 a, a, 0xffffffff;", "sm_80"),
    ],
)
def test_a_kernel_past_a_limit_is_noticed(tmp_path, bounds, body, fault):
    ptx = tmp_path / "a.ptx"
    ptx.write_text(f".version 7.0\n.target {OLDEST}\n.address_size 64\n.entry k() {bounds} {{ {body} ret; }}")
    assert fault in " ".join(faults(ptx)[1])
