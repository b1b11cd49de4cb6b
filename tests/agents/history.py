"""What an agent did to its history between two requests, judged from the requests alone."""

import json


def text_of(content):
    if isinstance(content, list):
        texts = (part.get("text") or json.dumps(unmarked(part)) for part in content)
        return "".join(t for t in texts if not t.startswith("x-anthropic-billing-header"))
    return content or ""


def unmarked(item):
    return {key: value for key, value in item.items() if key != "cache_control"}


def messages_of(request):
    messages = request.get("messages") or request["input"]
    return [unmarked(m) | {"content": text_of(m.get("content"))} for m in messages]


def user_text(request):
    return "".join(m["content"] for m in messages_of(request) if m.get("role") == "user")


def tools_of(request):
    return [unmarked(tool) for tool in request.get("tools") or [] if not tool.get("defer_loading")]


def change(old, reasoning, new):
    """What `new` changes in `old` and its reply, which had that reasoning. None for an append."""
    if tools_of(old) != tools_of(new):
        return "tools"
    if any(text_of(old.get(f)) != text_of(new.get(f)) for f in ("system", "instructions")):
        return "system"
    before, after = messages_of(old), messages_of(new)
    if before != after[: len(before)]:
        return "messages"
    return None if reasoning in json.dumps(after[len(before) :]) else "reasoning"
