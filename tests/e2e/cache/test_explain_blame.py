"""An explanation blames only what the client did. Each test runs on a hybrid, in each chat API."""

import re
from contextlib import closing
from urllib.parse import quote

import pytest
from test_explain import REAL_TEMPLATES

from chat_apis import APIS, CHAT, RESPONSES, body_for, said
from conversation import dictate, system, user, words
from harness import ONE_WORD, ROOT, Server, tiny_model
from tool_chat import TEMPLATE, say
from waiting import wait_until

HEAD = system(words(200, 0))


class Chatter:
    def __init__(self, server, api, salt=""):
        self.server, self.api, self.salt = server, api, salt

    def body(self, messages, tools=(), **fields):
        own = {"max_tokens": 1, "cache_salt": self.salt}
        return body_for(self.api, messages, tools) | own | fields

    def send(self, messages, tools=(), **fields):
        return self.server.ok(self.api, self.body(messages, tools, **fields))["cache"]

    def turn(self, messages, tools=(), **fields):
        """The messages with a dictated reply."""
        thought, text = words(20, len(messages)), words(20, str(messages))
        self.cache = self.send(
            messages, tools, **say(self.server, f"{thought}\n</think>\n\n{text}"), **fields
        )
        return [*messages, {"role": "assistant", "reasoning_content": thought, "content": text}]

    def session(self, head=HEAD, tools=()):
        messages = [head]
        for seed in range(3):
            messages = self.turn([*messages, user(60, seed)], tools)
        return messages

    def stop(self, messages, after=None, **fields):
        """Hangs up at the first event that has the text `after`, or else during the prefill."""
        state = f"/cache/state?cache_salt={quote(self.salt)}"
        body = self.body(messages, **{"max_tokens": 7000} | ONE_WORD | fields)
        with closing(self.server.stream(self.api, body)) as events:
            next(event for event in events if after is None or after in str(event))
            wait_until(
                lambda: any(a["done"] > a["reused"] for a in self.server.ok(state)["active"])
            )

        def has_stopped():
            now = self.server.ok(state)
            return not (now["running"] or now["active"])

        wait_until(has_stopped)
        assert self.server.ok(state)["requests"][0]["ending"] == "stopped"


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture(params=["server", "tool_server"], ids=["drops reasoning", "keeps reasoning"])
def chatter(request, api):
    return Chatter(request.getfixturevalue(request.param), api, request.node.name)


def assert_blameless(cache, cause):
    assert (cache["cause"], cache.get("fork"), cache.get("advice")) == (cause, None, None)


@pytest.mark.parametrize("head", [[], [HEAD]], ids=["bare", "system"])
@pytest.mark.parametrize("kept", [0, 2], ids=["later turns go", "later turns stay"])
def test_an_edit_of_a_short_first_message_names_it(chatter, head, kept):
    messages = chatter.turn([*head, said("Name three fruits.")])
    later = chatter.turn([*messages, said("Which is the sweetest?")])[len(head) + 1 :]
    cache = chatter.send([*head, said("Name three vegetables."), *later[:kept]])
    fork, index = cache["fork"], len(head) if chatter.api == CHAT else 0
    assert (cache["cause"], fork["message"], fork["field"]) == ("message_changed", index, "content")
    assert (fork["was"].split()[0][:7], fork["now"].split()[0][:4]) == ("fruits.", "vege")


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("Name three fruits.", "Name the longest river in Asia."),
        ("Hello", "Help me with my taxes"),
        (f"{words(200, 1)}\nFix the parser.", f"{words(200, 1)}\nAdd a test for the lexer."),
        (f"{words(100, 1)} {words(60, 2)}", f"{words(100, 1)} {words(60, 3)}"),
    ],
    ids=["a word", "a syllable", "a preamble", "a preamble in its line"],
)
def test_a_new_chat_is_not_compared_with_others(chatter, was, now):
    chatter.turn([*chatter.turn([HEAD, said(was)]), user(9, 0)])
    assert_blameless(chatter.send([HEAD, said(now)]), "new")
    assert_blameless(chatter.send([system(HEAD["content"][:600]), user(9, 1)]), "new")


