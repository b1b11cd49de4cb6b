"""A reply that comes back is not prefilled again, however the model cut it into tokens."""

import json

import pytest

from conversation import dictate, user, words
from harness import Server, tiny_model
from tool_chat import SCHEMA, TEMPLATE, call

CHAT = "/v1/chat/completions"
TOOLS = [{"type": "function", "function": {"name": "zoom", "parameters": SCHEMA}}]
PATH = words(60, 0)


def first_step(server, seed):
    """A request whose history has a call that the model generated a letter a token."""
    body = {"messages": [user(200, seed)], "tools": TOOLS}
    before, after = f"so\n</think>\n\n{call('zoom', scale='1.0', path=PATH)}".split(PATH)
    letters = {letter: server.tokens(letter)[0] for letter in set(PATH)}
    tokens = server.tokens(before) + [letters[letter] for letter in PATH] + server.tokens(after)
    message = server.ok(CHAT, body | dictate(tokens))["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "seen"}
    body["messages"] += [message, result]
    return body | {"max_tokens": 1}


def send_back(server, body, scale):
    """The counts of prompt tokens in all, and of those that were prefilled."""
    function = body["messages"][1]["tool_calls"][0]["function"]
    function["arguments"] = json.dumps({"path": PATH, "scale": scale})
    answer = server.ok(CHAT, body)
    return answer["usage"]["prompt_tokens"], answer["timings"]["prompt_n"]


def test_a_respelled_call_is_replayed_and_an_edited_one_is_not(tool_server):
    body = first_step(tool_server, 0)
    assert send_back(tool_server, body, 1)[1] < 40
    total, prefilled = send_back(tool_server, body, 2)
    assert prefilled > 60
    assert total == len(tool_server.tokens(tool_server.render(**body)))


@pytest.mark.parametrize("disk", [0, 64])
def test_replies_outlast_the_process_with_a_disk_cache(tmp_path, disk):
    flags = f"--chat-template-file '{TEMPLATE}' --cache-dir '{tmp_path}' --cache-disk {disk}"
    with Server(tiny_model(), flags) as server:
        body = first_step(server, 1)
    with Server(tiny_model(), flags) as server:
        total, prefilled = send_back(server, body, 1)
    if disk:
        assert prefilled < 40 < total
    else:
        assert prefilled == total
