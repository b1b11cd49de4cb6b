"""A model with random weights generates noise, so whatever fits a schema here was held to it."""

import json

import pytest

from conversation import dictate
from harness import ONE_WORD

CHAT = "/v1/chat/completions"
QUESTION = [{"role": "user", "content": "where"}]
SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "pattern": "^[A-Z][a-z]{2}$"},
        "days": {"type": "array", "items": {"enum": [1, 2]}, "minItems": 1, "maxItems": 3},
    },
    "required": ["city", "days"],
    "additionalProperties": False,
}


def body(schema=SCHEMA, messages=QUESTION, **fields):
    form = {"type": "json_schema", "json_schema": {"name": "trip", "schema": schema}}
    return {"messages": messages, "response_format": form, "max_tokens": 1500, **fields}


def assert_fits(text):
    trip = json.loads(text)
    assert sorted(trip) == ["city", "days"]
    assert (len(trip["city"]), trip["city"].istitle()) == (3, True)
    assert 1 <= len(trip["days"]) <= 3
    assert set(trip["days"]) <= {1, 2}


@pytest.mark.parametrize("seed", range(3))
def test_the_content_fits(server, seed):
    choice = server.ok(CHAT, body(seed=seed, reasoning_effort="none"))["choices"][0]
    assert choice["finish_reason"] == "stop"
    assert_fits(choice["message"]["content"])


def test_reasoning_comes_first_and_is_free(serve):
    server = serve(flags="--reasoning-budget 4")
    message = server.ok(CHAT, body(**ONE_WORD))["choices"][0]["message"]
    assert len(message["reasoning_content"].split()) == 4
    assert_fits(message["content"])


def test_a_prefill_is_the_start_of_the_document(server):
    def prefilled(start):
        messages = [*QUESTION, {"role": "assistant", "content": start}]
        return server.call(CHAT, body(messages=messages, seed=1))

    start = '{"city": "R'
    assert_fits(start + prefilled(start)[1]["choices"][0]["message"]["content"])
    assert prefilled("Sure")[0] == 400


def test_a_requests_grammar_takes_the_schemas_place(server):
    answer = server.ok(CHAT, body(**dictate(server.tokens("</think>no"))))
    assert answer["choices"][0]["message"]["content"] == "no"


def test_a_schema_that_is_wrong_is_refused_by_name(server):
    status, answer = server.call(CHAT, body({"type": "town"}))
    assert status == 400
    assert "town" in answer["error"]["message"]


@pytest.mark.parametrize("route", [CHAT, "/completion"])
def test_a_reply_that_the_grammar_could_not_hold_is_an_error(server, route):
    twins = {"type": "array", "items": {"const": 1}, "minItems": 2, "maxItems": 2}
    request = body(twins | {"uniqueItems": True}, reasoning_effort="none", prompt="a", seed=1)
    status, answer = server.call(route, request)
    assert status == 500
    assert "uniqueItems" in answer["error"]["message"]
