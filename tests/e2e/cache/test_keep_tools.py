"""X-Reprise-Keep-Tools: a request for a summary gets its conversation's tools back."""

import json

import pytest
from test_explain import REAL_TEMPLATES

from chat_apis import APIS, RESPONSES, body_for, said
from conversation import system, tool, user, words
from harness import Server, tiny_model
from tool_chat import TEMPLATE, call, say
from waiting import wait_until

KEEP = {"X-Reprise-Keep-Tools": "1"}
TOOLS = ["zoom", "pan"]
SUM_UP = said(words(100, "sum up"))


def work(server, api=RESPONSES, steps=3, size=600, **fields):
    """A tool loop. Returns its history, which ends with a result that the model has not seen."""
    messages = [system(words(300, 0)), user(50, 0)]
    for step in range(steps):
        raw = f"{words(20, step)}\n</think>\n\n" + call("zoom", path=f"file{step}")
        server.ok(api, body_for(api, messages, TOOLS) | say(server, raw) | fields)
        function = {"name": "zoom", "arguments": json.dumps({"path": f"file{step}"})}
        calls = [{"id": "call_0", "type": "function", "function": function}]
        messages += [
            {"role": "assistant", "reasoning_content": words(20, step), "tool_calls": calls},
            tool(size if step + 1 < steps else 20, step),
        ]
    return messages


def compaction(messages, api=RESPONSES, **fields):
    """As Codex asks: the same instructions and history, one more message, and an empty list."""
    choice = {"tool_choice": "auto", "parallel_tool_calls": False} if api == RESPONSES else {}
    return body_for(api, [*messages, SUM_UP]) | {"max_tokens": 4} | choice | fields


def assert_kept(cache):
    assert (cache.get("tools_kept"), cache["cause"]) == (True, "appended")
    assert cache["read"] < 200 < 1500 < cache["reused"]


@pytest.mark.parametrize("api", APIS)
def test_a_compaction_prefills_only_what_is_new(tool_server, api):
    body = compaction(work(tool_server, api, cache_salt=api), api, cache_salt=api)
    explain, keeping = f"/cache/explain?route={api}", tool_server.sending(KEEP)
    plain = tool_server.ok(explain, body)
    assert (plain["cause"], plain["reused"], "tools_kept" in plain) == ("tools_changed", 0, False)
    assert_kept(keeping.ok(explain, body))
    assert_kept(keeping.ok(api, body)["cache"])


def test_it_answers_as_with_tool_choice_none_and_calls_nothing(tool_server):
    salt, keeping = {"cache_salt": "none"}, tool_server.sending(KEEP)
    messages = work(keeping, **salt)
    greedy = {"max_tokens": 20, "temperature": 0} | salt
    kept = keeping.ok(RESPONSES, compaction(messages, **greedy))
    explicit = body_for(RESPONSES, [*messages, SUM_UP], TOOLS) | {"tool_choice": "none"} | greedy
    again = tool_server.ok(RESPONSES, explicit)
    assert again["cache"]["cause"] == "repeated"
    assert [item["content"] for item in again["output"]] == [i["content"] for i in kept["output"]]

    forced = say(keeping, "hm\n</think>\n\n" + call("zoom", path="a"))
    output = keeping.ok(RESPONSES, compaction(messages, **forced, **salt))["output"]
    assert [item["type"] for item in output] == ["reasoning", "message"]


def test_other_requests_are_left_alone(tool_server):
    salt, keeping = {"cache_salt": "alone"}, tool_server.sending(KEEP)
    messages = work(keeping, **salt)
    for body in (
        compaction(messages, cache_salt="another scope"),
        compaction([messages[0], user(50, "another task"), *messages[2:]], **salt),
        body_for(RESPONSES, messages[:2]) | salt,
        body_for(RESPONSES, messages, ["pan"]) | salt,
    ):
        assert keeping.ok("/cache/explain", body).get("tools_kept") is None
    required = compaction(messages, tool_choice="required", **salt)
    assert keeping.call(RESPONSES, required)[0] == 400


def test_tools_are_not_kept_at_the_cost_of_the_summarys_room(serve):
    server = serve(flags=f"-c 4096 --chat-template-file '{TEMPLATE}'").sending(KEEP)
    messages = work(server)
    cache = server.ok("/cache/explain", compaction(messages))
    for spare in (100, -50):
        more = user(4096 - cache["reused"] - cache["read"] - spare, "more")
        answer = server.ok(RESPONSES, compaction([*messages, more], cache_prompt=False))
        assert "tools_kept" not in answer["cache"]


def test_they_outlast_a_sleep_and_a_restart_but_not_an_erase(tmp_path):
    flags = f"--cache-dir '{tmp_path}' --cache-disk 256 --chat-template-file '{TEMPLATE}'"
    with Server(tiny_model(), f"{flags} --sleep-idle-seconds 1") as server:
        body = compaction(work(server.sending(KEEP)))
        wait_until(lambda: server.ok("/props")["is_sleeping"])
        assert_kept(server.sending(KEEP).ok(RESPONSES, body)["cache"])
    with Server(tiny_model(), f"{flags} --slot-save-path '{tmp_path}'") as server:
        cache = server.sending(KEEP).ok(RESPONSES, body)["cache"]
        assert (cache["tools_kept"], cache["read"] < 200) == (True, True)
        server.ok("/slots/0?action=erase", {})
        assert "tools_kept" not in server.sending(KEEP).ok("/cache/explain", body)
    assert b'"zoom"' not in (tmp_path / "state-v1/index").read_bytes()


@pytest.mark.skipif(
    not REAL_TEMPLATES.is_dir(), reason="set REPRISE_TEMPLATES to models' templates"
)
def test_with_the_template_of_qwen_3_6(serve):
    server = serve(flags=f"--chat-template-file '{REAL_TEMPLATES}/Qwen3.6.jinja'").sending(KEEP)
    assert_kept(server.ok(RESPONSES, compaction(work(server)))["cache"])
