"""A tool and replies that call it, in the form of tools.jinja."""

from pathlib import Path

from conversation import dictate, system, words

TEMPLATE = Path(__file__).with_name("tools.jinja")
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "scale": {"type": "number"}}}
# So few values fit that a model with random weights soon ends.
SMALL_SCHEMA = {
    "type": "object",
    "properties": {"side": {"type": "string", "enum": ["left", "right"]}},
    "required": ["side"],
    "additionalProperties": False,
}
SMALL_VALUES = [{"side": "left"}, {"side": "right"}]


def call(name, **arguments):
    parameters = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in arguments.items())
    return f"<tool_call>\n<function={name}>\n{parameters}</function>\n</tool_call>"


# No client writes 1.50 back, and the first path must stay a string, with its white space.
TWO_CALLS = "hm\n</think>\n\nlook\n\n" + "\n".join(
    [call("zoom", scale="1.50", path="  007\n"), call("zoom", path="b")]
)
TWO_ARGUMENTS = [{"scale": 1.5, "path": "  007\n"}, {"path": "b"}]


def say(server, raw):
    """Request fields that make the model generate `raw`."""
    return dictate(server.tokens(raw))


def cache_system_prompt(server, question, **fields):
    """Prefills a long system prompt through Chat Completions, for another API to find cached.

    Returns the system prompt's text, and the number of tokens in the whole prompt.
    """
    text = words(600, 0)
    body = {"messages": [system(text), *question], "max_tokens": 1} | fields
    return text, server.ok("/v1/chat/completions", body)["usage"]["prompt_tokens"]
