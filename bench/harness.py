"""Starts Reprise or llama-server on loopback and calls it over HTTP, for benchmarks and tests.

It also makes the tiny models, which have random weights, and keeps them in the user's cache folder.
$REPRISE and $LLAMA_SERVER name other programs than the default ones.
"""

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
# The tiny models: the four kinds of memory, its rarer layouts, and the models that draft.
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
# Every server's flags. The tiny hybrid's state is 1/128 of Qwen3.6-27B's, so a RAM tier of 64 MiB
# stands for the default of 8 GiB.
FLAGS = "-c 65536 -np 1 -t 1 -fa on -b 2048 -ub 512 --jinja --cache-ram 64"
# With these flags, cutting a prompt into other batches moves a log-probability by 2e-4 at most,
# on any CPU's kernels. One wrong token in 1,800 moves it by 2e-3 or more. The bound lies between.
EXACT = "-fa off -ctk f32 -ctv f32"
EXACT_BOUND = 1e-3
# Request fields for a reply that only repeats the token WORD. Such a reply never ends early, or in
# the middle of a UTF-8 character.
WORD = 400
ONE_WORD = {"temperature": 0, "logit_bias": [[WORD, 100]]}

# The modules that the model-writing scripts import. A change to one makes the models stale too.
SHARED_GENERATORS = [
    ROOT / f"tools/{name}.py" for name in ("gguf_writer", "tiny_model", "tiny_layouts")
]

Json = Any


def generated(name: str, script: Path, *arguments: str | Path) -> Path:
    """Returns the GGUF that `script ARGUMENTS OUT` writes, and runs the script if it is missing.

    The file is alone in a folder named by the hash of the script and its inputs. It appears whole
    or not at all, so tests that run at the same time can share it.
    """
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
    """A server process, with methods that call it. Any thread may call those.

    Leaving its `with` block stops the server, and raises unless it exits with status 0.
    """

    def __init__(
        self,
        model: Path | None,
        flags: str = "",
        program: Path | str = REPRISE,
        environment: Mapping[str, str] | None = None,
        bare: bool = False,
    ) -> None:
        """Starts the server and returns once it is healthy. Without a model it is a router.

        The server gets FLAGS and no disk cache, and then `flags`, which override those. With `bare`
        it gets only `flags`.
        """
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
        self.token = self._read_token()
        if self.token:
            self.headers["Authorization"] = f"Bearer {self.token}"

    def _read_token(self) -> str:
        """The owner's token, from the file that the log names, or an empty string.

        On a server without API keys, this token proves that a caller is the user who started it.
        """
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
        """Sends the signal, kills the server if it runs 30 s later, and returns its exit status."""
        self.process.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        return self.process.wait()

    def sending(self, headers: Mapping[str, str]) -> Self:
        """Another handle to the same server, whose requests carry these headers too."""
        other = copy.copy(self)
        other.headers = {**self.headers, **headers}
        return other

    def log(self) -> str:
        return Path(self._log.name).read_text(errors="replace")

    def peak_memory(self) -> int:
        """The server's peak resident memory in bytes. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    @contextmanager
    def request(
        self, path: str, body: Json = None, timeout: float = 600
    ) -> Iterator[http.client.HTTPResponse]:
        """A GET if `body` is None, else a POST of JSON or bytes. Leaving the block hangs up."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        with closing(connection):
            data = body if body is None or isinstance(body, bytes) else json.dumps(body)
            method = "GET" if body is None else "POST"
            connection.request(method, path, data, self.headers)
            with connection.getresponse() as response:
                yield response

    def call(self, path: str, body: Json = None, timeout: float = 600) -> tuple[int, Json]:
        """The status, and the body: parsed if it is JSON, and otherwise bytes."""
        with self.request(path, body, timeout) as response:
            text = response.read()
        return response.status, json.loads(text) if text[:1] in (b"{", b"[") else text

    def ok(self, path: str, body: Json = None) -> Json:
        """The body of an answer that must have status 200."""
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
        """The prompt that the server's chat template makes of these messages."""
        return str(self.ok("/apply-template", {"messages": messages, **fields})["prompt"])

    def next_logprobs(self, prompt: list[int], **fields: Json) -> tuple[dict[int, float], int]:
        """The log-probabilities of the ten likeliest next tokens, and the tokens prefilled."""
        body = {"prompt": prompt, "n_predict": 1, "n_probs": 10} | ONE_WORD | fields
        reply = self.ok("/completion", body)
        top = reply["completion_probabilities"][0]["top_logprobs"]
        return {entry["id"]: entry["logprob"] for entry in top}, reply["timings"]["prompt_n"]
