"""Runs the Python tutorials, and checks that each block prints what its page shows.

A page's `pycon` blocks are a session at Python's prompt. They are compared as the other tutorials are.
"""

import doctest
import os
import subprocess
import sys

import pytest
from test_tutorials import PORTS, TUTORIALS, agrees, blocks

pytest.importorskip("beamsift")

NEXT = "-- next --"


@pytest.mark.parametrize("name", ["find-an-frb", "run-a-seti-cadence", "run-the-daemon"])
def test_a_python_tutorial(tmp_path, name):
    session = "\n".join(blocks((TUTORIALS / f"{name}-in-python.md").read_text(), "pycon"))
    for address in PORTS.values():
        session = session.replace(address, "127.0.0.1:0")
    steps = doctest.DocTestParser().get_examples(session)
    script = "".join(f"exec(compile({step.source!r}, 'page', 'single'))\nprint({NEXT!r})\n" for step in steps)
    # The pages show the results of the CPU.
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "COLUMNS": "200"}
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    for step, printed in zip(steps, result.stdout.split(NEXT + "\n")[:-1], strict=True):
        assert agrees(step.want.splitlines(), printed), f">>> {step.source}{printed}"
    assert len(steps) > 5
