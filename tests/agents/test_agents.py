"""The agents themselves run a tool loop against the server. `make agents` runs this."""

import json
import os
import socket
import subprocess
from itertools import pairwise

import pytest
from dictator import dictator

from harness import Server, tiny_model
from tool_chat import TEMPLATE, call

STEPS = 5
MOST_READ_AGAIN = 16


# Each writes the configuration in docs/agents.md. It returns the command, and a call of the agent's
# shell tool, with its arguments out of the schema's order and any number oddly spelled.
def pi(home, url):
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none"}
    provider["models"] = [{"id": "local", "reasoning": True, "contextWindow": 65536}]
    write(home / ".pi/agent/models.json", json.dumps({"providers": {"reprise": provider}}))
    command = ["pi", "--offline", "--model", "reprise/local", "-p"]
    return command, lambda line: call("bash", timeout="60.0", command=line)


def opencode(home, url):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}}
    provider["models"] = {"local": {"limit": {"context": 65536, "output": 8192}}}
    settings = {"model": "reprise/local", "provider": {"reprise": provider}}
    write(home / ".config/opencode/opencode.json", json.dumps(settings))
    return ["opencode", "run"], lambda line: call("bash", timeout="6e4", command=line)


def codex(home, url):
    settings = f"""
        model = "local"
        model_provider = "reprise"
        model_context_window = 65536
        [model_providers.reprise]
        name = "Reprise"
        base_url = "{url}"
    """
    write(home / ".codex/config.toml", settings)
    # Its own sandbox needs privileges that a container may lack, and the commands are this test's.
    command = ["codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access"]
    return command, lambda line: call("exec_command", login="false", cmd=line)


def write(path, text):
    path.parent.mkdir(parents=True)
    path.write_text(text)


@pytest.mark.parametrize("agent", [pi, opencode, codex])
def test_a_tool_loop_reads_only_what_is_new(agent, tmp_path):
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "the agents may run only where there is no network"
    home, work, replies = tmp_path / "home", tmp_path / "work", []
    work.mkdir()
    # A recurrent state cannot be rewound, so any fork shows. It also reads long prompts fastest.
    flags = f"-np 2 --chat-template-file '{TEMPLATE}'"
    with (
        Server(tiny_model("recurrent"), flags) as server,
        dictator(server, replies) as (url, steps),
    ):
        command, shell = agent(home, url)
        for n in range(STEPS):
            replies.append(f"step {n}\n</think>\n\n" + shell(f"echo {n} | tee -a steps.txt"))
        replies.append("that is all\n</think>\n\nFinished.")
        result = subprocess.run(
            [*command, "Count to five."],
            cwd=work,
            env={"HOME": str(home), "PWD": str(work), "PATH": os.environ["PATH"]},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        report = result.stdout + result.stderr + server.log()

    assert (result.returncode, len(steps)) == (0, STEPS + 1), report
    assert "Finished." in result.stdout
    assert (work / "steps.txt").read_text().split() == [str(n) for n in range(STEPS)]
    # A reply's last token is chosen and not read.
    again = [max(0, old.prompt + old.reply - 1 - new.cached) for old, new in pairwise(steps)]
    print(f"\n{agent.__name__}: first prompt {steps[0].prompt}, read again {again}")
    assert max(again) <= MOST_READ_AGAIN, report
