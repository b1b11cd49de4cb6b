"""Runs the commands of the manual on tiny models, and follows its links."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from functools import cache

import pytest

import models
from companions import lora
from harness import REPRISE, ROOT, Server, tiny_model

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
ADDRESS = re.compile(r"(localhost|127\.0\.0\.1):8080")
SUBCOMMANDS = ("bench", "cache", "check", "launch", "status")

# Commands that are not run, and why. Reprise's flags in them are still checked.
NOT_RUN = {
    r"^make\b": "it builds the project",
    r"^(curl|wget) .*https://|^(tar|unzip) ": "it fetches or unpacks a release",
    r"^reprise( .*)? -hf |^reprise$": "it downloads a model",
    r"^reprise launch ": "it needs an agent; see test_launch.py",
    r"^reprise bench ": "it takes three minutes; see test_bench.py",
    r"^aws |--cache-url ": "it needs a bucket; see test_bucket.py",
}
# So that random weights write a short reply, which is valid UTF-8.
SHORT_REPLIES = "-n 4 --temp 0 -l 400+100"

# What the manual says of an answer, by the end of its address.
ANSWERS = {
    "/v1/chat/completions": lambda a: a["choices"][0]["message"] and a["cache"]["read"] > 0,
    "/completion": lambda a: a["content"] and a["cache"]["cause"] == "new",
    "/cache/explain": lambda a: a["cause"] == "repeated" and a["reused"] > 0,
    "/metrics": lambda a: 'reprise_requests_total{cause="new"} 1' in a,
    "/v1/models": lambda a: a["data"][0]["id"],
    "/v1/embeddings": lambda a: [len(one["embedding"]) > 1 for one in a["data"]] == [True] * 2,
    "/v1/rerank": lambda a: {one["index"] for one in a["results"]} == {0, 1},
    "/lora-adapters": lambda a: a == {"success": True} or [one["scale"] for one in a] == [1, 0.5],
    "action=save": lambda a: a["n_saved"] > 0,
    "action=erase": lambda a: a["n_erased"] > 0,
    "action=restore": lambda a: a["n_restored"] > 0,
}
# The same for a subcommand's output, by its start.
OUTPUTS = {
    "reprise check": "Warm equals cold: yes",
    "reprise cache verify": "faults: 0",
    "reprise status": "model.gguf: loaded",
}


def blocks(page, language):
    return [text for kind, text in FENCED.findall(page.read_text()) if kind == language]


def commands(page):
    """A command goes on after a backslash, and within quotes."""
    found, command = [], ""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        command += line
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            continue
        if words:
            found.append(re.sub(r"^\S*/reprise\b", "reprise", command))
        command = ""
    assert not command, f"unclosed quotes in {page.name}"
    return found


def is_run(command):
    return not any(re.search(rule, command.split(" #")[0].strip()) for rule in NOT_RUN)


def each_page(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


# Installing needs an archive and root, so that page's commands are left out.
WITH_COMMANDS = [page for page in PAGES if page.name != "install.md" and commands(page)]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user's home and working folder, with the files that the manual names."""
    files = {
        "model.gguf": tiny_model(),
        "models/qwen.gguf": tiny_model(),
        "mmproj.gguf": models.projector(),
        "embedder.gguf": models.encoder("embedder"),
        "reranker.gguf": models.encoder("ranker"),
        "style.gguf": lora("hybrid"),
        "terse.gguf": lora("hybrid", 1),
        "bin/reprise": REPRISE.resolve(),
    }
    for name, target in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    for name in list(os.environ):
        if re.match(r"LLAMA_|HF_|HUGGINGFACE_|XDG_|(http|all)_proxy", name, re.I):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("LLAMA_OFFLINE", "1")
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def start(arguments):
    """Serves on a free loopback port, with the disk cache on as it is by default."""
    flags = shlex.join(map(os.path.expanduser, arguments))
    return Server(None, f"-c 2048 --cache-disk 64 {SHORT_REPLIES} {flags} --host 127.0.0.1")


def shell(command):
    result = subprocess.run(
        ["bash", "-c", command], capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def check_curl(command, server):
    (url,) = filter(ADDRESS.search, shlex.split(command, comments=True))
    local = ADDRESS.sub(f"127.0.0.1:{server.port}", command)
    text = shell(local.replace("curl", "curl -sS --fail-with-body", 1))
    (is_sensible,) = (check for end, check in ANSWERS.items() if url.endswith(end))
    assert is_sensible(json.loads(text) if text[0] in "[{" else text), f"{command}\n{text}"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl on PATH")
@each_page(page for page in WITH_COMMANDS if any(map(is_run, commands(page))))
def test_a_pages_commands_work_in_their_order(page, home):
    with ExitStack() as running:
        server = None
        for command in filter(is_run, commands(page)):
            program, *arguments = shlex.split(command, comments=True)
            if program == "reprise" and arguments[0] not in (*SUBCOMMANDS, "--help", "--version"):
                running.close()
                server = running.enter_context(start(arguments))
            elif program == "curl":
                server = server or running.enter_context(start(["-m", "model.gguf"]))
                check_curl(command, server)
            elif command.startswith("reprise status"):
                assert OUTPUTS["reprise status"] in shell(f"LLAMA_ARG_PORT={server.port} {command}")
            else:
                assert program in ("reprise", "mkdir", "openssl"), f"run it or say why: {command}"
                output = shell(command)
                assert all(v in output for k, v in OUTPUTS.items() if command.startswith(k)), output


def test_the_presets_serve_a_model_under_its_alias(home):
    (presets,) = blocks(ROOT / "docs/models.md", "ini")
    (home / "presets.ini").write_text(presets)
    with start(["--models-dir", "models", "--models-preset", "presets.ini"]) as server:
        assert server.ok("/completion", {"model": "coder", "prompt": "Hi"})["content"]
        body = {"model": "reranker", "query": "a", "documents": ["b"]}
        assert server.ok("/v1/rerank", body)["results"]


@cache
def flags_in_help(*subcommand):
    text = shell(shlex.join([str(REPRISE), *subcommand, "--help" if subcommand else "--help-all"]))
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


@each_page(WITH_COMMANDS)
def test_the_flags_of_every_command_are_in_the_help(page):
    for command in commands(page):
        words = shlex.split(command, comments=True)
        if words[:2] == ["make", "run"]:
            words = ["reprise", *" ".join(words[2:]).partition("ARGS=")[2].split()]
        if words[0] != "reprise":
            continue
        own = words[: words.index("--")] if "--" in words else words
        known = flags_in_help() | flags_in_help(*(w for w in own[1:2] if w in SUBCOMMANDS))
        assert {w.split("=")[0] for w in own if re.match(r"--?[a-z]", w)} <= known, command


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page([*PAGES, ROOT / "CHANGELOG.md"])
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link)] == []
