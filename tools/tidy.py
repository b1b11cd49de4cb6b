"""Runs clang-tidy on every file of a build that has changed since it last passed, in any clone.

tidy.py BUILD_FOLDER [PATH ...]
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reprise-dev/tidy"

Entry = dict[str, str]  # of compile_commands.json


def output(*command: str, folder: str | Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def configuration(folder: Path) -> str:
    return output("clang-tidy", "--version") + output(
        "clang-tidy", "--dump-config", "any.cpp", "--", folder=folder
    )


@cache
def system_includes(compiler: str) -> list[str]:
    """conda's clang-tidy does not search the environment, so it borrows the compiler's folders."""
    probe = [compiler, "-E", "-v", "-xc++", os.devnull]
    report = subprocess.run(probe, capture_output=True, text=True, check=True).stderr
    folders = [line.strip() for line in report.splitlines() if Path(line.strip()).is_absolute()]
    return [f"--extra-arg=-idirafter{folder}" for folder in folders if os.path.isdir(folder)]


def stamp(entry: Entry) -> Path:
    """Named by all that decides the verdict: the checks, the flags and every included file."""
    command = shlex.split(entry["command"])
    at = command.index("-o")
    del command[at : at + 2]
    rule = output(*command, "-M", folder=entry["directory"])
    files = shlex.split(rule.replace("\\\n", " "))[1:]
    parts = [configuration(Path(entry["file"]).parent), entry["command"].replace(str(ROOT), "")]
    parts += [digest(Path(entry["directory"], file)) for file in files]
    return STAMPS / hashlib.sha256("\n".join(parts).encode()).hexdigest()


def passes(build: Path, entry: Entry) -> bool:
    passed = stamp(entry)
    if passed.exists():
        return True
    includes = system_includes(shlex.split(entry["command"])[0])
    command = ["clang-tidy", "--quiet", "-p", str(build), *includes, entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    passed.touch()
    return True


def main(build: Path, paths: list[Path]) -> int:
    STAMPS.mkdir(parents=True, exist_ok=True)
    entries = [
        entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).resolve().is_relative_to(path.resolve()) for path in paths)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(partial(passes, build), entries)).count(False)
    print(f"clang-tidy: {failures} of {len(entries)} files failed")
    return 0 if entries and not failures else 1


if __name__ == "__main__":
    chosen = [Path(path) for path in sys.argv[2:]]
    sys.exit(
        main(Path(sys.argv[1]), chosen or [ROOT / folder for folder in ("src", "tests", "bench")])
    )
