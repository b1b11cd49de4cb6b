"""Runs clang-tidy on every file of a build that has changed since it last passed, in any clone.

tidy.py [--mingw FOLDER] BUILD_FOLDER [PATH ...]

A build for Linux or macOS leaves out the Windows sources. With --mingw, which names a conda
environment that holds MinGW's headers, they are checked too.
"""

import argparse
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

CLANG = "clang-22"  # from environment.yml
MINGW = "x86_64-w64-mingw32"
# As in cmake/mingw.cmake and cmake/layers.cmake.
WINDOWS_MACROS = (
    "_WIN32_WINNT=0x0A00",
    "NTDDI_VERSION=0x0A000007",
    "NOGDI",
    "NOMINMAX",
    "WIN32_LEAN_AND_MEAN",
)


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


def windows_entries(mingw: Path) -> list[Entry]:
    """Commands that would compile the sources which are for Windows, or have a branch for it."""
    library = next(mingw.glob(f"lib/gcc/{MINGW}/*/include/c++"), None)
    if library is None:
        sys.exit(f"{mingw} lacks MinGW's headers. Delete it, and run `make lint` again.")
    flags = ["--no-default-config", f"--target={MINGW}", "-std=c++20", "-nostdlibinc"]
    flags += [f"-I{ROOT / 'src'}", *(f"-D{macro}" for macro in WINDOWS_MACROS)]
    flags += [f"-isystem{library}", f"-isystem{library / MINGW}"]
    flags += [f"-idirafter{mingw / MINGW / 'sysroot/usr/include'}"]
    return [
        {
            "directory": str(ROOT),
            "file": str(file),
            "command": shlex.join([CLANG, *flags, "-o", os.devnull, str(file)]),
            "flags": shlex.join(flags),
        }
        for file in sorted((ROOT / "src/base/os").rglob("*.cpp"))
        if file.parent.name == "windows" or "_WIN32" in file.read_text()
    ]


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
    if "flags" in entry:  # from windows_entries(), so the build does not know it
        options = ["--", *shlex.split(entry["flags"])]
    else:
        options = ["-p", str(build), *system_includes(shlex.split(entry["command"])[0])]
    command = ["clang-tidy", "--quiet", entry["file"], *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    passed.touch()
    return True


def main(build: Path, paths: list[Path], mingw: Path | None) -> int:
    STAMPS.mkdir(parents=True, exist_ok=True)
    known: list[Entry] = json.loads((build / "compile_commands.json").read_text())
    entries = [
        entry
        for entry in known + (windows_entries(mingw.resolve()) if mingw else [])
        if any(Path(entry["file"]).resolve().is_relative_to(path.resolve()) for path in paths)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(partial(passes, build), entries)).count(False)
    print(f"clang-tidy: {failures} of {len(entries)} files failed")
    return 0 if entries and not failures else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--mingw", type=Path)
    parser.add_argument("build", type=Path)
    everything = [ROOT / folder for folder in ("src", "tests", "bench")]
    parser.add_argument("paths", type=Path, nargs="*", default=everything)
    given = parser.parse_args()
    sys.exit(main(given.build, given.paths, given.mingw))
