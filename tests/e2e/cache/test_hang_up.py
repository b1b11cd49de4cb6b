"""Closing the terminal saves the conversations."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from answers import prefilled_for
from conversation import noise
from harness import REPRISE, Server, tiny_model

CHAT = noise(600, 0)


def flags_for(folder):
    return f"-c 2048 -t 1 --cache-dir {folder} --cache-disk 64"


@pytest.mark.parametrize("routed", ["", "--sleep-idle-seconds 600"], ids=["alone", "routed"])
def test_a_closed_terminal_saves_although_the_log_is_gone(tmp_path, routed):
    terminal, own_end = os.openpty()
    start = tmp_path / "start"
    start.write_text(f'#!/bin/sh\nexec setsid -c {REPRISE} "$@" <>{os.ttyname(own_end)} >&0 2>&0\n')
    start.chmod(0o755)
    with Server(tiny_model(), f"{flags_for(tmp_path)} {routed}", start) as server:
        server.next_logprobs(CHAT)
        os.close(own_end)
        os.close(terminal)
        while server.process.poll() is None:  # a shell sends it to the whole job too
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(server.process.pid, signal.SIGHUP)
                server.process.wait(0.01)
    with Server(tiny_model(), flags_for(tmp_path)) as server:
        assert prefilled_for(server, [*CHAT, 400]) <= 2


def test_nohup_keeps_it_running(tmp_path):
    start = tmp_path / "start"
    start.write_text(f'#!/bin/sh\nexec nohup {REPRISE} "$@"\n')
    start.chmod(0o755)
    with Server(tiny_model(), flags_for(tmp_path), start) as server:
        server.process.send_signal(signal.SIGHUP)
        assert prefilled_for(server, CHAT) == 600
        assert "stopping" not in server.log()
