"""The official clients, which check every answer against their own types."""

import anthropic
import openai

QUESTION = [{"role": "user", "content": "what is it?"}]
OPTIONS = {"max_retries": 0, "_strict_response_validation": True}


def anthropic_client(server, key="unused"):
    return anthropic.Anthropic(base_url=server.url, api_key=key, **OPTIONS)


def openai_client(server, key="unused"):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, **OPTIONS)
