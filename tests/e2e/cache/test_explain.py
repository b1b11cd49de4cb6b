"""Every cause, provoked, and the place of each fork."""

import copy
import os
import re
from pathlib import Path

import pytest

from chat_apis import CHAT, said
from conversation import dictate, noise, system, tool, user, words
from harness import ONE_WORD, ROOT, Server, tiny_model
from tool_chat import SCHEMA, call, say
from waiting import wait_until

REAL_TEMPLATES = Path(os.environ.get("REPRISE_TEMPLATES", ROOT.parent / "shared/templates"))


def function(name):
    return {"type": "function", "function": {"name": name, "parameters": SCHEMA}}


def assistant(count, seed):
    return {"role": "assistant", "content": words(count, ("a", seed))}


def history():
    return [
        system(words(200, 0)),
        user(80, 0),
        assistant(40, 0),
        user(80, 1),
        assistant(40, 1),
        user(9, 2),
    ]


def edited(messages, index, text=None):
    """With another end to a message, or another text."""
    messages = copy.deepcopy(messages)
    messages[index]["content"] = text or messages[index]["content"][:-30] + " 12345"
    return messages


class Caller:
    """Has a scope of its own, and checks that each request is explained before as it is after."""

    def __init__(self, server, salt):
        self.server, self.salt = server, salt

    def send(self, path, **fields):
        body = {"max_tokens": 1, "cache_salt": self.salt} | fields
        before = self.server.ok(f"/cache/explain?route={path}", body)
        self.reply = self.server.ok(path, body)
        cache, timings = self.reply["cache"], self.reply["timings"]
        assert (cache["reused"], cache["read"]) == (timings["cache_n"], timings["prompt_n"])
        # The cost follows what is reused, which idle prefill may add to meanwhile.
        forks = [one.get("fork", {}) | {"cost": None} for one in (before, cache)]
        assert (before["cause"], forks[0]) == (cache["cause"], forks[1])
        return cache

    def chat(self, messages, **fields):
        return self.send(CHAT, messages=messages, **fields)

    def answer(self, messages, raw="hm\n</think>\n\nyes", **fields):
        self.chat(messages, **say(self.server, raw), **fields)
        return self.reply["choices"][0]["message"]

    def complete(self, prompt, **fields):
        return self.send("/completion", prompt=prompt, **ONE_WORD, **fields)


@pytest.fixture
def caller(tool_server, request):
    return Caller(tool_server, request.node.name)


def place(cache):
    fork = cache.get("fork", {})
    return cache["cause"], fork.get("message"), fork.get("field")


def test_new_repeated_appended_and_disabled(caller):
    messages = history()[:2]
    first = caller.chat(messages)
    assert first == first | {"cause": "new", "reused": 0, "reread": 0, "home": None}
    reply = caller.answer(messages)
    again = caller.reply["cache"]
    assert (place(again), again["reread"]) == (("repeated", None, None), again["read"])
    assert again["home"] in ("engine", "ram")
    longer = caller.chat([*messages, reply, user(30, 3)])
    assert (place(longer), longer["reread"]) == (("appended", None, None), 0)
    assert "advice" not in longer
    cold = caller.chat(messages, cache_prompt=False)
    assert (cold["cause"], cold["reread"]) == ("disabled", first["read"])
    assert "cache_prompt" in cold["advice"]


@pytest.mark.parametrize(
    "messages",
    [
        pytest.param([history()[0], user(50, "other")], id="the same system prompt"),
        pytest.param([system(words(100, "other")), user(50, "other")], id="a sub-agent"),
        pytest.param([user(50, "other")], id="a title"),
    ],
)
def test_another_chat_is_new(caller, messages):
    caller.chat(history())
    assert place(caller.chat(messages)) == ("new", None, None)


def test_a_chat_that_began_elsewhere_is_unknown(caller):
    assert place(caller.chat(history())) == ("unknown", None, None)
    imported = [user(50, "x"), assistant(9, "x"), user(9, "y")]
    assert place(caller.chat(imported)) == ("unknown", None, None)


HEAD, PREAMBLE, REMINDER = history()[0], words(100, "preamble"), user(9, "reminder")
NEW = ("new", None, None)


