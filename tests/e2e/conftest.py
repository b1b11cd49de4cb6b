from contextlib import ExitStack

import pytest

from harness import Server, tiny_model


@pytest.fixture(scope="module")
def server():
    """The tiny hybrid, shared by a module's tests."""
    with Server(tiny_model(), "-c 8192 -np 4") as running:
        yield running


@pytest.fixture
def serve():
    """Starts servers that last for one test: `serve("window", "-np 2")`."""
    with ExitStack() as stack:
        yield lambda kind="hybrid", flags="": stack.enter_context(Server(tiny_model(kind), flags))
