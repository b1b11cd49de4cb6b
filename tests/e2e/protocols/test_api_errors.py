"""Bad input gets a 4xx that names the field, and the server goes on."""

import copy
import json
import random

import pytest

from fuzz_parts import places

CHAT = "/v1/chat/completions"
HELLO = {"role": "user", "content": "hi"}
RESULTS = {"role": "user", "content": [{"type": "tool_result"}] * 20_001}
SPACES = [
    {"type": "namespace", "name": n, "tools": [{"name": f"f{i}"} for i in range(1025)]}
    for n in "ab"
]


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"messages": None}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": "hi"}, "messages"),
        ({"messages": ["hi"]}, "messages[0]"),
        ({"messages": [HELLO, {"role": "robot", "content": ""}]}, "messages[1].role"),
        ({"messages": [{"role": "user"}]}, "messages[0].content"),
        ({"messages": [{"role": "user", "content": 1}]}, "messages[0].content"),
        ({"messages": [{"role": "user", "content": [{"type": 1}]}]}, "messages[0].content[0].type"),
        ({"messages": [{"role": "user", "content": [{}]}]}, "messages[0].content[0].text"),
        ({"tools": [{"type": "function"}]}, "tools[0].function"),
        ({"tool_choice": "always"}, "tool_choice"),
        ({"tool_choice": {"type": "function", "function": {}}}, "tool_choice.function.name"),
        ({"functions": [{"name": "f"}]}, "functions"),
        (
            {"chat_template_kwargs": {"enable_thinking": "false"}},
            "chat_template_kwargs.enable_thinking",
        ),
        ({"response_format": {"type": "yaml"}}, "response_format.type"),
        ({"response_format": {"type": "json_schema"}}, "response_format.schema"),
        ({"json_schema": "{}"}, "json_schema"),
        ({"temperature": "hot"}, "temperature"),
        ({"temperature": 1e300}, "temperature"),
        ({"top_p": 1.5}, "top_p"),
        ({"top_k": 2.5}, "top_k"),
        ({"max_tokens": -5}, "max_tokens"),
        ({"max_tokens": 2**64}, "max_tokens"),
        ({"repeat_penalty": 0}, "repeat_penalty"),
        ({"seed": "1"}, "seed"),
        ({"n": 129}, "n"),
        ({"best_of": 2}, "best_of"),
        ({"adaptive_target": 0.5}, "adaptive_target"),
        ({"reasoning_format": "xml"}, "reasoning_format"),
        ({"stream": "yes"}, "stream"),
        ({"stop": [1]}, "stop[0]"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"logit_bias": {"99999999999": 1}}, "logit_bias.99999999999"),
        ({"logit_bias": [[1]]}, "logit_bias[0]"),
        ({"samplers": ["best"]}, "samplers"),
        ({"grammar": "root ::= ("}, "grammar"),
        ({"cache_salt": 1}, "cache_salt"),
    ],
)
def test_a_bad_field_is_named(server, fields, name):
    status, answer = server.call(CHAT, {"messages": [HELLO], "max_tokens": 1} | fields)
    assert (status, answer["error"]["param"]) == (400, name)
    assert answer["error"]["message"].startswith(f"{name}: ")


CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
CALLS = {"role": "assistant", "tool_calls": [CALL] * 20_001}
BODIES = {
    "empty": (CHAT, b"", 400, "body"),
    "cut short": (CHAT, b"{", 400, "not valid JSON"),
    "no object": (CHAT, b"[]", 400, "must be a JSON object"),
    "deep": (CHAT, b"[" * 200_000, 400, "nesting"),
    "wide": (CHAT, {str(n): 0 for n in range(20_000)}, 400, "keys"),
    "not UTF-8": (CHAT, b'{"messages": "\xff"}', 400, "UTF-8"),
    "half a character": (CHAT, b'{"messages": "\\ud83d"}', 400, "must be an array"),
    "infinite": (CHAT, b'{"seed": 1e999}', 400, "overflow"),
    "huge": (CHAT, b" " * (200 << 20), 413, "100 MiB"),
    "a book": ("/completion", {"prompt": "a b " * 10**6}, 400, "is 8192 tokens, and the prompt is"),
    "many messages": (CHAT, {"messages": [HELLO] * 20_001}, 400, "more than 20000 messages"),
    "many items": ("/v1/responses", {"input": [HELLO] * 20_001}, 400, "input: has more than"),
    "many results": ("/v1/messages", {"messages": [RESULTS]}, 400, "more than 20000 messages"),
    "many calls": (CHAT, {"messages": [HELLO, CALLS]}, 400, "more than 20000 tool calls"),
    "many tools": (CHAT, {"messages": [HELLO], "tools": [{}] * 2049}, 400, "more than 2048 tools"),
    "many namespaces": ("/v1/responses", {"input": "a", "tools": SPACES}, 400, "2048 tools"),
    "long grammar": ("/completion", {"grammar": " " * (2**20 + 1)}, 400, "1048576 bytes"),
    "many candidates": ("/completion", {"n_probs": 500}, 400, "max_tokens of at most 2000"),
    "candidates of many replies": (
        "/completion",
        {"n_probs": 100, "n": 100, "n_predict": 1000},
        400,
        "for each of 100 replies",
    ),
    "no prompt": ("/completion", {}, 400, "prompt: is required"),
    "empty prompt": ("/completion", {"prompt": []}, 400, "prompt"),
    "many prompts": ("/v1/completions", {"prompt": ["a"] * 129}, 400, "more than 128 replies"),
    "unknown token": ("/completion", {"prompt": [1, 10**9]}, 400, "prompt[1]"),
    "negative token": ("/detokenize", {"tokens": [-5]}, 400, "tokens[0]"),
    "no route": ("/v1/nothing", {}, 404, "POST /v1/nothing"),
}