def opening(seed):
    return said(f"{PREAMBLE} {words(60, seed)}")


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        pytest.param([HEAD, opening(0), *history()[2:]], [HEAD, opening(1)], NEW, id="a session"),
        pytest.param(
            [HEAD, opening(0), REMINDER], [HEAD, opening(1), REMINDER], NEW, id="a sub-agent"
        ),
        pytest.param(
            [system(f"{PREAMBLE} {words(300, 0)}"), user(9, 0)],
            [system(f"{PREAMBLE} {words(300, 1)}"), user(9, 1)],
            NEW,
            id="another kind of sub-agent",
        ),
        pytest.param(
            history(),
            [*history()[:2], user(30, "sum")],
            ("history_shortened", 2, "role"),
            id="a summary after a task",
        ),
        pytest.param(
            history(),
            [*history()[:3], user(30, "other")],
            ("message_changed", 3, "content"),
            id="another second question",
        ),
        pytest.param(
            history(),
            [HEAD, user(30, "sum"), assistant(3, 9), user(9, 9)],
            ("unknown", None, None),
            id="only a summary",
        ),
        pytest.param(
            [said("Tell me a joke about cats")],
            [said("Write me a joke about cats")],
            ("message_changed", 0, "content"),
            id="edit",
        ),
    ],
)
def test_conversations_are_told_apart(caller, was, now, expected):
    caller.chat(was)
    assert place(caller.chat(now)) == expected


@pytest.mark.parametrize("index", range(1, 6))
@pytest.mark.parametrize("text", [None, "user"])
def test_message_changed(caller, index, text):
    caller.chat(history())
    cache = caller.chat(edited(history(), index, text))
    assert place(cache) == ("message_changed", index, "content")
    assert cache["reused"] + cache["reread"] == cache["fork"]["token"]
    assert cache["fork"]["now"].lstrip().startswith(text or "")
    assert cache["fork"]["was"][:4].strip() in history()[index]["content"]
    assert ("advice" in cache) == (index < 5)


def test_an_edit_that_drops_the_later_turns(caller):
    caller.chat(history())
    assert place(caller.chat(edited(history()[:4], 3))) == ("message_changed", 3, "content")


def test_excerpts_are_whole_characters(caller):
    caller.chat(edited(history(), 3, "a " + "日" * 40))
    fork = caller.chat(edited(history(), 3, "a " + "旧" * 40))["fork"]
    assert (set(fork["was"]), set(fork["now"])) == ({"日"}, {"旧"})


@pytest.mark.parametrize(
    "form", ["{} " + words(200, 0), words(200, 0) + " {}"], ids=["first", "last"]
)
def test_system_changed(caller, form):
    caller.chat([system(form.format("10:00")), user(20, 0)])
    cache = caller.chat([system(form.format("11:00")), user(20, 1)])
    assert place(cache) == ("system_changed", 0, "content")
    assert (cache["fork"]["was"][:4], cache["fork"]["now"][:4]) == ("0:00", "1:00")
    assert "time stamp" in cache["advice"]


@pytest.mark.parametrize(
    ("was", "now"), [("ab", "ba"), ("a", "ab"), ("ab", "a"), ("a", ""), ("", "a")]
)
def test_tools_changed(caller, was, now):
    caller.chat(history(), tools=[function(name) for name in was])
    cache = caller.chat(history(), tools=[function(name) for name in now])
    assert place(cache) == ("tools_changed", None, "tools")


@pytest.mark.parametrize("last", [user, tool])
@pytest.mark.parametrize(("was", "now"), [("a", "ab"), ("ab", "a")])
def test_a_fork_costs_what_an_append_would_have_spared(caller, was, now, last):
    def next_turn(caller, names):
        messages = history()
        reply = caller.answer(messages, tools=[function(name) for name in was])
        had = caller.reply["usage"]["total_tokens"]
        return had, caller.chat([*messages, reply, last(300, 3)], tools=list(map(function, names)))

    _, append = next_turn(Caller(caller.server, caller.salt + "append"), was)
    had, cache = next_turn(caller, now)
    # An added tool is prefilled in any case. The new message's header may count on either side.
    spared = min(cache["read"] - append["read"], had - cache["reused"])
    assert cache["fork"]["cost"] == pytest.approx(spared, abs=24)
    assert cache["fork"]["cost"] > cache["reread"] + 400


def test_a_sub_agent_with_its_own_tools_is_new(caller):
    caller.chat(history(), tools=[function("a"), function("b")])
    helper = [system(words(100, "helper")), user(50, "task")]
    assert caller.chat(helper, tools=[function("b")])["cause"] == "new"


