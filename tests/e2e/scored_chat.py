"""A chat client that counts how many tokens a server prefilled although it had seen them."""

import os
from dataclasses import dataclass

from conversation import dictate, words
from harness import Json, Server


@dataclass
class Turn:
    known: int  # the longest prefix that the server had been sent or had generated
    needed: int  # the tokens after it
    prefilled: int  # tokens that the server says it prefilled

    @property
    def wasted(self) -> int:
        return max(0, self.prefilled - self.needed)


class ScoredChat:
    """Chats with one server with dictated replies, and records each turn."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.turns: list[Turn] = []
        self._seen: list[list[int]] = []

    def chat(self, messages: list[Json], think: int = 12) -> Json:
        """One request. Returns the assistant message to send back."""
        text = self.server.render(messages)
        answer = words(12, ("a", len(self.turns)))
        message, raw = {"role": "assistant", "content": answer}, answer
        if text.endswith("<think>\n"):
            message["reasoning_content"] = words(think, ("t", len(self.turns)))
            raw = f"{message['reasoning_content']}\n</think>\n\n{answer}"
        prompt = self.server.ok("/tokenize", {"content": text, "add_special": True})["tokens"]
        reply = self.server.tokens(raw)

        body = {"messages": messages} | dictate(reply)
        *_, last = self.server.stream("/v1/chat/completions", body)
        known = max((len(os.path.commonprefix([prompt, old])) for old in self._seen), default=0)
        self._seen.append(prompt + reply)
        self.turns.append(Turn(known, len(prompt) - known, last["timings"]["prompt_n"]))
        return message
