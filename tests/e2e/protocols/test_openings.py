"""The system prompt and tools are prefilled once: when warmed, and whichever tools are allowed."""

import json

import pytest

from clients import QUESTION
from conversation import words
from tool_chat import SCHEMA, SMALL_SCHEMA, SMALL_VALUES

CHAT = "/v1/chat/completions"
FUNCTIONS = [{"name": "zoom", "parameters": SCHEMA}, {"name": "turn", "parameters": SMALL_SCHEMA}]


def request(route, system, turns):
    if route == CHAT:
        opening = [{"role": "system", "content": system}]
        return {"messages": opening + turns, "tools": [{"function": f} for f in FUNCTIONS]}
    if route == "/v1/responses":
        return {"instructions": system, "tools": FUNCTIONS} | ({"input": turns} if turns else {})
    tools = [{"name": f["name"], "input_schema": f["parameters"]} for f in FUNCTIONS]
    return {"system": system, "tools": tools} | ({"messages": turns} if turns else {})


@pytest.mark.parametrize("route", [CHAT, "/v1/responses", "/v1/messages"])
def test_the_first_request_after_warming_prefills_only_its_turn(tool_server, route):
    system = words(700, route)
    warmed = tool_server.ok(route, request(route, system, []) | {"max_tokens": 0})["timings"]
    assert (warmed["prompt_n"] > 700, warmed["predicted_n"]) == (True, 0)
    first = tool_server.ok(route, request(route, system, QUESTION) | {"max_tokens": 1})["timings"]
    assert first["prompt_n"] <= len(tool_server.tokens(tool_server.render(QUESTION)))


def test_warming_serves_a_template_without_a_system_role(serve, tmp_path):
    template = tmp_path / "users.jinja"
    template.write_text("{% for m in messages if m.role != 'system' %}{{ m.content }};{% endfor %}")
    server = serve(flags=f"--chat-template-file {template}")
    opening = [{"role": "system", "content": words(300, 0)}]
    server.ok(CHAT, {"messages": opening, "max_tokens": 0})
    first = server.ok(CHAT, {"messages": opening + QUESTION, "max_tokens": 1})["timings"]
    assert first["prompt_n"] <= len(server.tokens(server.render(QUESTION))) + 2


@pytest.mark.parametrize("route", [CHAT, "/v1/responses"])
def test_allowed_tools_narrow_the_calls_and_leave_the_prompt(tool_server, route):
    body = request(route, words(100, route), QUESTION) | {"parallel_tool_calls": False}
    body["chat_template_kwargs"] = {"enable_thinking": False}
    tool_server.ok(route, body | {"max_tokens": 0})
    tool = {"function": {"name": "turn"}} if route == CHAT else {"name": "turn"}
    allowed = {"mode": "required", "tools": [{"type": "function"} | tool]}
    choice = {"type": "allowed_tools"} | ({"allowed_tools": allowed} if route == CHAT else allowed)
    for seed in range(4):
        reply = tool_server.ok(
            route, body | {"tool_choice": choice, "max_tokens": 200, "seed": seed}
        )
        (call,) = reply.get("output") or reply["choices"][0]["message"]["tool_calls"]
        call = call.get("function", call)
        assert (call["name"], reply["timings"]["prompt_n"] < 24) == ("turn", True)
        assert json.loads(call["arguments"]) in SMALL_VALUES