def test_chats_with_keys_of_their_own_are_never_edits(chatter):
    chatter.turn([said("Name three fruits.")], prompt_cache_key="one")
    assert_blameless(chatter.send([said("Name three rivers.")], prompt_cache_key="two"), "new")
    cache = chatter.send([said("Name three risks.")], prompt_cache_key="two")
    assert cache["cause"] == "message_changed"


def test_two_chats_that_open_alike_stay_apart(chatter):
    chatter.turn([*chatter.turn([said("Hi")]), user(9, 0)])
    cache = chatter.send([said("Hi")], **say(chatter.server, "</think>\n\nhello"))
    assert_blameless(cache, "repeated")
    reply = {"role": "assistant", "content": "hello"}
    assert_blameless(chatter.send([said("Hi"), reply, user(9, 1)]), "appended")


def test_a_change_is_found_although_another_chat_shares_more(chatter):
    monday, tuesday = (system(f"Today is {day} May.\n{words(200, 0)}") for day in (3, 4))
    resumed = [tuesday, *chatter.session(monday)[1:], user(9, 9)]
    chatter.turn([tuesday, user(9, "other")])
    cache = chatter.send(resumed)
    assert (cache["cause"], cache["fork"]["was"].lstrip()[0]) == ("system_changed", "3")
    assert "time stamp" in cache["advice"]


@pytest.mark.parametrize("tools", [(), ["zoom"]], ids=["no tools", "tools"])
def test_a_compaction_is_not_blamed_on_time_stamps(tool_server, api, tools):
    chatter = Chatter(tool_server, api, f"compaction {api} {tools}")
    messages = chatter.session(tools=tools)
    for head in (system("You write summaries."), system(f"{HEAD['content']}\n\n{words(50, 1)}")):
        cache = chatter.send([head, *messages[1:], said("Sum it up.")])
        assert cache["cause"] in ("tools_changed", "system_changed")
        assert "time stamp" not in cache["advice"]

    summary = said(words(40, "summary"))
    for shorter in (
        [HEAD, summary, *messages[-3:]],
        [HEAD, *messages[1::2], summary],
        [system(f"{HEAD['content']}\nSummary 1: {words(40, 1)}"), *messages[-2:]],
    ):
        body = chatter.body([*shorter, user(9, 9)], tools)
        cache = tool_server.ok(f"/cache/explain?route={api}", body)
        assert cache["cause"] == "history_shortened"


def test_a_compaction_that_moves_a_second_system_message(tool_server):
    """As Codex's does. The two are one message to the template."""
    chatter, rules = Chatter(tool_server, RESPONSES, "moved"), system(words(50, "rules"))
    messages = chatter.turn([*chatter.turn([HEAD, rules, user(30, 0)]), user(30, 1)])
    cache = chatter.send([HEAD, messages[2], rules, messages[4], user(30, "summary")])
    assert cache["cause"] == "history_shortened"


def test_a_message_that_the_template_joins_to_the_last_is_no_edit(serve):
    server = serve(flags=f"--chat-template-file '{ROOT}/tests/chat/templates/strict.jinja'")
    for api in APIS:
        chatter = Chatter(server, api, api)
        chatter.send([user(30, 0)])
        assert_blameless(chatter.send([user(30, 0), user(30, 1)]), "appended")


@pytest.mark.parametrize(
    "template", [None, *sorted(REAL_TEMPLATES.glob("*.jinja"))], ids=lambda t: t and t.stem
)
def test_without_reasoning_none_is_dropped(serve, template):
    server = serve(flags="--reasoning off" + f" --chat-template-file '{template}'" * bool(template))
    fields = ONE_WORD | {"max_tokens": 12}
    for api in APIS:
        chatter, messages = Chatter(server, api, api), [HEAD]
        for turn in range(3):
            messages += [user(20, turn)]
            cache = chatter.send(messages, **fields)
            assert_blameless(cache, "appended" if turn else "new")
            answer = server.ok(CHAT, {"messages": messages} | fields)  # in another scope
            messages += [answer["choices"][0]["message"]]


