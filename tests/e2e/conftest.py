import subprocess
from contextlib import ExitStack

import pytest

from harness import REPRISE, Server, tiny_model
from tool_chat import TEMPLATE


@pytest.fixture(scope="module")
def server():
    """The tiny hybrid, shared by a module's tests."""
    with Server(tiny_model(), "-c 8192 -np 4") as running:
        yield running


@pytest.fixture(scope="module")
def tool_server():
    """The same with a template that has tools."""
    with Server(tiny_model(), f"-c 8192 -np 4 --chat-template-file '{TEMPLATE}'") as running:
        yield running


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streams(request):
    """Runs a test for a whole reply and for a streamed one."""
    return request.param


@pytest.fixture
def serve():
    """Starts servers that last for one test: `serve("window", "-np 2")`."""
    with ExitStack() as stack:
        yield lambda kind="hybrid", flags="": stack.enter_context(Server(tiny_model(kind), flags))


@pytest.fixture
def refusal():
    """Runs a command line that must not start, and returns its errors and warnings."""

    def run(*arguments):
        command = [REPRISE, "--port", "0", "-lv", "2", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        return result.stderr

    return run