def test_titles_and_their_chats_are_new(caller):
    for task in (user(50, "one"), user(50, "two")):
        title = [system(words(100, "title")), user(8, "make a title"), task]
        assert caller.chat(title)["cause"] == "new"
        assert caller.chat([history()[0], task], tools=[function("a")])["cause"] == "new"


def test_a_changed_call_or_reasoning(caller):
    tools, question = [function("zoom")], [user(50, 0)]
    reply = caller.answer(question, "hm\n</think>\n\n" + call("zoom", path="a"), tools=tools)
    messages = [*question, reply, tool(20, 0)]
    assert caller.chat(messages, tools=tools)["cause"] == "appended"
    reply["tool_calls"][0]["function"]["arguments"] = '{"path": "b"}'
    assert place(caller.chat(messages, tools=tools)) == ("message_changed", 1, "tool_calls")
    reply["reasoning_content"] = "so"
    assert place(caller.chat(messages, tools=tools)) == ("message_changed", 1, "reasoning_content")
    del reply["reasoning_content"]
    cache = caller.chat(messages, tools=tools)
    assert place(cache) == ("reasoning_dropped", 1, "reasoning_content")
    assert "back with its reasoning" in cache["advice"]


def test_reasoning_dropped_by_the_template(server):
    caller, messages = Caller(server, "dropped"), history()
    messages += [caller.answer(messages), tool(20, 0)]
    messages += [caller.answer(messages), user(20, 3)]
    assert place(caller.chat(messages)) == ("reasoning_dropped", 6, "reasoning_content")