@pytest.mark.parametrize("shown", ["reasoning", "content", "nothing", "no question"])
def test_a_stopped_reply_is_no_edit(chatter, shown):
    messages = [*chatter.turn([HEAD, user(30, 0)]), user(30, 1)]
    start = chatter.server.tokens("well\n</think>\n\nyes, seen!" if shown == "content" else "well!")
    endless = dictate(start)["grammar"] + " <[400]>{6000}"
    chatter.stop(messages, "!", grammar=endless)
    reply = {"role": "assistant", "reasoning_content": "well"}
    history = {
        "reasoning": [*messages, reply],
        "content": [*messages, reply | {"content": "yes,"}],
        "nothing": messages,
        "no question": messages[:-1],
    }[shown]
    assert_blameless(chatter.send([*history, user(30, 2)]), "appended")


@pytest.mark.parametrize("kept", ["all", "none", "merged"])
def test_a_stopped_prompt_is_no_edit(serve, kept):
    server = serve(flags="-ub 64")
    for api in APIS:
        chatter, question = Chatter(server, api, api), user(30000, 1)
        messages = chatter.turn([HEAD, user(30, 0)])
        chatter.stop([*messages, question])
        history = {
            "all": [question, user(9, 2)],
            "none": [user(9, 2)],
            "merged": [said(f"{question['content']}\n[interrupted]\nGo on.")],
        }[kept]
        cache = server.ok(f"/cache/explain?route={api}", chatter.body(messages + history))
        assert_blameless(cache, "appended")


def test_a_reply_that_the_client_cut_short_is_no_edit(tool_server, api):
    chatter = Chatter(tool_server, api, f"cut {api}")
    *messages, reply = chatter.turn([HEAD, user(30, 0)])

    def explain(text):
        body = chatter.body([*messages, reply | {"content": text}, user(9, 1)])
        return tool_server.ok(f"/cache/explain?route={api}", body)

    assert_blameless(explain(reply["content"][:25]), "appended")
    assert explain(reply["content"][:25] + " 12345")["cause"] == "message_changed"


@pytest.mark.parametrize("pause", ["restart", "sleep"])
def test_a_resumed_session_is_not_new(tmp_path, pause):
    flags = f"--cache-dir '{tmp_path}' --cache-disk 256"
    flags += f" --chat-template-file '{TEMPLATE}'"
    flags += " --sleep-idle-seconds 1" * (pause == "sleep")
    unanswered, resumed = [HEAD, user(1500, "long")], {}

    def begin(server):
        for api in APIS:
            chatter = Chatter(server, api, api)
            chatter.send(unanswered)
            resumed[api] = [
                [*chatter.session(), user(3, 0)],
                [*unanswered, user(3, 0)],
                [HEAD, said(unanswered[1]["content"] + "\nGo on.")],
            ]

    def resume(server):
        for api, sessions in resumed.items():
            for messages in sessions:
                cache = server.ok(
                    f"/cache/explain?route={api}", Chatter(server, api, api).body(messages)
                )
                assert_blameless(cache, "appended")
                # Measured costs decide whether the system prompt's end gets a checkpoint.
                may_prefill_again = cache["reread"] if messages is not sessions[0] else 0
                assert cache["reused"] + may_prefill_again >= 200
            assert_blameless(Chatter(server, api, api).send([HEAD, user(9, "other")]), "new")

    with Server(tiny_model(), flags) as server:
        begin(server)
        if pause == "sleep":
            wait_until(lambda: server.ok("/props")["is_sleeping"])
            resume(server)
    if pause == "restart":
        with Server(tiny_model(), flags) as server:
            resume(server)


def test_the_owner_sees_the_earlier_text_of_a_request_without_the_token(server, api):
    curl = Chatter(server.sending({"Authorization": ""}), api, f"curl {api}")
    curl.send([said("Name three fruits.")])
    assert "was" not in curl.send([said("Name three rivers.")])["fork"]
    state = f"/cache/state?cache_salt={quote(curl.salt)}"
    assert re.match(r" ?fruits\.", server.ok(state)["requests"][0]["cache"]["fork"]["was"])
    assert "fruits" not in str(curl.server.ok(state))
