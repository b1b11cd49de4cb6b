"""SentencePiece opens every text with a space, which must not show where a prompt is cut."""

import tiny_model
from harness import Server

CHAT = "/v1/chat/completions"
TEMPLATE = "{% for m in messages %}{{ m.content }}</s>{% endfor %}"


def vocabulary(template):
    words = ["▁", "a", "b", "▁a", "▁b", "ab"]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *words]
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [2, 3, 3] + [6] * 256 + [1] * len(words),
        "tokenizer.chat_template": template,
    }


def test_a_marker_in_content_is_its_letters_and_no_more(tmp_path, monkeypatch):
    monkeypatch.setattr(tiny_model, "vocabulary", vocabulary)
    tiny_model.write("attention", tmp_path / "model.gguf", TEMPLATE)
    with Server(tmp_path / "model.gguf") as server:

        def count(text):
            messages = [{"role": "user", "content": text}]
            answer = server.ok(CHAT, {"messages": messages, "max_tokens": 0})
            return answer["usage"]["prompt_tokens"]

        assert count("a</s>b") == count("a</x>b") == count("a") + len("</s>b")
