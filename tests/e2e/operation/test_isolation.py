"""What one caller, or a change on the disk, must not do to the others."""

import http.client
import json
import os
import shutil
import signal
import socket
import stat
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from answers import BOUND, cold, distance
from conversation import noise, words
from harness import MIB, ROOT, Server, generated, tiny_model
from waiting import wait_until

CHAT = "/v1/chat/completions"


def connect(server, start):
    link = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    link.sendall(start)
    return link


def post(path, size):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n".encode()


def trickle_until(link, has_ended):
    for _ in range(300):
        with suppress(OSError):
            link.send(b"a")
        time.sleep(0.1)
        if has_ended():
            return
    pytest.fail("it never ended")


def peek(link):
    link.setblocking(False)
    with suppress(BlockingIOError):
        return link.recv(4096)


@pytest.mark.parametrize("seed", range(3))
def test_the_infill_sampler_keeps_to_a_grammar_and_a_schema(server, seed):
    body = {"prompt": "a", "n_predict": 64, "seed": seed, "samplers": ["infill"]}
    assert len(server.ok("/completion", body | {"grammar": "root ::= .{30}"})["content"]) == 30
    schema = {"json_schema": {"enum": [["one", 2], ["three"]]}, "n_predict": 600}
    assert (
        json.loads(server.ok("/completion", body | schema)["content"])
        in schema["json_schema"]["enum"]
    )


def test_the_longest_chain_of_references_does_not_crash(server):
    links = 4900  # a schema may have 20,000 values
    chain = {str(n): {"properties": {"a": {"$ref": f"#/$defs/{n + 1}"}}} for n in range(links)}
    schema = {"$defs": chain | {str(links): {}}, "$ref": "#/$defs/0"}
    status, _ = server.call("/completion", {"prompt": "a", "n_predict": 1, "json_schema": schema})
    assert status in (200, 400)
    assert server.call("/health")[0] == 200


def test_a_grammar_is_cut_short_within_one_token(server):
    # The bias forces a mask of all tokens, which has no bound on its time in llguidance.
    body = {"prompt": "a", "top_k": 0, "logit_bias": [["1", 100]]}
    status, answer = server.call(
        "/completion", body | {"grammar": "root ::= " + "[a-z ]?" * 12_000}
    )
    assert (status, answer["error"]["message"]) == (400, "grammar: takes too long for one token")


def test_stored_text_is_quoted_only_to_the_owner(tmp_path):
    def chat(text):
        return {"messages": [{"role": "user", "content": words(200, 0) + text}], "max_tokens": 1}

    def seen_by(caller, guess):
        probe = chat(f" is {guess}")
        answers = [caller.ok("/cache/explain", probe), caller.ok(CHAT, probe)["cache"]]
        return answers[0]["fork"], json.dumps([answers, caller.ok("/cache/state")])

    with Server(tiny_model(), f"-c 2048 --cache-dir {tmp_path}") as owner:
        owner.ok(CHAT, chat(" is a secret"))
        owner.ok(CHAT, chat(" is no secret"))
        assert "no secret" in json.dumps(owner.ok("/cache/state"))
        for guess, token in {"?": "", "!": "Bearer", "#": "Bearer " + "0" * 32}.items():
            fork, all_text = seen_by(owner.sending({"Authorization": token}), guess)
            assert (fork["message"], fork["now"][0]) == (0, guess)
            assert '"was"' not in all_text
            assert "secret" not in all_text
    file = tmp_path / "token"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with Server(tiny_model(), f"-c 512 --cache-dir {tmp_path}") as again:
        assert again.token == owner.token == file.read_text().strip()


