"""Every command and kind of request, on a disk that is full, read-only or slow."""

import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_erase import files_with

from answers import prefilled_for
from conversation import noise
from faulty_disk import FaultyDisk
from harness import MIB
from test_replay import first_step, send_back
from tool_chat import TEMPLATE
from waiting import wait_until

FLAGS = f"--chat-template-file '{TEMPLATE}'"
OPENING = noise(100, 0)
KEPT, ERASED = (OPENING + noise(200, seed) for seed in (1, 2))
HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 2}


def holds(disk, tokens):
    return bool(files_with(disk.path, struct.pack("<8i", *tokens[150:158])))


@pytest.fixture
def disk(tmp_path):
    return FaultyDisk(tmp_path)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A folder with two conversations and a slot file, and a chat whose reply it remembers."""
    disk = FaultyDisk(tmp_path_factory.mktemp("stored"))
    with disk.serve("window", FLAGS) as server:
        step = first_step(server, 0)
        for prompt in (ERASED, KEPT):
            server.next_logprobs(prompt)
        server.ok("/slots/0?action=save", {"filename": "kept"})
    return disk.path, step


@pytest.fixture(params=["full", "read-only", "slow"])
def state(request):
    return request.param


@pytest.fixture(params=["at the start", "in mid-run"])
def server(request, disk, stored, state):
    shutil.copytree(stored[0], disk.path, dirs_exist_ok=True)
    if request.param == "at the start":
        disk.become(state)
    with disk.serve("window", FLAGS) as running:
        if request.param == "in mid-run":
            running.ok("/slots/0?action=restore", {"filename": "kept"})
            running.ok("/slots/0?action=erase", {"cache_salt": "empty"})
            disk.become(state)
        yield running


def test_what_it_holds_is_served_and_no_request_fails(server, disk, stored, state):
    assert prefilled_for(server, [*ERASED, 400]) <= 2
    assert send_back(server, stored[1], 1)[1] < 40
    for path in ("/v1/chat/completions", "/v1/messages", "/cache/explain"):
        server.ok(path, HELLO)
    server.ok("/v1/responses", {"input": "Hello", "max_output_tokens": 16})
    for path in ("/health", "/metrics", "/slots", "/cache/state"):
        server.ok(path)
    assert server.ok("/slots/0?action=restore", {"filename": "kept"})["n_restored"] == 300
    before = (disk.path / "kept").read_bytes()
    status, _ = server.call("/slots/0?action=save", {"filename": "kept"})
    assert status == 200 or (state != "slow" and (disk.path / "kept").read_bytes() == before)
    assert not list(disk.path.glob(".partial*"))
    for action in ("list", "verify"):
        assert disk.cache(action).returncode == 0
    assert "damaged" not in server.log()


def test_erasing_works_or_says_that_it_did_not(server, disk, state):
    server.next_logprobs(ERASED)
    if state == "read-only":
        for _ in range(2):
            status, answer = server.call("/slots/0?action=erase", {})
            assert (status, "not erased" in answer["error"]["message"]) == (500, True)
        assert holds(disk, ERASED)
        disk.set()
    assert server.ok("/slots/0?action=erase", {})["n_erased"] == 300
    assert not holds(disk, ERASED)
    assert prefilled_for(server, [*KEPT, 400]) <= 2
    assert prefilled_for(server, ERASED) >= 200


def test_clearing_works_or_says_that_it_did_not(server, disk, state):
    server.next_logprobs(ERASED)
    cleared = disk.cache("clear")
    if state == "read-only":
        assert (cleared.returncode, "not cleared" in cleared.stderr) == (1, True)
        return
    assert cleared.returncode == 0, cleared.stderr
    wait_until(lambda: "cleared from outside" in server.log())
    assert not holds(disk, ERASED)
    assert prefilled_for(server, ERASED) == 300


def test_a_disk_that_was_full_from_the_start_has_nothing_to_erase(disk):
    disk.set(capacity=0)
    with disk.serve("attention") as server:
        assert [prefilled_for(server, KEPT) for _ in range(2)] == [300, 1]
        assert server.ok("/slots/0?action=erase", {})["n_erased"] == 300
        disk.set()
        server.next_logprobs(KEPT)
    with disk.serve("attention") as server:
        assert prefilled_for(server, KEPT) == 1


@pytest.mark.parametrize("kind", ["attention", "window"])
def test_a_budget_above_the_disk_keeps_the_newest_and_leaves_room(disk, kind):
    disk.set(capacity=4 * MIB)
    with disk.serve(kind, "--cache-ram 0") as server:
        for seed in range(16):
            server.next_logprobs(noise(400, seed))
        assert "full" not in server.log()
    assert 2 * MIB < disk.used() <= 0.9 * 4 * MIB
    with disk.serve(kind) as server:
        assert prefilled_for(server, [*noise(400, 15), 400]) <= 2
        assert prefilled_for(server, noise(400, 0)) == 400


def test_a_look_up_that_outlasts_two_seconds_is_waited_for(disk):
    """Until it has timed a prefill, the server gives this prompt half a minute."""
    chat = noise(3000, 0)
    with disk.serve("attention") as server:
        server.next_logprobs(chat)
    with disk.serve("attention") as server, ThreadPoolExecutor() as pool:
        wait_until(lambda: server.ok("/cache/state")["trees"]["disk"])
        disk.set(index_hangs=True)
        asked = pool.submit(server.next_logprobs, chat)
        wait_until(lambda: server.ok("/cache/state")["waiting"] or asked.done())
        disk.set()
        assert asked.result()[1] == 1


def test_a_disk_that_hangs_is_not_called_damaged(disk):
    with disk.serve("attention") as server:
        for seed in range(3, 6):
            server.next_logprobs(noise(300, seed))
        disk.set(index_hangs=True)
        cache = server.ok("/completion", {"prompt": KEPT, "n_predict": 1})["cache"]
        disk.set()
        assert "the disk is slow to answer" in server.log()
    assert (cache["cause"], cache["read"]) == ("unavailable", 300)
