"""The official client against /v1/responses."""

import json
import re

import openai
import pytest

from clients import QUESTION, openai_client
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

ZOOM = {"type": "function", "name": "zoom", "parameters": SCHEMA}
NO_THINKING = {"reasoning": {"effort": "none"}}


@pytest.fixture(scope="module")
def client(tool_server):
    with openai_client(tool_server) as opened:
        yield opened


@pytest.fixture
def ask(streams, client):
    def create(fields, items=QUESTION, **options):
        options |= {"model": "any", "input": items}
        options["extra_body"] = {"seed": 1, "max_output_tokens": 200} | fields
        if not streams:
            return client.responses.create(**options)
        with client.responses.stream(**options) as stream:
            return list(stream)[-1].response

    return create


def answered(response):
    """The conversation with this response, and a result for each of its calls."""
    calls = [item for item in response.output if item.type.endswith("_call")]
    results = [{"type": f"{c.type}_output", "call_id": c.call_id, "output": "ok"} for c in calls]
    return [*QUESTION, *(item.model_dump(warnings=False) for item in response.output), *results]


def test_a_tool_loop_prefills_only_the_results(tool_server, ask):
    first = ask(say(tool_server, TWO_CALLS), tools=[ZOOM])
    reasoning, _, *calls = first.output
    assert (reasoning.content[0].text, first.output_text, first.status) == (
        "hm",
        "look",
        "completed",
    )
    assert [(c.name, json.loads(c.arguments)) for c in calls] == [
        ("zoom", a) for a in TWO_ARGUMENTS
    ]
    assert first.usage.output_tokens_details.reasoning_tokens == len(tool_server.tokens("hm"))

    second = ask(say(tool_server, "so</think>done"), answered(first), tools=[ZOOM])
    assert second.output_text == "done"
    assert second.usage.input_tokens_details.cached_tokens >= first.usage.total_tokens - 1


def test_codexs_kinds_of_tool(tool_server, ask):
    grammar = {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}
    tools = [
        {"type": "namespace", "name": "maps", "description": "Maps.", "tools": [ZOOM]},
        {"type": "custom", "name": "patch", "format": grammar},
        {"type": "web_search"},
    ]
    raw = f"hm</think>{call('maps__zoom', scale=2)}\n" + call("patch", input=' "a"\n+b\n')
    first = ask(say(tool_server, raw), tools=tools)
    _, zoom, patch = first.output
    assert (zoom.namespace, zoom.name, json.loads(zoom.arguments)) == ("maps", "zoom", {"scale": 2})
    assert (patch.type, patch.name, patch.input) == ("custom_tool_call", "patch", ' "a"\n+b\n')
    assert 'skipped the hosted tool "web_search"' in tool_server.log()

    second = ask({"max_output_tokens": 1}, answered(first), tools=tools)
    assert second.usage.input_tokens_details.cached_tokens >= first.usage.total_tokens - 1


def test_a_tool_that_the_clients_search_finds_is_an_append(tool_server, ask):
    tools = [{"type": "tool_search", "execution": "client", "parameters": SCHEMA}]
    first = ask(say(tool_server, "hm</think>" + call("tool_search", path="a")), tools=tools)
    search = first.output[1]
    assert (search.type, search.execution, first.model) == ("tool_search_call", "client", "any")
    assert search.arguments == {"path": "a"}

    maps = {"type": "namespace", "name": "maps", "tools": [ZOOM | {"defer_loading": True}]}
    found = {"type": "tool_search_output", "call_id": search.call_id, "tools": [maps]}
    raw = "so</think>" + call("maps__zoom", path="007")
    second = ask(say(tool_server, raw), [*answered(first)[:-1], found], tools=tools)
    assert second.usage.input_tokens_details.cached_tokens >= first.usage.total_tokens - 1
    zoom = second.output[1]
    assert (zoom.namespace, zoom.name) == ("maps", "zoom")
    assert json.loads(zoom.arguments) == {"path": "007"}


def test_the_events_come_in_order_and_add_up(tool_server, client):
    fields = say(tool_server, TWO_CALLS) | {"tools": [ZOOM]}
    events = list(client.responses.create(model="any", input="a", stream=True, extra_body=fields))
    assert [event.sequence_number for event in events] == list(range(len(events)))

    def item(subject, in_part):
        text = f"({subject}.delta )+{subject}.done "
        text = f"content_part.added {text}content_part.done " if in_part else text
        return f"output_item.added {text}output_item.done "

    items = item("reasoning_text", True) + item("output_text", True)
    items += item("function_call_arguments", False) * 2
    order = " ".join(event.type.removeprefix("response.") for event in events)
    assert re.fullmatch(f"created in_progress {items}completed", order)

    output = events[-1].response.output
    assert [event.item for event in events if event.type.endswith("item.done")] == output
    for index, done in enumerate(output):
        deltas = [e for e in events if e.type.endswith(".delta") and e.output_index == index]
        assert {delta.item_id for delta in deltas} == {done.id}
        whole = done.arguments if done.type == "function_call" else done.content[0].text
        assert "".join(delta.delta for delta in deltas) == whole


def test_a_summary_that_is_asked_for_is_the_reasoning(tool_server, client):
    asked = {"model": "any", "input": "a", "extra_body": say(tool_server, "so it is</think>done")}
    events = list(client.responses.create(stream=True, reasoning={"summary": "auto"}, **asked))
    deltas = [e for e in events if e.type.endswith(".delta") and e.output_index == 0]
    assert {delta.type for delta in deltas} == {"response.reasoning_summary_text.delta"}
    item = events[-1].response.output[0]
    assert "".join(delta.delta for delta in deltas) == item.summary[0].text == "so it is"
    assert item.content[0].text == "so it is"
    assert client.responses.create(**asked).output[0].summary == []


