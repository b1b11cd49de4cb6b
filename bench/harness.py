"""Drives Reprise or llama-server as a black box on loopback, for the benchmarks and the tests."""

import copy
import hashlib
import http.client
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parents[1]
REPRISE = Path(os.environ.get("REPRISE", ROOT / "build/reprise"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reprise-dev"
# llama-server, where `make peer` puts it.
PEER = Path(os.environ.get("LLAMA_SERVER", CACHE / "peer/llama_cpp_bin/bin/llama-server"))
ON_WINE = REPRISE.name == "reprise-wine"
# Wine turns SIGINT into Ctrl-C, and has nothing for SIGTERM.
STOP = signal.SIGINT if ON_WINE else signal.SIGTERM
MIB = 1 << 20
KINDS = ("hybrid", "window", "recurrent", "attention")
LAYOUTS = (
    "qwen4exp",
    "glm5-next",
    "deepseek32",
    "dots3note",
    "deepseek4",
    "minimax-m3",
    "lfm2",
    "gemma4",
)
DRAFTS = ("dflash", "dflash2", "assistant", "step35")
# The tiny hybrid's state is 1/128 of Qwen3.6-27B's, so 64 MiB stands for the usual 8 GiB.
FLAGS = "-c 65536 -np 1 -t 1 -fa on -b 2048 -ub 512 --jinja --cache-ram 64"
# With these flags, cutting a prompt into other batches moves a log-probability by 2e-4 at most,
# on any CPU's kernels. One wrong token in 1,800 moves it by 2e-3 or more. The bound lies between.
EXACT = "-fa off -ctk f32 -ctv f32"
EXACT_BOUND = 1e-3
# Request fields for a reply that never ends early or in half a UTF-8 character.
WORD = 400
ONE_WORD = {"temperature": 0, "logit_bias": [[WORD, 100]]}

# The modules that the model-writing scripts import. A change to one makes the models stale too.
SHARED_GENERATORS = [
    ROOT / f"tools/{name}.py" for name in ("gguf_writer", "tiny_model", "tiny_layouts")
]

Json = Any


def generated(name: str, script: Path, *arguments: str | Path) -> Path:
    """The GGUF that `script ARGUMENTS OUT` writes, kept until the script or its input changes."""
    sources = (script, *SHARED_GENERATORS, *arguments)
    inputs = [a.read_bytes() if isinstance(a, Path) else a.encode() for a in sources]
    path = CACHE / "models" / hashlib.sha256(b"\0".join(inputs)).hexdigest()[:16] / f"{name}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        subprocess.run([sys.executable, script, *arguments, partial], check=True)
        partial.replace(path)
    return path


def tiny_model(kind: str = "hybrid") -> Path:
    """One of KINDS, LAYOUTS or DRAFTS, with random weights and thinking.jinja as its template."""
    template = ROOT / "bench/thinking.jinja"
    script = "layouts" if kind in LAYOUTS else "drafts" if kind in DRAFTS else "model"
    return generated(kind, ROOT / f"tools/tiny_{script}.py", "--template", template, kind)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Server:
    """A running server. Leaving its `with` block stops it, and fails unless it exits cleanly."""

    def __init__(
        self,
        model: Path | None,
        flags: str = "",
        program: Path | str = REPRISE,
        environment: Mapping[str, str] | None = None,
        bare: bool = False,
    ) -> None:
        """Unless `bare`, `flags` follow FLAGS and so override them. Returns once it is healthy."""
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.headers = {"Content-Type": "application/json"}
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        named = ["-m", str(model)] if model else []
        no_disk = "--cache-disk 0" if program == REPRISE else ""
        flags = flags if bare else f"{FLAGS} {no_disk} {flags}"
        started = time.monotonic()
        self.process = subprocess.Popen(
            [program, *named, *shlex.split(flags), "--port", str(self.port)],
            stdout=self._log,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(environment or {})},
        )
        self._wait_until_healthy()
        self.start_seconds = time.monotonic() - started
        # A router is healthy a moment before its log names the token.
        is_keyless_router = program == REPRISE and not model and "--api-key" not in flags
        deadline = time.monotonic() + (2 if is_keyless_router else 0)
        while not (token := self._read_token()) and time.monotonic() < deadline:
            time.sleep(0.01)
        self.token = token
        if self.token:
            self.headers["Authorization"] = f"Bearer {self.token}"

    def _read_token(self) -> str:
        """What proves that a caller owns a server without keys. Empty if it has none."""
        named = re.search(r"the owner's token is in ([^\r\n]+)", self.log())
        if not named:
            return ""
        file = named[1]
        if ON_WINE:
            file = subprocess.check_output(["wine", "winepath", "-u", file], text=True).strip()
        return Path(file).read_text().strip()

    def _wait_until_healthy(self) -> None:
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                if self.call("/health")[0] == 200:
                    return
            time.sleep(0.02)
        raise RuntimeError(f"no healthy server (exit {self.stop(signal.SIGKILL)}):\n{self.log()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._log:
            if code := self.stop():
                raise RuntimeError(f"the server exited with {code}:\n{self.log()[-8000:]}")

    def stop(self, how: signal.Signals = STOP) -> int:
        """Returns the exit status."""
        self.process.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        return self.process.wait()

    def sending(self, headers: Mapping[str, str]) -> Self:
        """The same server, called with these headers too."""
        other = copy.copy(self)
        other.headers = {**self.headers, **headers}
        return other

    def log(self) -> str:
        return Path(self._log.name).read_text(errors="replace")

    def peak_memory(self) -> int:
        """The most bytes that were ever resident. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    @contextmanager
    def request(
        self, path: str, body: Json = None, timeout: float = 600
    ) -> Iterator[http.client.HTTPResponse]:
        """A GET, or a POST of JSON or bytes. Leaving the block hangs up."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        with closing(connection):
            data = body if body is None or isinstance(body, bytes) else json.dumps(body)
            method = "GET" if body is None else "POST"
            connection.request(method, path, data, self.headers)
            with connection.getresponse() as response:
                yield response

    def call(self, path: str, body: Json = None, timeout: float = 600) -> tuple[int, Json]:
        with self.request(path, body, timeout) as response:
            text = response.read()
        return response.status, json.loads(text) if text[:1] in (b"{", b"[") else text

    def ok(self, path: str, body: Json = None) -> Json:
        status, answer = self.call(path, body)
        assert status == 200, f"{path} answered {status}: {str(answer)[:300]}"
        return answer

    def stream(self, path: str, body: Json) -> Generator[Json, None, None]:
        """The events of a streamed reply as they arrive. Closing the iterator hangs up."""
        with self.request(path, body | {"stream": True}) as response:
            assert response.status == 200, f"{path}: {response.status} {response.read(300)!r}"
            for line in response:
                if line.startswith(b"data: {"):
                    yield json.loads(line.removeprefix(b"data: "))

    def tokens(self, text: str) -> list[int]:
        return list(self.ok("/tokenize", {"content": text, "parse_special": True})["tokens"])

    def render(self, messages: list[Json], **fields: Json) -> str:
        return str(self.ok("/apply-template", {"messages": messages, **fields})["prompt"])

    def next_logprobs(self, prompt: list[int], **fields: Json) -> tuple[dict[int, float], int]:
        """The ten likeliest next tokens, and how many prompt tokens were read for them."""
        body = {"prompt": prompt, "n_predict": 1, "n_probs": 10} | ONE_WORD | fields
        reply = self.ok("/completion", body)
        top = reply["completion_probabilities"][0]["top_logprobs"]
        return {entry["id"]: entry["logprob"] for entry in top}, reply["timings"]["prompt_n"]
