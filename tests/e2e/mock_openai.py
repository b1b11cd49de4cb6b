"""Other OpenAI-compatible servers, as far as `reprise bench` can tell them from llama-server.

Ollama's answers follow its openai/openai.go and api/types.go, and LM Studio's its API reference.
Neither takes `ignore_eos`, counts cached tokens, or tells a context before the model is loaded.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONTEXT = 2048
MODELS = {
    "Ollama": ["llama3.2:3b", "hybrid:latest", "nomic-embed-text:latest"],
    "LM Studio": ["text-embedding-nomic-embed-text-v1.5", "google/gemma-4-26b-a4b"],
    "server": ["one", "other"],  # it is strict, and counts nothing
}


class MockOpenAi(ThreadingHTTPServer):
    def __init__(self, kind, key="", stops_at=1000, fails_at=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.kind, self.key, self.stops_at, self.fails_at = kind, key, stops_at, fails_at
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.chats = []
        self.keys = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def routes(self):
        loaded = {chat["model"] for chat in self.chats}
        found = {"/v1/models": {"data": [{"id": name} for name in MODELS[self.kind]]}}
        if self.kind == "Ollama":
            found["/api/version"] = {"version": "0.12.3"}
            running = [{"name": name, "context_length": CONTEXT} for name in loaded]
            found["/api/ps"] = {"models": running}
        if self.kind == "LM Studio":
            instances = [{"id": name, "config": {"context_length": CONTEXT}} for name in loaded]
            model = {"key": MODELS[self.kind][1], "params_string": "26B-A4B"}
            found["/api/v1/models"] = {"models": [model | {"loaded_instances": instances}]}
        return found


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def refuse(self, status, message):
        self.answer(status, json.dumps({"error": {"message": message}}))

    def is_let_in(self):
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.server.keys.add(key)
        if self.server.key in ("", key):
            return True
        self.refuse(401, "invalid key")
        return False

    def do_GET(self):
        if not self.is_let_in():
            return
        found = self.server.routes().get(self.path)
        self.answer(200 if found else 404, json.dumps(found))

    def do_POST(self):
        mock = self.server
        chat = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.is_let_in():
            return None
        if chat["model"] not in MODELS[mock.kind]:
            return self.refuse(404, f"model '{chat['model']}' not found")
        if mock.kind == "server" and "ignore_eos" in chat:
            return self.refuse(400, "unknown field ignore_eos")
        mock.chats.append(chat)
        if len(mock.chats) == mock.fails_at:
            return self.refuse(500, "out of memory")
        count = min(chat["max_tokens"], mock.stops_at)
        field = "reasoning" if mock.kind == "Ollama" else "reasoning_content"
        events = [{"choices": [{"delta": {field: "a"}}]}] * count
        events.append({"choices": [{"delta": {}, "finish_reason": "stop"}]})
        if mock.kind != "server":
            prompt = sum(len(message["content"]) for message in chat["messages"]) // 4
            usage = {"prompt_tokens": prompt, "completion_tokens": count}
            events.append({"choices": [], "usage": usage})
        lines = [*map(json.dumps, events), "[DONE]"]
        return self.answer(200, "".join(f"data: {line}\n\n" for line in lines))
