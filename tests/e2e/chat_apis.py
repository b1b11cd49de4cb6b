"""One chat, written as OpenAI's messages, in the form of each of the three chat APIs."""

import json

from tool_chat import SCHEMA

CHAT, MESSAGES, RESPONSES = APIS = ("/v1/chat/completions", "/v1/messages", "/v1/responses")


def said(text):
    return {"role": "user", "content": text}


def _blocks(message):
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
        return {"role": "user", "content": [result | {"content": message["content"]}]}
    blocks = [{"type": "thinking", "thinking": message.get("reasoning_content")}]
    blocks += [{"type": "text", "text": message.get("content")}]
    blocks = [block for block in blocks if block[block["type"]]]
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {"role": message["role"], "content": blocks}


def _items(message):
    if message["role"] == "tool":
        output = {"call_id": message["tool_call_id"], "output": message["content"]}
        yield {"type": "function_call_output"} | output
        return
    if text := message.get("reasoning_content"):
        yield {"type": "reasoning", "content": [{"type": "reasoning_text", "text": text}]}
    if text := message.get("content"):
        yield {"role": message["role"], "content": text}
    for call in message.get("tool_calls", []):
        yield {"type": "function_call", "call_id": call["id"]} | call["function"]


def body_for(api, messages, tools=()):
    """`tools` are names. The other two APIs have a field for the system prompt."""
    if api == CHAT:
        functions = [{"name": name, "parameters": SCHEMA} for name in tools]
        return {
            "messages": messages,
            "tools": [{"type": "function", "function": one} for one in functions],
        }
    head = messages[0]["content"] if messages[0]["role"] == "system" else ""
    turns = messages[bool(head) :]
    if api == MESSAGES:
        listed = [{"name": name, "input_schema": SCHEMA} for name in tools]
        return {"system": head, "messages": list(map(_blocks, turns)), "tools": listed}
    return {
        "instructions": head,
        "input": [item for turn in turns for item in _items(turn)],
        "tools": [{"type": "function", "name": name, "parameters": SCHEMA} for name in tools],
        "store": False,
    }