@pytest.mark.parametrize(
    ("options", "rivals"),
    [({"top_logprobs": 2}, 2), ({"include": ["message.output_text.logprobs"]}, 0)],
)
def test_logprobs_are_those_of_the_text_alone(tool_server, ask, options, rivals):
    raw = "think twice\n</think>\n\nthink once\n\n" + call("zoom", path="think once")
    (part,) = ask(say(tool_server, raw), tools=[ZOOM], **options).output[1].content
    assert "".join(entry.token for entry in part.logprobs).strip() == part.text == "think once"
    assert {len(entry.top_logprobs) for entry in part.logprobs} == {rivals}


def test_configuration_updates_change_settings_and_keep_the_prefix(tool_server, ask):
    def update(**settings):
        return {"type": "configuration_update", **settings}

    text = {"format": {"type": "json_schema", "name": "title", "schema": SMALL_SCHEMA}}
    response = ask({}, [update(text=text, **NO_THINKING), *QUESTION], reasoning={"effort": "high"})
    assert [json.loads(item.content[0].text) in SMALL_VALUES for item in response.output] == [True]
    assert response.usage.input_tokens == ask(NO_THINKING, text=text).usage.input_tokens

    first = ask(say(tool_server, TWO_CALLS), tools=[ZOOM])
    turn = {"definition": {"type": "function", "name": "turn", "parameters": SMALL_SCHEMA}}
    zoom = {"type": "function", "name": "zoom"}
    forced = {"tools": [ZOOM], "tool_choice": "required", "parallel_tool_calls": False}
    for change in {"add": [turn], "remove": [zoom]}, {"replace": [turn]}:
        items = [*answered(first), update(tools=change)]
        second = ask({"reasoning_budget_tokens": 0}, items, **forced)
        assert second.output[-1].name == "turn"
        assert second.usage.input_tokens_details.cached_tokens >= first.usage.total_tokens - 1
        with pytest.raises(openai.BadRequestError, match="has removed"):
            ask({}, items, tools=[ZOOM], tool_choice=zoom)
    restored = [*items, update(tools={"add": [{"reference": zoom}]})]
    ask({"max_output_tokens": 1}, restored, tools=[ZOOM], tool_choice=zoom)


def test_a_reply_cut_short_is_incomplete(ask):
    response = ask({"max_output_tokens": 3, "logit_bias": [[400, 100]]})
    assert (response.status, response.output[0].status) == ("incomplete", "incomplete")
    assert (response.incomplete_details.reason, response.usage.output_tokens) == (
        "max_output_tokens",
        3,
    )


def test_a_forced_call_fits_its_schema(ask):
    tools = [ZOOM, {"type": "function", "name": "turn", "parameters": SMALL_SCHEMA}]
    choice = {"type": "function", "name": "turn"}
    (item,) = ask(NO_THINKING, tools=tools, tool_choice=choice, parallel_tool_calls=False).output
    assert item.name == "turn"
    assert json.loads(item.arguments) in SMALL_VALUES


def test_text_fits_the_format(ask):
    text = {"format": {"type": "json_schema", "name": "title", "schema": SMALL_SCHEMA}}
    assert json.loads(ask(NO_THINKING, text=text, tools=[]).output_text) in SMALL_VALUES


def test_a_chat_has_already_prefilled_the_prompt(tool_server, client):
    tools = [{"function": {"name": "zoom", "description": "", "parameters": SCHEMA}}]
    head, size = cache_system_prompt(tool_server, QUESTION, tools=tools)
    options = {"instructions": head, "input": QUESTION, "tools": [ZOOM], "max_output_tokens": 1}
    usage = client.responses.create(model="any", **options).usage
    assert (
        len(tool_server.tokens(head))
        < usage.input_tokens_details.cached_tokens
        < usage.input_tokens
        == size
    )


@pytest.mark.parametrize(
    ("fields", "name", "words"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "no response has the id"),
        ({"input": [{"type": "item_reference", "id": "1"}]}, "input[0].id", "no item has the id"),
        ({"input": []}, "input", "must not be empty"),
        ({"tools": [ZOOM, ZOOM]}, "tools[1].name", "an earlier tool"),
        ({"tool_choice": {"type": "web_search"}}, "tool_choice.type", "function, custom"),
    ],
)
def test_a_refusal_names_its_cause(ask, fields, name, words):
    with pytest.raises(openai.BadRequestError, match=words) as info:
        ask(fields)
    assert info.value.param == name


def test_an_overflow_has_its_code_and_in_a_stream_is_a_failed_response(tool_server, ask):
    with pytest.raises(openai.APIError, match="maximum context length is 8192 tokens") as info:
        ask({"input": "1" * 9000})
    assert info.value.code == "context_length_exceeded"
    *_, last = tool_server.stream("/v1/responses", {"input": "1" * 9000})
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", info.value.code)


def test_an_error_in_mid_stream_reaches_both_kinds_of_client(serve):
    server = serve(flags="-np 2")
    endless = {"input": "a", "ignore_eos": True, "max_output_tokens": 20000}
    with openai_client(server) as client:
        stream = client.responses.create(model="any", stream=True, extra_body=endless)
        raw = server.stream("/v1/responses", endless)
        next(stream), next(raw)
        server.process.send_signal(STOP)
        *_, last = raw
        assert (last["type"], last["response"]["status"]) == ("response.failed", "failed")
        with pytest.raises(openai.APIError, match=last["response"]["error"]["message"]):
            list(stream)
    assert server.process.wait(30) == 0
