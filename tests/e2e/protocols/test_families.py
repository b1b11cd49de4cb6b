"""Formats that Reprise has no description of, inferred from their templates."""

import json
from pathlib import Path

import pytest

from conversation import user, words
from tool_chat import SCHEMA, say

CHAT = "/v1/chat/completions"
TEMPLATES = Path(__file__).parents[2] / "chat/templates"
TOOLS = [{"type": "function", "function": {"name": "zoom", "parameters": SCHEMA}}]
PATH = words(40, 0)
ARGUMENTS = json.dumps({"path": PATH}, separators=(",", ":"))  # not as a template prints them
REPLIES = {
    "strict": f"[CALL]zoom[ITS_ID]abc123def[WITH]{ARGUMENTS}",
    "wrapped": "so<|end|>think<|.|><|begin|>text<|.|><|end|>text<|.|>"
    f'<|begin|>call<|.|>{{"zoom":{ARGUMENTS}}}<|end|>call<|.|><|end|>turn<|.|>',
    "primed": f"zoom\n{ARGUMENTS.replace(':', ':  ')}",
}


@pytest.mark.parametrize("family", REPLIES)
def test_a_call_is_parsed_and_its_result_only_appends(serve, family):
    server = serve("attention", f"--chat-template-file {TEMPLATES / family}.jinja")
    assert "tool calls as" in server.log()
    body = {"messages": [user(20, 0)], "tools": TOOLS}
    first = server.ok(CHAT, body | say(server, REPLIES[family]))
    message = first["choices"][0]["message"]
    [call] = message["tool_calls"]
    assert not message["content"]
    assert json.loads(call["function"]["arguments"]) == {"path": PATH}

    body["messages"] += [message, {"role": "tool", "tool_call_id": call["id"], "content": "seen"}]
    usage = server.ok(CHAT, body | {"max_tokens": 1})["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] >= first["usage"]["total_tokens"] - 1
    # The result names the model's own id, and no markup that the model generated comes twice.
    assert abs(usage["prompt_tokens"] - len(server.tokens(server.render(**body)))) < 8
