"""For the soak: sends a chat in each of the three chat APIs, and parses the text of the replies."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPResponse

from harness import Json


@dataclass
class Protocol:
    path: str
    body: Callable[[list[Json]], Json]  # from OpenAI's messages, the first a system message
    text: Callable[[Json], str]  # the text in a reply that was not streamed
    delta: Callable[[Json], str]  # the text in one event

    def parse(self, response: HTTPResponse, streams: bool) -> tuple[str, Json]:
        """The reply's text, and the reply or last event, which has the `cache` field."""
        if not streams:
            reply = json.load(response)
            return self.text(reply), reply
        lines = response.read().splitlines()
        events = [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]
        ends = [end for event in events if "cache" in (end := event.get("response", event))]
        assert ends, f"{self.path}: the stream broke off with {events[-1:]}"
        return "".join(map(self.delta, events)), ends[-1]


def anthropic_message(message: Json) -> Json:
    text = message["content"]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
        return {"role": "user", "content": [result]}
    if message["role"] == "assistant":
        thinking = {"type": "thinking", "thinking": message["reasoning_content"]}
        return {"role": "assistant", "content": [thinking, {"type": "text", "text": text}]}
    return message


def responses_items(message: Json) -> list[Json]:
    text = message["content"]
    if message["role"] == "tool":
        call = message["tool_call_id"]
        return [{"type": "function_call_output", "call_id": call, "output": text}]
    if message["role"] == "assistant":
        thought = {"type": "reasoning_text", "text": message["reasoning_content"]}
        return [{"type": "reasoning", "content": [thought]}, {"role": "assistant", "content": text}]
    return [message]


CHAT = Protocol(
    "/v1/chat/completions",
    body=lambda chat: {"messages": chat},
    text=lambda reply: reply["choices"][0]["message"]["content"],
    delta=lambda event: "".join(c["delta"].get("content") or "" for c in event["choices"]),
)
MESSAGES = Protocol(
    "/v1/messages",
    body=lambda chat: {
        "system": chat[0]["content"],
        "messages": [anthropic_message(message) for message in chat[1:]],
    },
    text=lambda reply: reply["content"][-1]["text"],
    delta=lambda event: event.get("delta", {}).get("text", ""),
)
RESPONSES = Protocol(
    "/v1/responses",
    body=lambda chat: {"input": [item for message in chat for item in responses_items(message)]},
    text=lambda reply: reply["output"][-1]["content"][0]["text"],
    delta=lambda event: event["delta"] if event["type"] == "response.output_text.delta" else "",
)
PROTOCOLS = (CHAT, MESSAGES, RESPONSES)
