"""Without keys, people who call one server do not share its cache."""

import http.client
import json
import os
import pty
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from conversation import noise
from harness import ONE_WORD, REPRISE, Server, tiny_model
from waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to call as other users")
BODY = {"prompt": noise(300, 0), "n_predict": 1} | ONE_WORD
OWNER, ALICE, BOB = 0, 60001, 60002


def connect(server, user):
    """A socket belongs to the user who made it."""
    os.seteuid(user)
    try:
        link = socket.socket()
    finally:
        os.seteuid(0)
    link.connect(("127.0.0.1", server.port))
    return link


def is_cached(server, user, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.sock = connect(server, user)
        connection.request("POST", "/completion", json.dumps(BODY), headers or {})
        return json.load(connection.getresponse())["timings"]["cache_n"] > 0


@needs_root
@pytest.mark.parametrize("flags", ["", "--sleep-idle-seconds 600"], ids=["alone", "routed"])
def test_each_user_has_a_cache_that_outlasts_a_restart(tmp_path, flags):
    flags += f" -c 2048 --cache-disk 64 --cache-dir {tmp_path}"
    with Server(tiny_model(), flags) as server:
        assert server.next_logprobs(BODY["prompt"])[1] == 300  # with the token
        assert is_cached(server, OWNER)
        assert not is_cached(server, ALICE, {"X-Reprise-Scope": "0" * 32})
        assert is_cached(server, BOB, {"X-Api-Key": server.token})
    with Server(tiny_model(), flags) as server:
        assert [is_cached(server, user) for user in (OWNER, ALICE, BOB)] == [True, True, False]


@needs_root
def test_a_flag_gives_everybody_one_cache(serve):
    server = serve(flags="-c 2048 --cache-share-keys")
    assert [is_cached(server, user) for user in (ALICE, OWNER, BOB)] == [False, True, True]


@pytest.mark.parametrize("resets", [False, True], ids=["closed", "reset"])
def test_a_caller_that_left_before_being_identified_gets_no_scope(serve, tmp_path, resets):
    """Linux reports a closed socket as root's, and an address's scope would be nobody's."""
    server = serve(flags=f"-c 2048 --slot-save-path {tmp_path}")
    server.next_logprobs(BODY["prompt"], id_slot=0)
    server.process.send_signal(signal.SIGSTOP)
    os.waitpid(server.process.pid, os.WUNTRACED)
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        link.sendall(b"POST /slots/0?action=save HTTP/1.1\r\nContent-Length: 17\r\n\r\n")
        link.sendall(b'{"filename": "a"}')
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "before the server could tell whose it is" in server.log())
    assert list(tmp_path.iterdir()) == []


def test_the_token_is_printed_to_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    command = [REPRISE, "-m", tiny_model(), "-c", "512", "--port", "0", "--cache-dir", tmp_path]
    with subprocess.Popen(command, stderr=theirs) as process, open(ours) as terminal:
        os.close(theirs)
        line = next(line for line in terminal if "token=" in line or "token is in" in line)
        process.terminate()
        process.wait()
    assert line.strip().endswith("/?token=" + (tmp_path / "token").read_text().strip())


def test_idle_connections_sleep_until_the_stop(serve):
    def wakeups():
        threads = Path(f"/proc/{server.process.pid}/task").glob("*/status")
        return [
            int(t.read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0]) for t in threads
        ]

    server = serve("attention", "-c 512 --timeout 600")
    with ExitStack() as stack:
        before = sum(wakeups())
        for start in (b"", b"POST /completion HTTP/1.1\r\nContent-Length: 9\r\n\r\n") * 50:
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(start)
        time.sleep(2)
        assert sum(wakeups()) - before < 100 * 8
        assert server.stop() == 0
