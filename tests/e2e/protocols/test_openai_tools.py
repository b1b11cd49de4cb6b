"""The official client against /v1/chat/completions, with tools and structured output."""

import json

import openai
import pytest

from clients import QUESTION
from tool_chat import SCHEMA, SMALL_SCHEMA, SMALL_VALUES, TWO_ARGUMENTS, TWO_CALLS, call, say


def function(name, parameters):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [function("zoom", SCHEMA)]


@pytest.fixture(scope="module")
def client(tool_server):
    url = f"{tool_server.url}/v1"
    with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as opened:
        yield opened


@pytest.fixture
def ask(streams, client):
    def create(fields, messages=QUESTION, tools=TOOLS):
        body = {"tools": tools, "seed": 1, "max_tokens": 200} | fields
        options = {"model": "any", "messages": messages, "extra_body": body}
        if not streams:
            return client.chat.completions.create(**options)
        with client.chat.completions.stream(**options) as stream:
            return stream.until_done().current_completion_snapshot

    return create


def calls(reply):
    functions = [entry.function for entry in reply.choices[0].message.tool_calls or []]
    return [(entry.name, json.loads(entry.arguments)) for entry in functions]


def test_a_tool_loop_prefills_only_the_results(tool_server, ask):
    first = ask(say(tool_server, TWO_CALLS))
    message = first.choices[0].message
    assert (message.reasoning_content, message.content) == ("hm", "look")
    assert calls(first) == [("zoom", arguments) for arguments in TWO_ARGUMENTS]
    assert first.choices[0].finish_reason == "tool_calls"

    sent = message.model_dump()
    for entry, arguments in zip(sent["tool_calls"], TWO_ARGUMENTS, strict=True):
        entry["function"]["arguments"] = json.dumps(arguments, sort_keys=True)
    results = [{"role": "tool", "tool_call_id": c.id, "content": "ok"} for c in message.tool_calls]
    assert results[0] != results[1]
    second = ask(say(tool_server, "so</think>done"), [*QUESTION, sent, *results])
    assert (second.choices[0].message.content, second.choices[0].finish_reason) == ("done", "stop")
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 1


def test_only_a_calls_first_delta_has_its_id_type_and_name(tool_server):
    body = {"messages": QUESTION, "tools": TOOLS} | say(tool_server, TWO_CALLS)
    chunks = tool_server.stream("/v1/chat/completions", body)
    deltas = [d for chunk in chunks for d in chunk["choices"][0]["delta"].get("tool_calls", [])]
    assert len(deltas) > 2
    for index in range(2):
        first, *rest = [delta for delta in deltas if delta["index"] == index]
        assert first["id"]
        assert (first["type"], first["function"]["name"]) == ("function", "zoom")
        for delta in rest:
            assert (set(delta), set(delta["function"])) == ({"index", "function"}, {"arguments"})


def test_a_call_inside_unclosed_reasoning_is_a_call(tool_server, ask):
    reply = ask(say(tool_server, "hm\n" + call("zoom", path="12")))
    assert reply.choices[0].message.reasoning_content == "hm"
    assert calls(reply) == [("zoom", {"path": "12"})]


def test_a_call_that_is_cut_short_can_be_sent_back(tool_server, ask):
    fields = say(tool_server, "hm</think>" + call("zoom", path="a" * 50))
    choice = ask(fields | {"max_tokens": fields["max_tokens"] - 40}).choices[0]
    assert choice.finish_reason == "length"
    result = {"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": "bad"}
    reply = ask(say(tool_server, "hm</think>oh"), [*QUESTION, choice.message.model_dump(), result])
    assert reply.choices[0].message.content == "oh"


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "turn"}}])
def test_a_forced_call_fits_its_schema(ask, choice):
    tools = [function("turn", SMALL_SCHEMA)] + ([] if choice == "required" else TOOLS)
    fields = {"tool_choice": choice, "parallel_tool_calls": False, "reasoning_effort": "none"}
    reply = ask(fields, tools=tools)
    assert calls(reply) in [[("turn", value)] for value in SMALL_VALUES]
    assert reply.choices[0].finish_reason == "tool_calls"


@pytest.mark.parametrize(
    "fields",
    [
        {"response_format": {"type": "json_schema", "json_schema": {"schema": SMALL_SCHEMA}}},
        {"response_format": {"type": "json_object", "schema": SMALL_SCHEMA}},
        {"json_schema": SMALL_SCHEMA},
    ],
)
def test_content_fits_the_response_format(ask, fields):
    reply = ask(fields | {"reasoning_effort": "none"}, tools=[])
    assert json.loads(reply.choices[0].message.content) in SMALL_VALUES


def test_a_json_object_begins_as_one(ask):
    fields = {"response_format": {"type": "json_object"}, "reasoning_effort": "none"}
    content = ask(fields | {"max_tokens": 10}, tools=[]).choices[0].message.content
    assert content.lstrip().startswith("{")


def test_many_and_odd_tools_render_the_same_every_time(tool_server):
    huge = {"type": "object", "properties": {"z": {"type": "string", "maxLength": 10**9}, "a": {}}}
    tools = [function("empty", {}), function("huge", huge)]
    tool_server.ok("/v1/chat/completions", {"messages": QUESTION, "tools": tools, "max_tokens": 1})
    tools += [function(f"f{n}", SCHEMA | {"description": "word " * 350}) for n in range(56)]
    text = tool_server.render(QUESTION, tools=tools)
    assert len(text) > 100_000
    assert json.dumps(huge) in text
    assert text == tool_server.render(QUESTION, tools=tools)
