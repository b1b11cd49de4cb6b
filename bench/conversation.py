"""The made-up workloads' parts: prompts, chat messages, tool loops and dictated replies.

Each part follows from its seed, so every server and every run gets the same requests. A dictated
reply is forced by a grammar, so that a model with random weights generates a chosen text.
recorded.py has the workloads that come from real agents.
"""

import json
import random

from harness import Json
from tiny_model import WORDS

TOOL_COUNT = 20  # the tools that `tool_step` calls in rotation
DECOY = 5  # a token that no reply has: a control token in SmolLM2's vocabulary


def noise(count: int, seed: object) -> list[int]:
    """Random token ids, from a range that every vocabulary has."""
    return random.Random(str(seed)).choices(range(300, 1000), k=count)


def words(count: int, seed: object) -> str:
    """Random text. In a tiny model's vocabulary, each word after the first is one token."""
    return " ".join(random.Random(str(seed)).choices(WORDS, k=count))


def system(text: str) -> Json:
    return {"role": "system", "content": text}


def user(count: int, seed: object) -> Json:
    """A user's message of `count` words."""
    return {"role": "user", "content": words(count, ("u", seed))}


def tool(count: int, seed: object) -> Json:
    """A tool's result of `count` words."""
    return {"role": "tool", "tool_call_id": "call_0", "content": words(count, ("r", seed))}


def tool_definition(number: int) -> Json:
    """An entry of a chat request's `tools`, of about the size that agents send."""
    properties = {
        name: {"type": kind, "description": words(10, (number, name))}
        for name, kind in (("path", "string"), ("line", "integer"), (f"flag{number}", "boolean"))
    }
    parameters = {"type": "object", "properties": properties, "required": ["path"]}
    function = {"name": f"tool{number}", "description": words(40, number), "parameters": parameters}
    return {"type": "function", "function": function}


def tool_step(size: int, number: int) -> list[Json]:
    """An assistant's tool call, and its result of `size` words."""
    arguments = json.dumps({"path": words(3, number), "line": number})
    function = {"name": f"tool{number % TOOL_COUNT}", "arguments": arguments}
    call = {"id": "call_0", "type": "function", "function": function}
    return [{"role": "assistant", "content": "", "tool_calls": [call]}, tool(size, number)]


def dictate(tokens: list[int]) -> Json:
    """Request fields that make a model generate exactly these tokens, and then stop."""
    grammar = "root ::= " + " ".join(f"<[{token}]>" for token in tokens)
    return {"grammar": grammar, "temperature": 0, "max_tokens": len(tokens) + 1}


def dictate_undrafted(reply: list[int]) -> Json:
    """Fields for /completion that dictate a reply without making it faster to generate.

    Reprise drafts the tokens that a grammar forces. This grammar also allows DECOY at every token,
    so it forces none, and a bias keeps the model from choosing DECOY.
    """
    grammar = "root ::= " + " ".join(f"(<[{token}]> | <[{DECOY}]>)" for token in reply)
    fields = {"grammar": grammar, "logit_bias": [[DECOY, -100]], "temperature": 0}
    return fields | {"n_predict": len(reply)}
