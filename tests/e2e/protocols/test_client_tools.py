"""Tools other than functions, and what clients ask before they offer any."""

import openai
import pytest

from clients import QUESTION, anthropic_client, openai_client
from tool_chat import SCHEMA, call, say


def test_a_chat_takes_custom_tools_and_skips_hosted_ones(tool_server):
    tools = [
        {"type": "custom", "custom": {"name": "patch"}},
        {"type": "function", "function": {"name": "zoom", "parameters": SCHEMA}},
        {"type": "web_search"},
    ]
    calls = [call("patch", input=' "a"\n+b'), call("zoom", path="c"), call("patch", input="d")]
    fields = say(tool_server, "hm</think>" + "\n".join(calls))
    asked = {"model": "any", "messages": QUESTION, "tools": tools}
    with openai_client(tool_server) as client:
        first = client.chat.completions.create(extra_body=fields, **asked)
        message = first.choices[0].message
        patch, zoom, last = message.tool_calls
        assert (patch.custom.input, zoom.function.name, last.custom.input) == (
            ' "a"\n+b',
            "zoom",
            "d",
        )
        results = [
            {"role": "tool", "tool_call_id": c.id, "content": "ok"} for c in message.tool_calls
        ]
        more = {"messages": [*QUESTION, message.model_dump(), *results], "max_tokens": 1}
        second = client.chat.completions.create(tool_choice=tools[0], **asked | more)
        assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 1

    chunks = tool_server.stream("/v1/chat/completions", asked | fields)
    deltas = [d for chunk in chunks for d in chunk["choices"][0]["delta"].get("tool_calls", [])]
    custom = [(delta["index"], delta["custom"]["input"]) for delta in deltas if "custom" in delta]
    assert custom == [(0, ' "a"\n+b'), (2, "d")]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ({"type": "bash_20250124"}, {"command": "007", "restart": False}),
        ({"type": "text_editor_20250728"}, {"command": "insert", "path": "1", "insert_line": 2}),
        ({"type": "memory_20250818"}, {"command": "view", "path": "1", "view_range": [1, 2]}),
        (
            {"type": "computer_20250124", "display_width_px": 640, "display_height_px": 480},
            {"action": "scroll", "text": "1", "scroll_amount": 3},
        ),
        ({"type": "wait_20261101"}, {"timeout_seconds": 5}),
    ],
)
def test_anthropics_own_tools_have_schemas(tool_server, tool, arguments):
    written = {key: str(value).lower() for key, value in arguments.items()}
    fields = say(tool_server, "hm</think>" + call("own", **written))
    body = {"messages": QUESTION, "tools": [tool | {"name": "own"}]} | fields
    assert tool_server.ok("/v1/messages", body)["content"][-1]["input"] == arguments


def test_a_failed_result_says_so_and_between_tools_turns_thinking_off(tool_server):
    def size(result, **fields):
        used = {"type": "tool_use", "id": "a", "name": "sh", "input": {}}
        block = {"type": "tool_result", "tool_use_id": "a"} | result
        turns = [{"role": "assistant", "content": [used]}, {"role": "user", "content": [block]}]
        body = {"messages": [*QUESTION, *turns]} | fields
        return tool_server.ok("/v1/messages/count_tokens", body)["input_tokens"]

    plain = {"content": "3"}
    assert size(plain | {"is_error": True}) == size({"content": "[the tool failed]\n3"})
    kinds = ("between_tools", "disabled", "adaptive")
    between, off, on = (size(plain, thinking={"type": kind}) for kind in kinds)
    assert between == off != on


def test_a_model_is_fetched_by_name(tool_server):
    with openai_client(tool_server) as client, anthropic_client(tool_server) as other:
        assert client.models.retrieve("hybrid.gguf").id == "hybrid.gguf"
        assert other.models.retrieve("hybrid.gguf").max_input_tokens == 8192
        with pytest.raises(openai.NotFoundError, match="no model is named"):
            client.models.retrieve("other")


def test_props_say_whether_the_template_takes_tools(tool_server, serve, tmp_path):
    template = tmp_path / "plain.jinja"
    template.write_text("{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}")
    plain = serve(flags=f"--chat-template-file {template}")
    for server, expected in (tool_server, True), (plain, False):
        caps = server.ok("/props")["chat_template_caps"]
        assert caps["supports_tools"] == caps["supports_tool_calls"] == expected
