"""Two servers behind nginx, with the configuration that docs/team.md gives."""

import copy
import grp
import os
import pwd
import re
import signal
import subprocess
from contextlib import closing, suppress

import pytest

from answers import BOUND, cold, distance
from conversation import noise
from harness import ONE_WORD, ROOT, free_port
from shared_store import Fleet
from waiting import wait_until

GRID_STEP = 512  # the least that it can be: one micro-batch


def configuration(port, servers):
    text = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/team.md").read_text(), re.S)[1]
    addresses = (f"127.0.0.1:{server.port}" for server in servers)
    text = re.sub(r"gpu\d\.internal:8080", lambda _: next(addresses), text)
    assert text.count("listen") == text.count("listen 8080;") == 1
    text = text.replace("listen 8080;", f"listen 127.0.0.1:{port};")
    kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    user = f"{pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name}"
    one_process = f"user {user}; daemon off; master_process off; pid pid; events {{}}"
    return f"{one_process} http {{ access_log off; {folders} {text} }}"


def is_healthy(server):
    with suppress(OSError):
        return server.call("/health")[0] == 200


@pytest.fixture
def balanced(tmp_path):
    """The fleet, its servers, and the balancer as if it were one of them."""
    with Fleet(tmp_path) as fleet:
        servers = [fleet.start(), fleet.start()]
        front = copy.copy(servers[0])
        front.port = free_port()
        (tmp_path / "nginx.conf").write_text(configuration(front.port, servers))
        command = ["nginx", "-p", tmp_path, "-c", tmp_path / "nginx.conf", "-e", "stderr"]
        fleet.callback(fleet.enter_context(subprocess.Popen(command)).kill)
        wait_until(lambda: is_healthy(front))
        yield fleet, servers, front


def served(server):
    return server.ok("/slots")[0]["n_past"]


def turn(client, chat):
    body = {"prompt": chat, "n_predict": 30, "return_tokens": True} | ONE_WORD
    answer = client.ok("/completion", body)
    return chat + answer["tokens"], answer["cache"]["home"]


def test_conversations_spread_out_and_each_stays_where_it_is(balanced):
    _, servers, front = balanced
    for seed in range(24):
        client = front.sending({"X-Session-Id": f"chat {seed}"})
        chat, _ = turn(client, noise(30, seed))
        assert turn(client, chat + noise(5, 0))[1] == "engine"
    assert all(served(server) > 0 for server in servers)


def test_killing_a_server_in_mid_reply_costs_at_most_a_grid_step(balanced):
    fleet, servers, front = balanced
    client, chat = front.sending({"X-Session-Id": "ours"}), []
    for seed in range(3):
        chat, _ = turn(client, chat + noise(900, seed))
    survivor, victim = sorted(servers, key=served)
    assert served(survivor) == 0
    wait_until(lambda: fleet.has_checkpoint(len(chat) - 1))  # the user reads the reply

    chat += noise(100, 3)
    body = {"prompt": chat, "n_predict": 4000} | ONE_WORD
    with closing(client.stream("/completion", body)) as events:
        next(events)
        victim.stop(signal.SIGKILL)
    top, prefilled = client.next_logprobs(chat)
    assert prefilled <= 101 < GRID_STEP
    assert served(survivor) == len(chat)
    assert distance(top, cold(survivor, chat)) < BOUND
