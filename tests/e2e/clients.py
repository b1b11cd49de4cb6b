"""The official clients, which check every answer against their own types."""

import anthropic
import openai

from harness import ON_WINE

QUESTION = [{"role": "user", "content": "what is it?"}]
OPTIONS = {"max_retries": 0, "_strict_response_validation": True}


def anthropic_client(server, key="unused"):
    return anthropic.Anthropic(base_url=server.url, api_key=key, **OPTIONS)


def openai_client(server, key=None):
    # Wine cannot name the user of a Linux process, so there only the token gives the owner's scope.
    key = key or (ON_WINE and server.token) or "unused"
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, **OPTIONS)
