"""What a request may take of the server's memory, and what if there is none. Linux only."""

import json
import resource
import sys
from pathlib import Path

import pytest

import models
from conversation import words
from harness import MIB, ONE_WORD, REPRISE, Server, tiny_model
from pictures import image_part, png_of

CHAT = "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "hi"}], "max_tokens": 1}
ONE = {"prompt": "a", "n_predict": 1}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
plain_allocator = pytest.mark.skipif(
    b"__asan_init" in REPRISE.read_bytes(),
    reason="ASan keeps freed memory, and aborts under a limit on the address space",
)


def compact(body):
    return json.dumps(body, separators=(",", ":")).encode()


def growth(server, path, data):
    """The status, the reply's size, and the bytes that the request adds to the peak."""
    server.ok("/completion", ONE)
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
    before = server.peak_memory()
    with server.request(path, data) as response:
        size = len(response.read())
    return response.status, size, server.peak_memory() - before


LARGE = {
    "text as a bias": ("/completion", 200, lambda: ONE | {"logit_bias": {"1 " * 500_000: 1}}),
    "many biases": ("/completion", 200, lambda: ONE | {"logit_bias": [[400, -0.5]] * 100_000}),
    "candidates": ("/completion", 200, lambda: ONE | ONE_WORD | {"n_predict": 400, "n_probs": 100}),
    "prose": ("/tokenize", 200, lambda: {"content": words(200_000, 0)}),
    "pieces": ("/tokenize", 200, lambda: {"content": "1 " * 100_000, "with_pieces": True}),
    "tokens to spell": ("/detokenize", 200, lambda: {"tokens": [1] * MIB}),
    "tokens to read": ("/completion", 400, lambda: {"prompt": [1] * MIB}),
    "empty arrays": ("/completion", 400, lambda: ONE | {"other": [[]] * MIB}),
    "stop strings": ("/completion", 400, lambda: ONE | {"stop": ["abcdef"] * 200_000}),
    "samplers": ("/completion", 400, lambda: ONE | {"samplers": "k" * MIB}),
}


@plain_allocator
@pytest.mark.parametrize("case", LARGE)
def test_a_request_takes_twenty_times_its_size_and_its_reply(serve, case):
    path, expected, body = LARGE[case]
    data = compact(body())
    status, reply, grown = growth(serve("attention", "-c 1024 --cache-ram 0"), path, data)
    assert status == expected
    assert grown < 20 * len(data) + 4 * reply + 8 * MIB


def test_the_biases_of_a_token_add_up(server):
    biases = [[400, 1], [401, False], [400, 2], [401, 5]]
    settings = server.ok("/completion", ONE | {"logit_bias": biases})["generation_settings"]
    assert settings["logit_bias"] == [{"bias": 3, "token": 400}, {"bias": None, "token": 401}]


def test_values_that_would_be_copied_past_all_room_are_refused(server):
    call = {"function": {"name": "f", "arguments": "[" + "0," * (2 * MIB) + "0]"}}
    status, answer = server.call(CHAT, {"messages": [{"role": "assistant", "tool_calls": [call]}]})
    assert (status, answer["error"]["message"]) == (400, "body: would take more than 1024 MiB")


@pytest.fixture
def seeing():
    projector = models.projector()
    with Server(tiny_model(), f"-c 1024 --mmproj '{projector}'") as server:
        yield server


def showing(file):
    return HELLO | {"messages": [{"role": "user", "content": [image_part(file)]}]}


def blank(side):
    return png_of(side, side, bytes(side * (side // 8 + 1)), depth=1, colour=0)


def test_a_small_file_does_not_decode_to_a_huge_one(seeing):
    progressive_jpeg = b"\xff\xd8\xff\xc2\0\x0b\x08\0\x60\0\x60\x01\x01\x11\0"  # its header alone
    for file, reason in (
        (blank(8192), "too many for a file of"),
        (progressive_jpeg + b"\xff\xda" * 501, "over 500 scans"),
    ):
        prompt = seeing.ok("/apply-template", showing(file))["prompt"]
        assert reason in prompt.partition(" left out: ")[2]


@plain_allocator
def test_a_png_is_inflated_only_as_far_as_its_pixels_go(seeing):
    seeing.ok(CHAT, showing(png_of(96, 96, bytes(96 * (96 * 3 + 1)))))
    status, _, grown = growth(seeing, CHAT, compact(showing(png_of(96, 96, bytes(256 * MIB)))))
    assert status == 200
    assert grown < 32 * MIB


@plain_allocator
def test_a_request_that_memory_is_short_for_gets_503(seeing):
    bodies = [
        HELLO | {"padding": "a" * (20 * MIB)},
        HELLO | {"json_schema": {"type": "boolean"}},
        HELLO | {"grammar": 'root ::= "a"'},
        showing(blank(4096)),
    ]
    seeing.ok(CHAT, HELLO)
    pid = seeing.process.pid
    mapped = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
    soft, hard = resource.prlimit(pid, resource.RLIMIT_AS)
    resource.prlimit(pid, resource.RLIMIT_AS, (mapped + 200 * MIB, hard))
    for body in bodies:
        status, answer = seeing.call(CHAT, body)
        assert (status, "out of memory" in answer["error"]["message"]) == (503, True)
    seeing.ok(CHAT, HELLO)
    resource.prlimit(pid, resource.RLIMIT_AS, (soft, hard))
    for body in bodies[:3]:
        seeing.ok(CHAT, body)