def overwrite(path):
    other = generated("other", ROOT / "tools/tiny_model.py", "--seed", "1", "attention")
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(other.read_bytes()[-(before.st_size // 4) :])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [overwrite, lambda path: os.truncate(path, 100)])
def test_a_model_that_changes_stops_the_server_and_poisons_nothing(tmp_path, change):
    live, prompt = tmp_path / "live.gguf", noise(300, 1)
    shutil.copy(tiny_model("attention"), live)
    flags = f"-c 1024 --cache-dir {tmp_path / 'cache'} --cache-disk 64"
    server = Server(live, flags)
    server.next_logprobs(noise(200, 0))
    change(live)
    with suppress(OSError):
        assert server.call("/completion", {"prompt": prompt, "n_predict": 1})[0] >= 500
    assert server.process.wait(30) == 1
    assert "live.gguf has changed" in server.log()
    with Server(tiny_model("attention"), flags) as server:
        top, prefilled = server.next_logprobs([*prompt, 400])
        assert prefilled == 301
        assert distance(top, cold(server, [*prompt, 400])) < BOUND


def test_a_model_that_is_only_moved_or_replaced_goes_on(tmp_path):
    live, moved = tmp_path / "live.gguf", tmp_path / "moved.gguf"
    shutil.copy(tiny_model("attention"), live)
    with Server(live, "-c 512") as server:
        expected = cold(server, noise(20, 0))
        for change in (lambda: live.chmod(0o600), lambda: live.rename(moved), moved.unlink):
            change()
            assert cold(server, noise(20, 0)) == expected


def test_a_trickling_client_does_not_hold_up_the_stop(serve):
    server = serve("attention", "-c 512 --timeout 600")
    with connect(server, post("/tokenize", MIB)) as link:
        time.sleep(0.2)
        server.process.send_signal(signal.SIGTERM)
        trickle_until(link, lambda: server.process.poll() is not None)


@pytest.mark.parametrize(
    ("start", "status"),
    [(b"GET /health HTTP/1.1\r\nX: ", b"400"), (post("/tokenize", MIB), b"408")],
)
def test_headers_and_bodies_have_deadlines(serve, start, status):
    with connect(serve("attention", "-c 512 --timeout 1"), start) as link:
        answers = []
        trickle_until(link, lambda: answers.append(peek(link)) or answers[-1])
        assert answers[-1].split()[1] == status


def test_a_body_that_no_route_takes_is_refused_before_it_is_sent(serve):
    server = serve("attention", "-c 512 --api-key k")
    for path, key, status in (("/health", "", b"401"), ("/nowhere", "k", b"404")):
        head = post(path, 50 * MIB).replace(b"Host", f"x-api-key: {key}\r\nHost".encode())
        with connect(server, head) as link:
            assert link.recv(4096).split()[1] == status


@pytest.mark.parametrize("connection", ["keep-alive", "close"])
def test_a_refusal_reaches_a_client_that_is_still_sending(serve, connection):
    server = serve("attention", "-c 512 --api-key k").sending({"Connection": connection})
    keyed, body = server.sending({"x-api-key": "k"}), bytes(64 * MIB)  # more than sockets buffer
    assert server.call("/tokenize", body)[0] == 401
    assert keyed.call("/nowhere", body)[0] == 404
    assert keyed.call("/tokenize", body * 3)[0] == 413


def test_a_refused_body_is_not_read_as_a_request(server):
    inner = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    link = connect(server, post("/nowhere", len(inner)) + inner * 2)
    with link, link.makefile("rb") as answers:
        assert answers.read().count(b"HTTP/1.1 ") == 1


def test_the_next_request_is_not_read_as_a_missing_body(serve, tmp_path):
    server = serve("attention", f"-c 512 --slot-save-path '{tmp_path}'")
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as link:
        for method, path in [("POST", "/slots/0?action=erase"), ("GET", "/health")]:
            link.putrequest(method, path)
            link.endheaders()
            with link.getresponse() as response:
                assert (response.status, response.read()[:1]) == (200, b"{")


def is_all_read(server):
    """Whether no socket of the server's port has bytes on their way."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    port = f":{server.port:04X}"
    return all(row[4] == "00000000:00000000" for row in rows if port in row[1] + row[2])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("keys", "stalled"), [("a", [99] * 5), ("a,b", [80] * 3)])
def test_all_bodies_together_have_a_bound_and_a_key_its_share(serve, keys, stalled):
    server = serve("attention", f"-c 512 --timeout 600 --api-key {keys}")
    first, last = (server.sending({"x-api-key": key}) for key in (keys[0], keys[-1]))
    head = post("/tokenize", 100 * MIB).replace(b"Host", b"x-api-key: a\r\nHost")
    large = b" " * (20 * MIB) + b"{}"
    with ExitStack() as stack:
        for size in stalled:
            stack.enter_context(connect(server, head + bytes(size * MIB)))
        wait_until(lambda: is_all_read(server))
        status, answer = first.call("/tokenize", large)
        assert (status, "512 MiB" in answer["error"]["message"]) == (503, True)
        assert first.tokens("a")
        assert last.call("/tokenize", large)[0] == (503 if keys == "a" else 200)
    wait_until(lambda: first.call("/tokenize", large)[0] == 200)
