"""Made-up prompts, and chats whose replies are dictated so that any model gives the same ones."""

import os
import random
from dataclasses import dataclass

from harness import Json, Server
from tiny_model import WORDS


def noise(count: int, seed: object) -> list[int]:
    """Tokens that every vocabulary has."""
    return random.Random(str(seed)).choices(range(300, 1000), k=count)


def words(count: int, seed: object) -> str:
    """Text that a tiny model reads as one token a word, after the first."""
    return " ".join(random.Random(str(seed)).choices(WORDS, k=count))


def system(text: str) -> Json:
    return {"role": "system", "content": text}


def user(count: int, seed: object) -> Json:
    return {"role": "user", "content": words(count, ("u", seed))}


def tool(count: int, seed: object) -> Json:
    return {"role": "tool", "tool_call_id": "call_0", "content": words(count, ("r", seed))}


def dictate(tokens: list[int]) -> Json:
    """Request fields that make a model write exactly these tokens, then stop."""
    grammar = "root ::= " + " ".join(f"<[{token}]>" for token in tokens)
    return {"grammar": grammar, "temperature": 0, "max_tokens": len(tokens) + 1}


@dataclass
class Turn:
    known: int  # the longest prefix that the server had been sent or had written
    needed: int  # the tokens after it
    read: int  # tokens that the server says it evaluated

    @property
    def wasted(self) -> int:
        return max(0, self.read - self.needed)


class Client:
    """Chats with one server and keeps the score."""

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
        read = list(self.server.stream("/v1/chat/completions", body))[-1]["timings"]["prompt_n"]
        known = max((len(os.path.commonprefix([prompt, old])) for old in self._seen), default=0)
        self._seen.append(prompt + reply)
        self.turns.append(Turn(known, len(prompt) - known, read))
        return message
