"""The official client against /v1/messages."""

import http.client
import json
import re
from contextlib import closing

import anthropic
import pytest

from clients import QUESTION, anthropic_client
from conversation import words
from harness import STOP
from tool_chat import (
    SCHEMA,
    SMALL_SCHEMA,
    SMALL_VALUES,
    TWO_ARGUMENTS,
    TWO_CALLS,
    cache_system_prompt,
    call,
    say,
)

TOOLS = [{"name": "zoom", "input_schema": SCHEMA}]
NO_THINKING = {"thinking": {"type": "disabled"}}


@pytest.fixture(scope="module")
def client(tool_server):
    with anthropic_client(tool_server) as opened:
        yield opened


@pytest.fixture
def ask(streams, client):
    def create(fields, messages=QUESTION, **options):
        options |= {"model": "any", "max_tokens": 200, "messages": messages}
        options["extra_body"] = {"seed": 1} | fields
        if not streams:
            return client.messages.create(**options)
        with client.messages.stream(**options) as stream:
            return stream.get_final_message()

    return create


def prompt_size(message):
    return message.usage.input_tokens + message.usage.cache_read_input_tokens


def test_a_tool_loop_prefills_only_the_results(tool_server, ask):
    first = ask(say(tool_server, TWO_CALLS), tools=TOOLS)
    thinking, text, *calls = first.content
    assert (thinking.thinking, text.text, first.stop_reason) == ("hm", "look", "tool_use")
    assert thinking.signature
    assert [(c.name, c.input) for c in calls] == [("zoom", a) for a in TWO_ARGUMENTS]

    results = [{"type": "tool_result", "tool_use_id": c.id, "content": "ok"} for c in calls]
    turn = [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    second = ask(say(tool_server, "so</think>done"), QUESTION + turn, tools=TOOLS)
    assert (second.content[1].text, second.stop_reason) == ("done", "end_turn")
    known = prompt_size(first) + first.usage.output_tokens
    assert second.usage.cache_read_input_tokens >= known - 1


def test_the_events_come_in_order_under_their_own_names(tool_server):
    body = {"messages": QUESTION, "tools": TOOLS, "stream": True} | say(tool_server, TWO_CALLS)
    text = tool_server.ok("/v1/messages", body).decode()
    events = [(n, json.loads(data)) for n, data in re.findall(r"event: (.*)\ndata: (.*)\n\n", text)]
    assert all(name == event["type"] for name, event in events)
    order = " ".join(f"{name}{event.get('index', '')}" for name, event in events)
    blocks = "".join(
        f"content_block_start{n} (content_block_delta{n} )+content_block_stop{n} " for n in range(4)
    )
    assert re.fullmatch(f"message_start {blocks}message_delta message_stop", order)


def test_events_that_only_keep_the_client_waiting_leave_no_trace(tool_server, client):
    fields = say(tool_server, "hm</think>yes") | {"return_progress": True}
    options = {"model": "any", "max_tokens": 1, "messages": QUESTION, "extra_body": fields}
    with client.messages.stream(**options) as stream:
        assert [event.type for event in stream][:2] == ["message_start", "content_block_start"]
        message = stream.get_final_message()
    assert [block.type for block in message.content] == ["thinking", "text"]
    assert (message.stop_reason, message.model) == ("end_turn", "any")


def test_a_full_context_is_not_max_tokens(serve):
    body = {"messages": QUESTION, "max_tokens": 9000, "ignore_eos": True}
    reply = serve(flags="-c 256").ok("/v1/messages", body)
    assert reply["stop_reason"] == "model_context_window_exceeded"


def test_claude_codes_greeting_needs_no_key_and_is_no_warning(serve):
    server = serve(flags="--api-key k")
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("HEAD", "/api/hello")
        assert connection.getresponse().status == 200
    assert "/api/hello" not in server.log()


def test_loading_a_deferred_tool_is_an_append(tool_server, ask):
    listed = [{"name": "search", "description": words(200, 0), "input_schema": {}}]
    first = ask(say(tool_server, "hm</think>" + call("search")), tools=listed)
    reference = {"type": "tool_reference", "tool_name": "zoom"}
    found = {"type": "tool_result", "tool_use_id": first.content[1].id, "content": [reference]}
    turn = [{"role": "assistant", "content": first.content}, {"role": "user", "content": [found]}]
    turn_tool = {"name": "turn", "input_schema": SMALL_SCHEMA, "defer_loading": True}
    tools = [TOOLS[0] | {"defer_loading": True}, turn_tool, *listed]

    second = ask(say(tool_server, TWO_CALLS), QUESTION + turn, tools=tools)
    known = prompt_size(first) + first.usage.output_tokens
    assert second.usage.cache_read_input_tokens >= known - 1
    assert [block.input for block in second.content[2:]] == TWO_ARGUMENTS
    choice = {"type": "tool", "name": "turn"}
    (forced,) = ask(NO_THINKING, QUESTION + turn, tools=tools, tool_choice=choice).content
    assert forced.input in SMALL_VALUES


def test_the_stop_reason_is_given(tool_server, ask):
    fields = say(tool_server, "one, two") | NO_THINKING
    stopped = ask(fields, stop_sequences=[", t"])
    assert [block.text for block in stopped.content] == ["one"]
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", ", t")
    cut = ask(fields | {"max_tokens": 1})
    assert (cut.stop_reason, cut.usage.output_tokens) == ("max_tokens", 1)


def test_a_last_assistant_message_is_continued(tool_server, client):
    def size(text):
        messages = [*QUESTION, {"role": "assistant", "content": text}]
        return client.messages.count_tokens(
            model="any", messages=messages, **NO_THINKING
        ).input_tokens

    open_turn = client.messages.count_tokens(model="any", messages=QUESTION, **NO_THINKING)
    assert size("123") == open_turn.input_tokens + len(tool_server.tokens("123"))


def test_a_forced_call_fits_its_schema(ask):
    tools = [*TOOLS, {"name": "turn", "input_schema": SMALL_SCHEMA}]
    choice = {"type": "tool", "name": "turn", "disable_parallel_tool_use": True}
    (block,) = ask(NO_THINKING, tools=tools, tool_choice=choice).content
    assert block.name == "turn"
    assert block.input in SMALL_VALUES


def test_text_fits_the_format_once_the_thinking_budget_is_spent(ask):
    config = {"format": {"type": "json_schema", "schema": SMALL_SCHEMA}}
    reply = ask({}, thinking={"type": "enabled", "budget_tokens": 5}, output_config=config)
    assert [block.type for block in reply.content] == ["thinking", "text"]
    assert json.loads(reply.content[1].text) in SMALL_VALUES


def test_claude_codes_stamp_and_late_system_message_keep_the_cache(tool_server, client):
    head, _ = cache_system_prompt(tool_server, QUESTION)
    late = [{"role": "assistant", "content": "a"}, {"role": "system", "content": "b"}, *QUESTION]
    for stamp, more in enumerate([[], late]):
        texts = [f"x-anthropic-billing-header: cch={stamp};", head]
        options = {"model": "any", "messages": QUESTION + more}
        options["system"] = [{"type": "text", "text": text} for text in texts]
        reply = client.beta.messages.create(max_tokens=1, **options)  # adds ?beta=true
        assert reply.usage.cache_read_input_tokens > len(tool_server.tokens(head))
        assert prompt_size(reply) == client.beta.messages.count_tokens(**options).input_tokens


@pytest.mark.parametrize("length", [9000, 1_000_000])
def test_overflow_is_refused_in_anthropics_words(ask, length):
    with pytest.raises(anthropic.BadRequestError) as info:
        ask({}, [{"role": "user", "content": "1 " * (length // 2)}])
    message = info.value.body["error"]["message"]
    counted = re.match(r"prompt is too long: (\d+) tokens > 8192 maximum", message)
    assert 8192 < int(counted[1]) < length + 50


@pytest.mark.parametrize(
    ("path", "body", "status", "kind", "words"),
    [
        ("", b"{", 400, "invalid_request_error", "not valid JSON"),
        ("/count_tokens", {}, 400, "invalid_request_error", "messages: "),
        ("", {"messages": QUESTION, "thinking": {}}, 400, "invalid_request_error", "thinking.type"),
        ("/batches", {}, 404, "not_found_error", "no route"),
    ],
)
def test_errors_have_anthropics_shape(tool_server, path, body, status, kind, words):
    got, answer = tool_server.call("/v1/messages" + path, body)
    assert (got, answer["type"], answer["error"]["type"]) == (status, "error", kind)
    assert words in answer["error"]["message"]


def test_an_error_in_mid_stream_is_raised(serve):
    server = serve()
    options = {"model": "any", "max_tokens": 60000, "messages": QUESTION, "stream": True}
    with anthropic_client(server) as client:
        stream = client.messages.create(**options, extra_body={"ignore_eos": True})
        next(stream)
        server.process.send_signal(STOP)
        with pytest.raises(anthropic.APIStatusError, match="overloaded_error"):
            list(stream)
    assert server.process.wait(30) == 0
