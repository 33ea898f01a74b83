import os
import shutil
from pathlib import Path

import pytest
from page import open_chromium
from program import Daemon, Program, Server, run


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
def started():
    """Kills any server that a test leaves."""
    servers = []

    def keep(server):
        servers.append(server)
        return server

    yield keep
    for server in servers:
        server.process.kill()
        server.process.wait()


@pytest.fixture
def serve(started):
    return lambda program, settings="", *inputs, **how: started(Daemon(program, settings, *inputs, **how))


@pytest.fixture
def view(started):
    return lambda program, *flags: started(
        Server(program, ["view", "out", "--http", "127.0.0.1:0", *flags], "info: serving")
    )


@pytest.fixture
def samples():
    if not os.environ.get("BEAMSIFT_SAMPLE_DATA"):
        pytest.skip("BEAMSIFT_SAMPLE_DATA is not set")
    return Path(os.environ["BEAMSIFT_SAMPLE_DATA"]).resolve()


@pytest.fixture(scope="module")
def chromium():
    pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not on the path")
    with open_chromium() as browser:
        yield browser
