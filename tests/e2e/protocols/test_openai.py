"""The official client against /v1/chat/completions and /v1/completions."""

import math

import openai
import pytest

from clients import QUESTION
from conversation import dictate
from harness import ONE_WORD

NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as opened:
        yield opened


@pytest.fixture
def ask(streams, server, client):
    """Makes the model write `raw`, and returns (reasoning, content, finish reason)."""

    def call(raw, **fields):
        body = dictate(server.tokens(raw)) | fields
        options = {"model": "any", "messages": QUESTION, "extra_body": body}
        if not streams:
            choice = client.chat.completions.create(**options).choices[0]
        else:
            with client.chat.completions.stream(**options) as stream:
                stream.until_done()
                choice = stream.current_completion_snapshot.choices[0]
        assert choice.message.role == "assistant"
        reasoning = getattr(choice.message, "reasoning_content", "")
        return reasoning, choice.message.content or "", choice.finish_reason

    return call


def test_reasoning_is_split_from_the_answer(ask):
    assert ask("hm\nso\n</think>\n\nyes\n") == ("hm\nso", "yes\n", "stop")


def test_thinking_can_be_turned_off(ask):
    assert ask("yes", **NO_THINKING) == ("", "yes", "stop")


def test_characters_split_across_tokens_arrive_whole(ask):
    assert ask("é</think>猫 😀", grammar='root ::= "é</think>猫 😀"', max_tokens=30) == (
        "é",
        "猫 😀",
        "stop",
    )


def test_a_stop_string_is_left_out(ask):
    assert ask("a</think>one, two, three", stop=", th") == ("a", "one, two", "stop")


def test_a_reply_cut_short_keeps_its_text(ask):
    assert ask("a </th ink", max_tokens=6) == ("a </th", "", "length")


def test_usage_counts_cached_tokens(server, client):
    messages = [{"role": "user", "content": "count " * 100}]
    size = len(server.tokens(server.render(messages)))
    options = {"model": "any", "messages": messages, "extra_body": ONE_WORD}
    first = client.chat.completions.create(max_completion_tokens=3, **options).usage
    assert (first.prompt_tokens, first.completion_tokens, first.total_tokens) == (size, 3, size + 3)
    assert first.prompt_tokens_details.cached_tokens < 20

    *_, ending, last = client.chat.completions.create(
        max_tokens=3, stream=True, stream_options={"include_usage": True}, **options
    )
    assert (ending.choices[0].finish_reason, last.choices) == ("length", [])
    assert last.usage.prompt_tokens == size
    assert size - 20 < last.usage.prompt_tokens_details.cached_tokens == last.timings["cache_n"]


def test_logprobs_are_the_same_streamed(client):
    options = {"model": "any", "messages": QUESTION, "max_tokens": 4, "temperature": 0}
    options |= {"logprobs": True, "top_logprobs": 3, "extra_body": {"cache_prompt": False}}
    whole = client.chat.completions.create(**options).choices[0].logprobs.content
    chunks = [chunk.choices[0] for chunk in client.chat.completions.create(stream=True, **options)]
    streamed = [entry for chunk in chunks if chunk.logprobs for entry in chunk.logprobs.content]
    assert [entry.bytes for entry in streamed] == [entry.bytes for entry in whole]
    assert len(whole) == 4
    for entry in whole:
        top = [other.logprob for other in entry.top_logprobs]
        assert (len(top), entry.logprob) == (3, max(top))
        assert 0 < sum(map(math.exp, top)) <= 1


def test_a_seed_repeats_a_completion(client):
    def text(seed, stream=False):
        reply = client.completions.create(
            model="any",
            prompt="once",
            max_tokens=20,
            seed=seed,
            stream=stream,
            extra_body={"cache_prompt": False, "ignore_eos": True},
        )
        return "".join(part.choices[0].text for part in (reply if stream else [reply]))

    assert text(1) == text(1, stream=True) != text(2)


def test_logit_bias_picks_the_token(server, client):
    word = server.ok("/detokenize", {"tokens": [500]})["content"]
    reply = client.completions.create(
        model="any", prompt=[400], max_tokens=2, logit_bias={500: 100}
    )
    assert (reply.choices[0].text, reply.choices[0].finish_reason) == (word * 2, "length")


@pytest.mark.parametrize("stream", [False, True])
def test_overflow_is_refused_before_any_streaming(client, stream):
    messages = [{"role": "user", "content": "1" * 9000}]
    with pytest.raises(
        openai.BadRequestError, match="maximum context length is 8192 tokens"
    ) as info:
        client.chat.completions.create(model="any", messages=messages, stream=stream)
    assert info.value.code == "context_length_exceeded"


def test_the_model_is_listed_under_the_name_in_replies(client):
    (model,) = client.models.list()
    assert client.completions.create(model="any", prompt="a", max_tokens=1).model == model.id
