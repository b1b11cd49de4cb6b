"""`reprise launch`, with a stand-in for each agent. `make agents` runs the real ones."""

import json
import os
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import tomllib

import models
from harness import REPRISE, Server, free_port, tiny_model
from tool_chat import TEMPLATE
from waiting import wait_until

LEAST_CONTEXTS = {
    "claude": 65536,
    "codex": 24576,
    "opencode": 24576,
    "pi": 49152,
    "qwen": 65536,
    "aider": 8192,
}
AGENTS = list(LEAST_CONTEXTS)
TOOLS = f"--chat-template-file '{TEMPLATE}'"
# It says in one line what it was given, and then does what each line of its input says.
STAND_IN = """
import json, os, signal, sys, urllib.request
from pathlib import Path
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # which nohup ignores
files = {str(p): p.read_text() for p in Path(os.environ["TMPDIR"]).glob("*/*")}
print(json.dumps({"arguments": sys.argv[1:], "environment": dict(os.environ), "files": files,
                  "pid": os.getpid()}), flush=True)
def post(path, body):
    url = os.environ["ANTHROPIC_BASE_URL"] + path
    urllib.request.urlopen(url, json.dumps(body | {"n_predict": 1}).encode()).read()
def ask(**fields):
    post("/completion", {"prompt": [400] * 300} | fields)
def chat(text):
    system = {"role": "system", "content": "Be brief. " * 100}
    post("/v1/chat/completions", {"messages": [system, {"role": "user", "content": text}]})
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


class Launch(subprocess.Popen):
    def given(self):
        line = self.stdout.readline()
        assert line, self.stderr.read()
        return json.loads(line)

    def do(self, line):
        print(line, file=self.stdin, flush=True)
        assert self.stdout.readline() == "done\n"

    def end(self, line=""):
        """The exit status, and what launch said."""
        _, said = self.communicate(line, timeout=120)
        return self.returncode, said


@pytest.fixture
def launch(tmp_path):
    for folder in "bin", "tmp", "home":
        (tmp_path / folder).mkdir()
    (tmp_path / "stand_in.py").write_text(STAND_IN)
    for name in AGENTS:
        script = tmp_path / "bin" / name
        script.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{tmp_path}/stand_in.py" "$@"\n')
        script.chmod(0o755)
    own = {"PATH": tmp_path / "bin", "TMPDIR": tmp_path / "tmp", "HOME": tmp_path / "home"}
    own["XDG_CACHE_HOME"] = tmp_path / "cache"
    started = []

    def start(*words, **environment):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [REPRISE, "launch", *map(str, words)]
        environment = os.environ | own | environment
        started.append(Launch(command, env=environment, text=True, process_group=0, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.terminate()
    assert not list((tmp_path / "home").iterdir())


@pytest.fixture(scope="module")
def server():
    with Server(tiny_model(), TOOLS) as running:
        yield running


def own_server(port, agent="claude"):
    return [agent, "-m", tiny_model(), *shlex.split(TOOLS), "-np", 1, "-t", 1, "--port", port]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


ODD_NAME = 'a "b" \\ $(c) <url>'
ODD_KEY = "k'$HOME\\"


@pytest.fixture(scope="module")
def odd_server():
    environment = {"LLAMA_ARG_ALIAS": ODD_NAME, "LLAMA_API_KEY": ODD_KEY}
    with Server(tiny_model(), f"-c 66560 {TOOLS}", environment=environment) as running:
        yield running


def told(agent, given):
    """The address, model, key and context size as the agent reads them."""
    environment, arguments = given["environment"], given["arguments"]
    files = {Path(path).name: text for path, text in given["files"].items()}
    if agent == "claude":
        assert "ANTHROPIC_API_KEY" not in environment
        names = "BASE_URL", "MODEL", "AUTH_TOKEN"
        url, model, key = (environment[f"ANTHROPIC_{name}"] for name in names)
        return url + "/v1", model, key, int(environment["CLAUDE_CODE_MAX_CONTEXT_TOKENS"])
    if agent == "codex":
        lines = [a.removeprefix("--config=") for a in arguments if a.startswith("--config=")]
        settings = tomllib.loads("\n".join(lines))
        provider = settings["model_providers"][settings["model_provider"]]
        key = environment[provider["env_key"]]
        return provider["base_url"], settings["model"], key, settings["model_context_window"]
    if agent == "opencode":
        provider = json.loads(environment["OPENCODE_CONFIG_CONTENT"])["provider"]["reprise"]
        options, model = provider["options"], provider["models"]["local"]
        return options["baseURL"], model["id"], options["apiKey"], model["limit"]["context"]
    if agent == "pi":
        provider = json.loads(files["reprise.js"].partition(",")[2].removesuffix(");"))
        [model], key = provider["models"], environment[provider["apiKey"][1:]]
        return provider["baseUrl"], model["id"], key, model["contextWindow"]
    if agent == "qwen":
        settings = json.loads(given["files"][environment["QWEN_CODE_SYSTEM_SETTINGS_PATH"]])
        [model] = settings["modelProviders"]["openai"]
        context = model["generationConfig"]["contextWindowSize"]
        return model["baseUrl"], model["id"], environment[model["envKey"]], context
    options = json.loads(files["settings.yml"])[0]["extra_params"]
    model = arguments[0].removeprefix("--model=")
    context = json.loads(files["metadata.json"])[model]["max_input_tokens"]
    return options["api_base"], model.removeprefix("openai/"), options["api_key"], context


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_is_told_of_the_running_server(agent, launch, odd_server, tmp_path):
    own = ["--help", "two words", "", "$(x)", "--"]
    flags = ["--port", odd_server.port, "--api-key", ODD_KEY]
    process = launch(agent, *flags, "--", *own, ANTHROPIC_API_KEY="real", no_proxy="intranet")
    given = process.given()
    url, *rest = told(agent, given)
    assert re.fullmatch(rf"{odd_server.url}/client/{agent}-\w+/v1", url)
    assert rest == [ODD_NAME, ODD_KEY, 66560]
    assert ("X-Reprise-Keep-Tools" in json.dumps(given)) == (agent == "codex")
    assert given["arguments"][-len(own) :] == own
    assert ODD_KEY not in " ".join(given["arguments"])  # which other users can see
    assert given["environment"]["NO_PROXY"] == "intranet,127.0.0.1"
    assert [p.stat().st_mode & 0o777 for p in (tmp_path / "tmp").iterdir()] == [0o700]
    assert process.end("sys.exit(7)")[0] == 7
    assert not list((tmp_path / "tmp").iterdir())
    assert listens(odd_server.port)


def test_settings_that_a_variable_already_gives_are_kept(launch, server, tmp_path):
    own = '{"permission": {"z": "deny", "a": "ask"}, "model": "theirs"} // a comment'
    (tmp_path / "system.json").write_text(own)
    variables = {"OPENCODE_CONFIG_CONTENT": own}
    variables["QWEN_CODE_SYSTEM_SETTINGS_PATH"] = tmp_path / "system.json"
    inline = launch("opencode", "--port", server.port, **variables).given()["environment"]
    [file] = launch("qwen", "--port", server.port, **variables).given()["files"].values()
    for settings in json.loads(inline["OPENCODE_CONFIG_CONTENT"]), json.loads(file):
        assert list(settings["permission"]) == ["z", "a"]
        assert settings["model"] != "theirs"


def test_its_own_server_stops_with_the_agent_and_has_saved_its_state(launch, tmp_path):
    port = free_port()
    for reused in False, True:
        process = launch(*own_server(port), "-n", 500)
        assert process.given()["environment"]["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] == "500"
        status, said = process.end("ask()")
        assert (status, listens(port)) == (0, False)
        tokens = int(re.search(r"1 request reused (\d+) of 300 prompt tokens", said)[1])
        assert (tokens > 0, f"{tokens} came from the disk" in said) == (reused, reused)
        assert "listening" not in said
    log = tmp_path / "cache/reprise/launch/server.log"
    assert (log.read_text().count("stopping"), log.stat().st_mode & 0o777) == (2, 0o600)


def test_only_this_agents_requests_are_counted(launch, server):
    process = launch("claude", "--port", server.port, "-m", tiny_model(), "-c", 9)
    twin, idle = launch("claude", "--port", server.port), launch("claude", "--port", server.port)
    for each in process, twin, idle:
        each.given()
    server.ok("/completion", {"prompt": [401] * 50, "n_predict": 1})
    twin.do("ask(prompt=[402] * 70)")
    _, said = process.end("ask()")
    assert "no effect: -c\n" in said
    assert "1 request reused 0 of 300 prompt tokens" in said
    assert "claude sent no prompt" in idle.end()[1]


def test_a_saving_is_split_by_its_source_and_names_its_measure(launch):
    _, said = launch(*own_server(0), "-m", tiny_model("attention")).end(
        "chat('Name three fruits. ' * 9)\nchat('What time is it?')\nchat('What time is it?')"
    )
    reused = int(re.search(r"3 requests reused (\d+) of", said)[1])
    parts = re.search(r"(\d+) came from the disk or a bucket, (\d+) from other .* and (\d+) ", said)
    disk, other, own = map(int, parts.groups())
    assert (disk, other + own) == (0, reused)
    assert 300 < other < own  # the system prompt, and that with the question
    assert "against no cache at all" in said


def test_the_summary_outlasts_a_swap_and_a_sleep(launch, tmp_path):
    (tmp_path / "models").mkdir()
    for kind in "attention", "hybrid":
        shutil.copy(tiny_model(kind), tmp_path / "models")
    flags = f"{TOOLS} --models-dir '{tmp_path}/models' --models-max 1 --sleep-idle-seconds 1"
    with Server(None, flags) as router:
        process = launch("claude", "--port", router.port, "-a", "hybrid")
        process.given()
        process.do("ask(model='hybrid')")
        router.ok("/completion", {"model": "attention", "prompt": [401] * 50, "n_predict": 1})
        process.do("ask(model='hybrid')")
        wait_until(lambda: router.ok("/cache/state?model=hybrid")["status"] == "sleeping")
        assert "2 requests reused 0 of 600 prompt tokens" in process.end()[1]


@pytest.mark.parametrize(
    ("agent", "resume"),
    [
        ("claude", ["--continue"]),
        ("codex", ["resume", "--last", "--include-non-interactive"]),
        ("aider", ["--restore-chat-history"]),
    ],
)
def test_the_last_line_resumes_the_session(agent, resume, launch, odd_server):
    flags = ["--port", str(odd_server.port), "-a", ODD_NAME + "'s", "--api-key"]
    _, said = launch(agent, "--hf-token=secret", *flags, ODD_KEY, "--", "Make it blue.").end()
    program, *words = shlex.split(said.splitlines()[-1])
    assert Path(shutil.which(program)).samefile(REPRISE)
    assert words == ["launch", agent, "--hf-token=KEY", *flags, "KEY", "--", *resume]


@pytest.mark.parametrize(("agent", "least"), LEAST_CONTEXTS.items())
def test_a_small_context_is_refused_before_the_model_loads(agent, least, launch):
    status, said = launch(*own_server(0, agent), "-c", least - 1).end()
    assert (status, "loading" in said) == (1, False)
    assert f"Pass -c {least}" in said


def test_the_context_is_fitted_for_the_agent(launch):
    """The margin leaves no memory, so the context is the least that the fit may choose."""
    flags = ["-m", tiny_model("attention"), "-dev", "none", "--fit-target", 1 << 24]
    for agent in "claude", "pi":
        given = launch(*own_server(0, agent), *flags).given()
        assert told(agent, given)[-1] == LEAST_CONTEXTS[agent]


@pytest.mark.parametrize(
    ("flags", "agent", "cure"),
    [
        (
            f"{TOOLS} -c 32768",
            "claude",
            "Restart the server with -c 65536.* codex or opencode or aider$",
        ),
        (
            "",
            "codex",
            "chat template of attention.gguf has none.*--chat-template-file.* launch aider$",
        ),
        (
            f"{TOOLS} -c 4096 --override-kv llama.context_length=int:4096",
            "pi",
            "trained for 4096. Choose another model$",
        ),
    ],
    ids=["context", "template", "training"],
)
def test_a_server_that_cannot_serve_the_agent_is_refused(flags, agent, cure, launch, serve):
    process = launch(agent, "--port", serve("attention", flags).port)
    given, said = process.communicate(timeout=120)
    assert (process.returncode, given) == (1, "")
    assert re.search(cure, said), said


def test_an_encoder_is_refused(launch):
    encoder = models.encoder("embedder")
    status, said = launch("aider", "-m", encoder, "-fa", "off", "--port", 0).end()
    assert (status, said.endswith("Choose a chat model\n")) == (1, True), said


def test_agents_get_the_settings_for_a_local_model(launch, server):
    """`make agents` shows that the real ones obey these."""

    def file(agent, name):
        files = launch(agent, "--port", server.port).given()["files"]
        return next(text for path, text in files.items() if path.endswith(name))

    model = json.loads(file("aider", "settings.yml"))[1]
    assert model["name"] == "openai/hybrid.gguf"
    assert [model[k] for k in ("use_temperature", "use_repo_map", "edit_format")] == [
        False,
        True,
        "diff",
    ]
    assert '"thinkingLevelMap": {"off": "none"}' in file("pi", "reprise.js")
    assert '"modalities":{"image":false}' in file("qwen", "overlay.json")


def test_a_server_lasts_until_the_last_agent_ends(launch):
    port = free_port()
    first, second = launch(*own_server(port)), launch(*own_server(port))
    assert first.given()["pid"] != second.given()["pid"]
    third = launch("claude", "--port", port)
    third.given()
    ends = [first.end(), second.end()]
    assert sum("loading" in said and "runs on" in said for _, said in ends) == 1
    third.do("ask()")
    assert third.end()[0] == 0
    wait_until(lambda: not listens(port))


def test_ctrl_c_and_ctrl_z_are_the_agents(launch):
    before = signal.signal(signal.SIGTSTP, signal.SIG_DFL)  # a script may have it ignored
    process = launch(*own_server(0))
    signal.signal(signal.SIGTSTP, before)
    pid = process.given()["pid"]
    process.do("signal.signal(signal.SIGINT, lambda *_: None)")
    os.killpg(process.pid, signal.SIGINT)
    process.do("ask()")
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED | os.WNOHANG)[1]))
    process.send_signal(signal.SIGCONT)
    process.do("ask()")
    assert process.end()[0] == 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_nothing_outlives_a_launch_that_is_ended(how, launch, tmp_path):
    port = free_port()
    process = launch(*own_server(port))
    process.given()
    process.do("ask()")
    process.send_signal(how)
    assert process.wait() == (-how if how == signal.SIGKILL else 128 + how)
    wait_until(lambda: not listens(port))
    assert "stopping" in (tmp_path / "cache/reprise/launch/server.log").read_text()
    if sys.platform == "linux":
        assert select.select([process.stdout], [], [], 60)[0]  # the agent's end closes it


def test_a_named_port_must_suit(launch, server, odd_server):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as other:
        Thread(target=other.serve_forever).start()
        ends = [launch("pi", "--port", other.server_port).end()]
        other.shutdown()
    ends.append(launch("pi", "--port", server.port, "-m", tiny_model("window")).end())
    ends.append(launch("pi", "--port", odd_server.port).end())
    ends.append(launch("pi", "--port", odd_server.port, "--api-key", "wrong").end())
    problems = ["is not Reprise", "another model, hybrid.gguf", "needs a key", "refuses this key"]
    for (status, said), problem in zip(ends, problems, strict=True):
        assert (status, problem in said) == (1, True), said


@pytest.mark.parametrize(
    ("words", "path", "advice"),
    [
        ([], None, "claude|codex|opencode|pi|qwen|aider"),
        (["vim"], None, "name an agent"),
        (["codex", "-m", "none.gguf"], "/nowhere", "npm install -g @openai/codex"),
        (["claude", "--resume"], None, "go after --"),
        (["claude", "-m", "none.gguf"], None, "none.gguf"),
    ],
)
def test_a_mistake_is_named(words, path, advice, launch):
    status, said = launch(*words, LLAMA_ARG_PORT="0", **({"PATH": path} if path else {})).end()
    assert status == 1
    assert advice in said.splitlines()[-1]
