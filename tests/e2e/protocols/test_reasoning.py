"""Reasoning's switches, budget and formats, and assistant prefill."""

import pytest

from conversation import dictate
from harness import ONE_WORD

CHAT = "/v1/chat/completions"
QUESTION = [{"role": "user", "content": "why"}]
NO_THOUGHT = "<think>\n\n</think>\n\n"


def reply(server, messages=QUESTION, **fields):
    return server.ok(CHAT, {"messages": messages, **fields})["choices"][0]["message"]


def test_a_request_overrides_the_reasoning_flag(server, serve):
    off = serve(flags="--reasoning off")
    on = {"chat_template_kwargs": {"enable_thinking": True}}
    assert off.render(QUESTION).endswith(NO_THOUGHT)
    assert off.render(QUESTION, **on).endswith("<think>\n")
    assert server.render(QUESTION).endswith("<think>\n")
    assert server.render(QUESTION, reasoning_effort="none").endswith(NO_THOUGHT)


def test_the_effort_reaches_the_template(serve, tmp_path):
    template = tmp_path / "effort.jinja"
    template.write_text("{{ reasoning_effort | default('medium') }}")
    server = serve(flags=f"--chat-template-file '{template}'")
    assert server.render(QUESTION) == "medium"
    assert server.render(QUESTION, reasoning_effort="high") == "high"


@pytest.mark.parametrize("budget", [0, 5])
def test_the_budget_closes_the_reasoning(serve, budget):
    server = serve(flags=f"--reasoning-budget {budget}")
    message = reply(server, max_tokens=9, **ONE_WORD)
    assert len(message.get("reasoning_content", "").split()) == budget
    assert len(message["content"].split()) == 9 - budget - 1


def test_the_budget_counts_from_a_tag_that_the_model_generates(serve, tmp_path):
    template = tmp_path / "plain.jinja"
    template.write_text("{{ messages[0].content }}")
    server = serve(flags=f"--reasoning-budget 3 --chat-template-file '{template}'")
    grammar = 'root ::= "<think>" "a"* "</think>b"'
    bias = [[server.tokens("a")[0], 100]]
    message = reply(server, grammar=grammar, logit_bias=bias, max_tokens=30)
    assert (message["reasoning_content"], message["content"]) == ("aaa", "b")
    assert len(reply(server, max_tokens=9, **ONE_WORD)["content"].split()) == 9


@pytest.mark.parametrize(("form", "reasoning"), [("none", None), ("deepseek-legacy", "so")])
def test_reasoning_can_stay_in_the_content(serve, form, reasoning):
    server = serve(flags=f"--reasoning-format {form}")
    message = reply(server, **dictate(server.tokens("so\n</think>\n\nyes")))
    assert message["content"] == "<think>\nso\n</think>\n\nyes"
    assert message.get("reasoning_content") == reasoning


@pytest.mark.parametrize(
    ("start", "ending", "expected"),
    [
        ({"content": "It is "}, NO_THOUGHT + "It is ", {"content": "a</think>b"}),
        ({"reasoning_content": "So"}, "<think>\nSo", {"reasoning_content": "a", "content": "b"}),
        ({"content": "<think>So"}, "<think>\nSo", {"reasoning_content": "a", "content": "b"}),
        ({"content": ""}, "<think>\n", {"reasoning_content": "a", "content": "b"}),
    ],
)
def test_a_last_assistants_message_is_continued(server, start, ending, expected):
    messages = [*QUESTION, {"role": "assistant", **start}]
    assert server.render(messages).endswith("why<|im_end|>\n<|im_start|>assistant\n" + ending)
    message = reply(server, messages, **dictate(server.tokens("a</think>b")))
    assert message == {"role": "assistant", **expected}


def test_prefill_can_be_turned_off(serve):
    server = serve(flags="--no-prefill-assistant")
    prompt = server.render([*QUESTION, {"role": "assistant", "content": "It is"}])
    assert prompt.endswith("It is<|im_end|>\n<|im_start|>assistant\n<think>\n")


def test_a_request_sets_the_budget_its_message_and_the_format(serve):
    server = serve(flags="--reasoning-budget-message ' Enough.' --no-prefill-assistant")
    limited = {"max_tokens": 30, "reasoning_budget_tokens": 1} | ONE_WORD
    assert reply(server, **limited)["reasoning_content"].endswith(" Enough.")
    inline = reply(server, reasoning_budget_message="!", reasoning_format="none", **limited)
    assert "!</think>" in inline["content"]
    begun = [*QUESTION, {"role": "assistant", "content": "because"}]
    assert not server.render(begun).endswith("because")
    asked = {"continue_final_message": True, "add_generation_prompt": False}
    assert server.render(begun, **asked).endswith("because")


@pytest.mark.parametrize("stream", [False, True])
def test_a_stop_string_counts_only_in_the_answer(server, stream):
    text = "First Seen: then.\n</think>\n\nLook\nSeen: nothing at all"
    body = {"messages": QUESTION, "stop": ["Seen:", "\n\n"], **dictate(server.tokens(text))}
    if stream:
        choices = [event["choices"][0] for event in server.stream(CHAT, body) if event["choices"]]
    else:
        choices = server.ok(CHAT, body)["choices"]
    parts = [choice.get("delta") or choice.get("message") or {} for choice in choices]
    assert "".join(part.get("reasoning_content") or "" for part in parts) == "First Seen: then."
    assert "".join(part.get("content") or "" for part in parts) == "Look\n"
    assert choices[-1]["finish_reason"] == "stop"


def test_a_stop_string_may_spell_a_control_token(server):
    written = dictate(server.tokens("a</think>b<|im_start|>user"))
    assert reply(server, stop="<|im_start|>", **written)["content"] == "b"
    completion = server.ok("/completion", {"prompt": "c", "stop": ["<|im_start|>"], **written})
    assert (completion["content"], completion["stop_type"]) == ("a</think>b", "word")
