"""What only the Windows build does, under Wine."""

import json
import os
import subprocess

import pytest

from conversation import noise
from harness import REPRISE, ROOT, Server, free_port, tiny_model
from tool_chat import TEMPLATE

COMPILER = ROOT / ".conda-mingw/bin/x86_64-w64-mingw32-gcc"
# An agent that writes a variable and its arguments, each with a null after it.
STAND_IN = r"""
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
int wmain(int count, wchar_t** words) {
  FILE* out = fopen("given", "wb");
  words[0] = _wgetenv(L"ANTHROPIC_BASE_URL");
  for (int i = 0; i < count; ++i) fwrite(words[i], 2, wcslen(words[i]) + 1, out);
  return 7;
}
"""


@pytest.fixture
def launch(tmp_path):
    def run(program, *arguments):
        command = [COMPILER, "-municode", "-xc", "-", "-o", tmp_path / program]
        subprocess.run(command, input=STAND_IN, text=True, check=True)
        port = free_port()
        flags = ["-m", tiny_model(), "--port", str(port), "--cache-dir", "cache"]
        flags += ["--chat-template-file", TEMPLATE]
        result = subprocess.run(
            [REPRISE, "launch", "claude", *flags, "--", *arguments],
            cwd=tmp_path,
            env=os.environ | {"WINEPATH": f"Z:{tmp_path}"},
            timeout=120,
        )
        assert result.returncode == 7
        assert "stopping" in (tmp_path / "cache/launch/server.log").read_text()
        url, *given, _ = (tmp_path / "given").read_bytes().decode("utf-16-le").split("\0")
        assert url.startswith(f"http://127.0.0.1:{port}/client/claude-")
        return given

    return run


def test_a_program_gets_its_arguments_as_they_are(launch):
    words = ["", "a b", json.dumps({"k": 'a "b" \\'}), "C:\\folder\\", "%OS%", "模型", "a\nb"]
    assert launch("claude.exe", *words) == words


def test_a_batch_file_runs_none_of_its_arguments(launch, tmp_path):
    """There is no % among them, since Wine 8's cmd.exe expands it by rules of its own."""
    (tmp_path / "claude.cmd").write_text('@"%~dp0node.exe" %*\r\n')
    words = ["a b", 'model="x"', '" & echo x > ran & "', "a|b", "C:\\folder\\", "^"]
    assert launch("node.exe", *words) == words
    assert not (tmp_path / "ran").exists()


def test_the_cache_is_in_the_users_local_data():
    with Server(tiny_model(), "--cache-disk 64", environment={"XDG_CACHE_HOME": ""}) as server:
        assert "AppData\\Local\\reprise" in server.log()


def test_a_program_of_the_same_user_has_the_owners_scope_without_the_token():
    with Server(tiny_model()) as server:
        server.next_logprobs(noise(50, 0))
        command = [REPRISE, "status", "--json", "--port", str(server.port)]
        (model,) = json.loads(subprocess.check_output(command))["models"]
        assert model["totals"]["requests"] == 1


def test_a_busy_port_is_named():
    with Server(tiny_model()) as server:
        command = [REPRISE, "-m", tiny_model(), "--port", str(server.port)]
        assert "port is in use" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_slot_is_not_saved_to_a_device(tmp_path):
    with Server(tiny_model(), f"--slot-save-path {tmp_path}") as server:
        server.next_logprobs(noise(50, 0), id_slot=0)
        status, answer = server.call("/slots/0?action=save", {"filename": "nul"})
        assert (status, answer["error"]["param"]) == (400, "filename")