@pytest.mark.parametrize(("last", "block"), [(user, ""), (tool, "<think></think>")])
def test_reasoning_that_a_template_never_renders(serve, tmp_path, last, block):
    template = tmp_path / "plain.jinja"
    template.write_text(
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        + ("{% if m.role == 'assistant' %}" + block + "{% endif %}")
        + "{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    server = serve(flags=f"--chat-template-file '{template}'")
    for end in ("", "\n</think>\n\nyes"):
        caller, messages = Caller(server, end), history()
        reply = caller.answer(messages, f"<think>\n{words(200, 0)}{end}")
        del reply["reasoning_content"]
        cache = server.ok(
            CHAT, {"messages": [*messages, reply, last(90, 3)], "max_tokens": 1, "cache_salt": end}
        )["cache"]
        assert place(cache) == ("reasoning_dropped", 6, "reasoning_content")
        assert "advice" not in cache
        assert cache["fork"]["cost"] < cache["reread"] + 24


@pytest.mark.parametrize("start", ["hm ", "hm\n</think>\n\nyes "], ids=["reasoning", "content"])
def test_a_reply_that_ends_inside_a_character(caller, start):
    messages, tokens = history(), caller.server.tokens(start + "😀")
    caller.chat(messages, **dictate(tokens) | {"max_tokens": len(tokens) - 1})
    reply = caller.reply["choices"][0]["message"]
    assert "😀" not in str(reply)
    assert caller.chat([*messages, reply, user(9, 3)])["cause"] == "appended"


def test_idle_prefill_saves_the_repeat_and_keeps_the_cause(serve):
    caller, messages = Caller(serve(), ""), history()
    messages += [caller.answer(messages, f"hm\n</think>\n\n{words(200, 0)}"), user(20, 3)]
    wait_until(lambda: caller.server.ok("/cache/explain", {"messages": messages})["read"] < 100)
    cache = caller.chat(messages)
    assert place(cache) == ("reasoning_dropped", 6, "reasoning_content")
    assert cache["reused"] > cache["fork"]["token"] + 150


@pytest.mark.parametrize(
    "messages",
    [
        pytest.param(history()[:4], id="the end"),
        pytest.param([history()[0], *history()[3:], assistant(9, 2), user(9, 3)], id="the start"),
        pytest.param([history()[0], user(30, "summary"), *history()[4:]], id="compacted"),
    ],
)
def test_history_shortened(caller, messages):
    caller.chat(history())
    assert caller.chat(messages)["cause"] == "history_shortened"


def test_a_completion_has_no_messages(caller):
    prompt = noise(300, 0)
    assert caller.complete(prompt, max_tokens=3)["cause"] == "new"
    assert caller.complete(prompt + [400] * 3 + [500])["cause"] == "appended"
    cache = caller.complete(prompt[:200] + [7] * 9)
    assert (place(cache), cache["fork"]["token"]) == (("message_changed", None, "prompt"), 200)
    assert caller.complete(prompt[:100])["cause"] == "history_shortened"
    assert caller.complete(prompt[:2] + noise(300, 1))["cause"] == "new"


def test_a_client_that_hung_up(caller):
    def hang_up(messages):
        body = {"messages": messages, "cache_salt": caller.salt} | ONE_WORD
        state = f"/cache/state?cache_salt={caller.salt}"
        count = caller.server.ok(state)["totals"]["requests"]
        for event in caller.server.stream(CHAT, body):
            if text := event["choices"][0]["delta"].get("reasoning_content"):
                break
        wait_until(lambda: caller.server.ok(state)["totals"]["requests"] > count)
        return {"role": "assistant", "reasoning_content": text}

    messages = history()
    hang_up(messages)
    assert caller.chat(messages)["cause"] == "repeated"
    messages += [hang_up(messages), user(9, 3)]
    assert caller.chat(messages)["cause"] == "appended"
    assert caller.chat([*messages, user(9, 4)])["cause"] == "appended"


def test_anthropics_messages_keep_their_own_numbers(caller):
    def send(head, *texts):
        uses = [{"type": "tool_use", "id": n, "name": "zoom", "input": {}} for n in "12"]
        results = [
            {"type": "tool_result", "tool_use_id": n, "content": t}
            for n, t in zip("12", texts, strict=False)
        ]
        messages = [
            user(30, 0),
            {"role": "assistant", "content": uses},
            {"role": "user", "content": results},
            assistant(9, 0),
            {"role": "user", "content": texts[2]},
        ]
        return place(caller.send("/v1/messages", system=head, messages=messages))

    send("rules", "a", "b", "c")
    assert send("rules", "a", "b", "x") == ("message_changed", 4, "content")
    assert send("rules", "a", "x", "x") == ("message_changed", 2, "content")
    assert send("other rules", "a", "x", "x") == ("system_changed", None, "system")


def test_responses_items_keep_their_own_numbers(caller):
    items = [
        user(30, 0),
        {"type": "reasoning", "content": "a"},
        {"role": "assistant", "content": "a"},
        {"type": "custom_tool_call", "call_id": "1", "name": "f", "input": "a"},
        {"type": "custom_tool_call", "call_id": "2", "name": "f", "input": "a"},
        {"type": "function_call_output", "call_id": "2", "output": "a"},
    ]
    caller.send("/v1/responses", instructions="rules", input=items)
    for index, key, field in [
        (5, "output", "content"),
        (4, "input", "tool_calls"),
        (3, "input", "tool_calls"),
        (2, "content", "content"),
        (1, "content", "reasoning_content"),
    ]:
        items[index][key] = "b"
        cache = caller.send("/v1/responses", instructions="rules", input=items)
        assert place(cache) == ("message_changed", index, field)


@pytest.mark.parametrize(
    "path", ["/completion", "/v1/completions", CHAT, "/v1/messages", "/v1/responses"]
)
def test_a_stream_explains_itself_once_with_its_usage(tool_server, path):
    body = {
        "prompt": "a",
        "input": "a",
        "messages": [user(9, 0)],
        "max_tokens": 2,
        "cache_salt": path,
    }
    events = [event.get("response", event) for event in tool_server.stream(path, body | ONE_WORD)]
    (last,) = [event for event in events if "cache" in event]
    assert last is [event for event in events if event.get("usage") or "timings" in event][-1]
    assert last["cache"]["cause"] == "new"


def test_explaining_changes_nothing(caller):
    def state():
        answer = caller.server.ok(f"/cache/state?cache_salt={caller.salt}")
        return answer["trees"], answer["totals"], answer["requests"]

    caller.complete(noise(300, 0))
    before = state()
    body = {"messages": history()[:2], "cache_salt": caller.salt}
    first, second = (caller.server.ok("/cache/explain", body) for _ in range(2))
    assert (first, first["cause"], state()) == (second, "new", before)


def test_evicted_names_a_budget_that_keeps_it(serve):
    def come_back(mebibytes):
        caller = Caller(serve(flags=f"--cache-ram {mebibytes}"), "")
        for seed in range(4):
            caller.complete(noise(600, seed))
        return caller.complete(noise(600, 0) + noise(9, "more"))

    lost = come_back(1)
    assert (lost["cause"], lost["reread"]) == ("evicted", 600 - lost["reused"])
    kept = come_back(re.search(r"--cache-ram (\d+)", lost["advice"])[1])
    assert (kept["cause"], kept["reread"]) == ("appended", 0)


def test_after_a_restart_and_after_damage(tmp_path):
    flags, messages = f"--cache-dir '{tmp_path}' --cache-disk 64", history()
    messages[1] = user(1200, 0)
    with Server(tiny_model(), flags) as server:
        reply = Caller(server, "").answer(messages)
        Caller(server, "other").answer(messages)
    with Server(tiny_model(), flags) as server:
        cache = Caller(server, "").chat(edited(messages, 3))
        assert (place(cache), cache["home"]) == (("message_changed", 3, "content"), "disk")
        assert "cost" not in cache["fork"]
        cache = Caller(server, "").chat([*messages, reply, tool(9, 0)])
        assert place(cache) == ("appended", None, None)
    for entry in tmp_path.rglob("*.entry"):
        data = bytearray(entry.read_bytes())
        data[-100] ^= 1
        entry.write_bytes(data)
    with Server(tiny_model(), flags) as server:
        cache = server.ok(CHAT, {"messages": messages, "max_tokens": 1})["cache"]
        assert (cache["cause"], cache["reused"]) == ("damaged", 0)


@pytest.mark.parametrize("lost", ["all", "the later turns"])
def test_entries_that_were_lost_before_a_restart(tmp_path, lost):
    flags, messages, kept = f"--cache-dir '{tmp_path}' --cache-disk 64", history(), set()
    if lost != "all":
        with Server(tiny_model(), flags) as server:
            server.next_logprobs(
                server.ok("/tokenize", {"content": server.render(messages), "add_special": True})[
                    "tokens"
                ][:250]
            )
        kept = set(tmp_path.rglob("*.entry"))
    with Server(tiny_model(), flags) as server:
        messages += [Caller(server, "").answer(messages), tool(9, 0)]
    for entry in set(tmp_path.rglob("*.entry")) - kept:
        entry.unlink()
    with Server(tiny_model(), flags) as server:
        cache = server.ok(CHAT, {"messages": messages, "max_tokens": 1})["cache"]
    # The request may meet a missing file before the server has checked its folder.
    assert cache["cause"] in ("unknown", "damaged")


@pytest.mark.skipif(
    not REAL_TEMPLATES.is_dir(), reason="set REPRISE_TEMPLATES to models' templates"
)
@pytest.mark.parametrize("template", sorted(REAL_TEMPLATES.glob("*.jinja")), ids=lambda t: t.stem)
def test_forks_are_placed_in_real_templates(serve, template):
    caller = Caller(serve("attention", f"--no-read-ahead --chat-template-file '{template}'"), "")
    messages, tools, render = history(), [function("zoom")], caller.server.render
    if caller.server.call("/cache/explain", {"messages": messages, "tools": tools})[0] != 200:
        tools = []
    caller.chat(messages, tools=tools)
    for index in (5, 2, 1, 0):
        cause = "message_changed" if index else "system_changed"
        assert place(caller.chat(edited(messages, index), tools=tools)) == (cause, index, "content")
    if not tools:
        return
    assert caller.chat(messages, tools=[function("pan")])["cause"] == "tools_changed"

    calls = [{"id": "call_0", "function": {"name": "zoom", "arguments": "{}"}}]
    messages.append({"role": "assistant", "reasoning_content": "12345", "tool_calls": calls})
    loop, later = [*messages, tool(9, 0)], [*messages, tool(9, 1), assistant(9, 3), user(9, 3)]
    drops = {"chat_template_kwargs": {"preserve_reasoning": False}}
    caller.chat(loop, tools=tools, **drops)
    cache = caller.chat(later, tools=tools, **drops)
    if "12345" in render(loop, **drops) and "12345" not in render(later, **drops):
        assert place(cache) == ("reasoning_dropped", 6, "reasoning_content")
        has_switch = re.search(
            "preserve_thinking|clear_thinking|history_thinking", template.read_text()
        )
        assert ("chat_template_kwargs" in cache.get("advice", "")) == bool(has_switch)
    else:
        assert place(cache) == ("message_changed", 7, "content")


def test_the_log_has_the_cause_and_no_text(caller):
    caller.chat(edited(history(), 3, "1 secret"))
    fork = caller.chat(edited(history(), 3, "2 secret"))["fork"]
    line = f"cause message_changed, forks at token {fork['token']:,} "
    line += f"(message 3, content), which cost {fork['cost']:,} tokens"
    wait_until(lambda: line in caller.server.log())
    assert "secret" not in caller.server.log()
