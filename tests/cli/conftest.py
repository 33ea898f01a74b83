import os
from pathlib import Path

import pytest
from program import Daemon, Program, run


@pytest.fixture(scope="session")
def gpu_absence(tmp_path_factory):
    """Why there is no GPU, or None."""
    folder = tmp_path_factory.mktemp("probe")
    (folder / "probe.yaml").write_text("{backend: gpu, inputs: [{watch: in}]}")
    result = run("serve", "--check", "--config", "probe.yaml", cwd=folder)
    return result.stderr.strip() if result.returncode else None


@pytest.fixture(params=["cpu", "gpu"])
def both(request, tmp_path, gpu_absence):
    """The program on each back end."""
    if request.param == "gpu" and gpu_absence:
        pytest.skip(gpu_absence)
    return Program(tmp_path, request.param)


@pytest.fixture
def cpu(tmp_path):
    return Program(tmp_path, "cpu")


@pytest.fixture
def serve():
    """Starts daemons, and kills any that a failed test leaves."""
    daemons = []

    def start(program, settings="", *inputs, **how):
        daemons.append(Daemon(program, settings, *inputs, **how))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.process.kill()
        daemon.process.wait()


@pytest.fixture
def samples():
    if not os.environ.get("BEAMSIFT_SAMPLE_DATA"):
        pytest.skip("BEAMSIFT_SAMPLE_DATA is not set")
    return Path(os.environ["BEAMSIFT_SAMPLE_DATA"]).resolve()
