"""The agents themselves work through `reprise launch`. `make agents` runs this."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
import scenarios
from dictator import BYTES_A_TOKEN, Dictator, Step
from history import change, user_text
from scenarios import CONTEXT, OWN

import models
from harness import REPRISE, Server, tiny_model
from pictures import png_of
from tool_chat import TEMPLATE, call

MOST_READ_AGAIN = 16
KEY = "the-servers-key"


@pytest.fixture(autouse=True)
def _only_loopback():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "the agents may run only where there is no network"


def launch(name, plan, proxy, home):
    proxy.steps, proxy.context = list(plan.steps), plan.context
    environment = {"HOME": str(home), "PWD": str(home / "work"), "PATH": os.environ["PATH"]}
    environment |= {"OPENAI_API_KEY": OWN, "ANTHROPIC_API_KEY": OWN}
    flags = ["--port", str(proxy.server_port), "--api-key", KEY]
    earlier = len(proxy.served + proxy.others)
    result = subprocess.run(
        [REPRISE, "launch", name, *flags, "--", *plan.arguments],
        cwd=home / "work",
        env=environment,
        input=plan.typed,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    report = result.stdout + result.stderr + proxy.target.log()
    assert (result.returncode, proxy.steps, proxy.refused) == (0, [], []), report
    assert plan.steps[-1].reply.split(".")[0] in result.stdout, report
    assert f"{name}'s {len(proxy.served + proxy.others) - earlier} request" in result.stderr, report
    assert f" launch {name} " in result.stderr.splitlines()[-1]


def steps_and_costs(served):
    """Each step that has one before it, what the agent changed, and the tokens prefilled again."""
    latest = {}
    for new in served:
        old = latest.get(new.step.is_sub_agents)
        if new.step.name != "compaction":
            latest[new.step.is_sub_agents] = new
        if old:
            known = min(old.prompt + old.written - 1, new.prompt)  # the last token is not prefilled
            changed = change(old.request, old.step.reasoning, new.request)
            yield new, changed, max(0, known - new.cached)


def print_table(name, proxy, costs):
    row = "{:16} {:>6} {:>6} {:>6}  {:18} {}".format
    print("\n" + row(name, "prompt", "read", "again", "cause", "the agent changed"))
    by_step = {new.step.name: (again, changed or "") for new, changed, again in costs}
    for each in proxy.served + proxy.others:
        step = each.step.name if each.step else "side request"
        again, changed = by_step.get(step, ("", ""))
        print(row(step, each.prompt, each.cache["read"], again, each.cache["cause"], changed))


@pytest.mark.parametrize("name", ["claude", "codex", "opencode", "pi", "qwen", "aider"])
def test_an_agent_prefills_only_what_is_new(name, tmp_path):
    home = tmp_path / "home"
    note = home / "work/note.txt"
    note.parent.mkdir(parents=True)
    note.write_text("red\n")
    (home / "work/pages").mkdir()
    for number in range(scenarios.PAGES):
        (home / f"work/pages/{number}").write_text("\n".join(scenarios.page(number)))
    # A recurrent state cannot be rewound, so any fork shows. It also prefills fastest.
    flags = f"-c {CONTEXT} -np 2 --api-key {KEY} --cache-disk 256 --cache-dir '{tmp_path}/cache'"
    flags += f" --chat-template-file '{os.environ.get('TEMPLATE', TEMPLATE)}'"

    with Dictator() as proxy:
        plan = getattr(scenarios, name)(note, f"http://127.0.0.1:{proxy.server_port}/{OWN}")
        proxy.main_tool = plan.main_tool
        for path, text in plan.own_files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
        for launches in plan.launches[:2], plan.launches[2:]:
            with Server(tiny_model("recurrent"), flags) as server:
                proxy.target = server.sending({"Authorization": f"Bearer {KEY}"})
                for each in launches:
                    launch(name, each, proxy, home)

    costs = list(steps_and_costs(proxy.served))
    print_table(name, proxy, costs)
    assert note.read_text() == "blue\n"
    commands = sorted(s.step.name for s in proxy.served if "steps.txt" in str(s.step.reply))
    ran = note.with_name("steps.txt")
    assert sorted(ran.read_text().splitlines() if ran.exists() else []) == commands
    assert {s.request["model"] for s in proxy.served + proxy.others} == {"recurrent.gguf"}
    assert not [request for request in proxy.seen if OWN in request]
    assert {path: (home / path).read_text() for path in plan.own_files} == plan.own_files
    changed_steps = {new.step.name for new, changed, _ in costs if changed}
    assert changed_steps - {"compaction", "summed up"} == set(plan.changes)
    for new, changed, again in costs:
        assert changed or again <= MOST_READ_AGAIN, new.step.name
        # Its tools and system prompt stay, and are more than a third of its first request.
        assert new.cached > proxy.served[0].prompt / 3 or new.step.name == "compaction"
    # Sampling is left to the server, which takes it from the model's file.
    assert not [s.step.name for s in proxy.served if {"temperature", "top_p"} & set(s.request)]
    [compaction] = (s for s in proxy.served if s.step.name == "compaction")
    assert compaction.cache.get("tools_kept", False) == (name == "codex")
    if name == "codex":
        # Only its new text is prefilled, which has a token for each byte here.
        assert compaction.cache["reread"] <= MOST_READ_AGAIN
        assert compaction.cache["read"] < 500 * BYTES_A_TOKEN


@pytest.fixture
def first_request(tmp_path):
    """Runs an agent for one reply, and returns its request."""
    (tmp_path / "work").mkdir()

    def run(name, arguments, main_tool=None, flags=""):
        flags += f" -c {CONTEXT} --api-key {KEY} --chat-template-file '{TEMPLATE}'"
        with Dictator() as proxy, Server(tiny_model("recurrent"), flags) as server:
            proxy.main_tool = main_tool
            proxy.target = server.sending({"Authorization": f"Bearer {KEY}"})
            launch(name, scenarios.Launch(arguments, [Step("first", "Done.")]), proxy, tmp_path)
        return proxy.served[0].request

    return run


def test_pi_can_turn_thinking_off(first_request):
    request = first_request("pi", ["--offline", "--thinking", "off", "-p", "Hello."])
    assert request["reasoning_effort"] == "none"


def test_aider_has_a_map_of_the_repository(first_request, tmp_path):
    (tmp_path / "work/farm.py").write_text("def count_the_sheep():\n    return 9\n")
    for command in ["init", "-q"], ["add", "farm.py"]:
        subprocess.run(["git", *command], cwd=tmp_path / "work", check=True)
    quiet = ["--yes-always", "--no-check-update", "--no-show-release-notes"]
    assert "def count_the_sheep" in user_text(first_request("aider", [*quiet, "-m", "Hello."]))


def test_qwen_sends_images_to_a_model_that_sees_them(first_request, tmp_path):
    (tmp_path / "work/sky.png").write_bytes(png_of(64, 64, bytes(64 * (1 + 3 * 64))))
    projector = models.projector()
    request = first_request("qwen", ["-p", "Look at @sky.png"], "agent", f"--mmproj '{projector}'")
    assert '"image_url"' in json.dumps(request["messages"])


@pytest.mark.parametrize("options", [{}, {"store": False}], ids=["default", "unstored"])
def test_the_ai_sdk_prefills_only_what_is_new(options, tmp_path):
    """Two turns, a restart and a third. By default it sends its history back as references."""
    flags = f"-c 8192 --cache-disk 256 --cache-dir '{tmp_path}' --chat-template-file '{TEMPLATE}'"
    with Dictator() as proxy:
        environment = {"PATH": os.environ["PATH"], "HISTORY": str(tmp_path / "history.json")}
        environment |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{proxy.server_port}/v1"}
        environment |= {"OPENAI_API_KEY": KEY, "OPTIONS": json.dumps(options)}
        for turns in ["", "streams"], ["streams"]:
            with Server(tiny_model("recurrent"), flags) as proxy.target:
                for streams in turns:
                    look = Step("look", "I look.\n\n" + call("look", path="note"))
                    proxy.steps = [look, Step("answer", "It is blue.")]
                    result = subprocess.run(
                        ["node", "--input-type=module"],
                        input=Path(__file__).with_name("ai_sdk.mjs").read_text(),
                        cwd=os.environ["AGENTS"],
                        env=environment | {"STREAMS": streams},
                        capture_output=True,
                        text=True,
                        timeout=300,
                        check=False,
                    )
                    assert (result.stdout, proxy.refused) == ("It is blue.\n", []), result.stderr
    assert ("item_reference" in json.dumps(proxy.served[-1].request)) == (not options)
    again = [tokens for _, _, tokens in steps_and_costs(proxy.served)]
    print("\nthe AI SDK read again:", again)
    assert (len(again), max(again) <= MOST_READ_AGAIN) == (5, True)


def test_a_server_starts_beside_one_with_another_model(tmp_path):
    """It is here because it needs the default port, which is surely free only in this namespace."""
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    flags = ["-m", tiny_model("recurrent"), "-c", "65536", "-n", "4", "-t", "1"]
    flags += ["--chat-template-file", TEMPLATE]
    other = [REPRISE, "-m", tiny_model(), "-c", "512", "--cache-disk", "0"]
    with subprocess.Popen(other, env=environment, stderr=subprocess.PIPE, text=True) as server:
        next(line for line in server.stderr if "listening" in line)
        result = subprocess.run(
            [REPRISE, "launch", "pi", *flags, "--", "--offline", "-p", "Hello."],
            cwd=tmp_path,
            env=environment,
            input="",
            capture_output=True,
            text=True,
            check=False,
        )
        server.terminate()
    assert "has another model, hybrid.gguf, so another server starts" in result.stderr
    assert "pi uses recurrent.gguf" in result.stderr
    assert "1 request reused 0 of" in result.stderr
    assert not list(tmp_path.rglob("*.lease"))