@pytest.mark.parametrize("case", BODIES)
def test_a_bad_body_is_explained(server, case):
    path, body, status, words = BODIES[case]
    got, answer = server.call(path, body)
    assert got == status
    assert words in answer["error"]["message"]


def test_no_value_in_any_field_is_a_server_error(tool_server):
    call = {"id": "1", "function": {"name": "f", "arguments": "{}"}}
    valid = tool_server.ok("/props")["default_generation_settings"]["params"] | {
        "prompt": ["a", 400],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "a"}]},
            {"role": "assistant", "reasoning_content": "b", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "c"},
        ],
        "tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}],
        "chat_template_kwargs": {"enable_thinking": True},
        "logit_bias": [[400, 1]],
        "dry_multiplier": 0.5,
        "repeat_penalty": 1.1,
        "response_fields": ["content"],
        "stream_options": {"include_usage": True},
    }
    odd = [None, True, 0, 1, 2, -1, 1e-40, 1e6, -1e6, 2**31 - 1, 2**63, "", "\0~/é", [], [[]], {}]
    rng, accepted = random.Random(1), 0
    for _ in range(600):
        body = copy.deepcopy(valid)
        for container, key in rng.sample(list(places(body)), rng.randint(1, 2)):
            container[key] = copy.deepcopy(rng.choice(odd))
        path = rng.choice([CHAT, "/completion", "/v1/completions"])
        status, answer = tool_server.call(path, body | {"n_predict": 3})
        assert status in (200, 400), (answer, body)
        accepted += status == 200
    assert 100 < accepted < 500


TEXT = {"type": "text", "text": "a"}
FUNCTION = {"name": "f", "description": "d", "parameters": {"type": "object"}}
REFERENCE = {"type": "tool_reference", "tool_name": "f"}
FULL_BODIES = {
    "/v1/messages": {
        "system": [TEXT],
        "messages": [
            {"role": "user", "content": [TEXT, TEXT]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "b"},
                    {"type": "x_tool_result", "content": {"tool_references": [REFERENCE]}},
                    {"type": "document", "source": {"type": "content", "content": [TEXT]}},
                    {"type": "tool_use", "id": "1", "name": "f", "input": {"x": 1}},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "content": [TEXT]}]},
        ],
        "tools": [{"name": "f", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "tool", "name": "f", "disable_parallel_tool_use": True},
        "thinking": {"type": "enabled", "budget_tokens": 1},
        "output_config": {"effort": "low"},
        "stop_sequences": ["z"],
    },
    "/v1/responses": {
        "instructions": "a",
        "input": [
            {"role": "user", "content": [TEXT]},
            {"type": "reasoning", "content": [TEXT], "summary": [TEXT]},
            {"type": "function_call", "namespace": "n", "name": "f", "arguments": "{}"},
            {"type": "custom_tool_call", "call_id": "1", "name": "g", "input": "x"},
            {"type": "custom_tool_call_output", "call_id": "1", "output": "c"},
            {"type": "mcp_call", "name": "h", "arguments": "{}"},
            {"type": "tool_search_output", "tools": [{"name": "i"}]},
        ],
        "tools": [
            {"type": "namespace", "name": "n", "description": "d", "tools": [FUNCTION]},
            {"type": "custom", "name": "g", "format": {"definition": "start: /x/"}},
        ],
        "tool_choice": {"type": "custom", "name": "g"},
        "text": {"format": {"type": "text"}},
        "reasoning": {"effort": "low"},
    },
}


@pytest.mark.parametrize("path", FULL_BODIES)
def test_no_value_in_the_other_protocols_is_a_server_error(tool_server, path):
    body = json.loads(json.dumps(FULL_BODIES[path])) | {"max_tokens": 1}
    tool_server.ok(path, body)
    for container, key in list(places(body)):
        valid = container[key]
        for container[key] in (None, 1, "", [[]], {}):
            status, answer = tool_server.call(path, body | {"n_predict": 1})
            assert status in (200, 400), (answer, body)
        container[key] = valid
