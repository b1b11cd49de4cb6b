"""Builds a portable archive, with its checksum, in build/archives.

    archive.py auto|cpu|cuda|metal|vulkan CONDA [windows]

CONDA is the conda program that fetches the toolkits. `windows` cross-compiles with MinGW.
"""

import hashlib
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import backend
import licences

ARCHIVES = backend.ROOT / "build/archives"


def this_system() -> str:
    return "macos" if platform.system() == "Darwin" else "linux"


def default_backend(system: str) -> str:
    return "metal" if system == "macos" else "vulkan"


def name(system: str = "", gpu: str = "") -> str:
    """An archive's name without its extension, by default for this machine.

    Only a back end other than the system's default is part of the name. packaging/install.sh has to
    derive the same name by itself, and test_install.py checks that the two agree.
    """
    system = system or this_system()
    machine = "x86_64" if system == "windows" else platform.machine()
    variant = "" if gpu in ("", default_backend(system)) else f"-{gpu}"
    return f"reprise-{system}-{machine}{variant}"


def pack(folder: Path, kind: str) -> Path:
    """Writes the archive and its .sha256 file beside the folder. `kind` is one of shutil's."""
    made = shutil.make_archive(
        str(folder), kind, folder.parent, folder.name, owner="root", group="root"
    )
    archive = Path(made)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256").write_text(f"{digest}  {archive.name}\n")
    return archive


def main(asked: str, conda: str, system: str = "") -> None:
    if system not in ("", "windows"):
        sys.exit(f"SYSTEM must be empty or windows, and not {system}.")
    is_windows = system == "windows"
    system = system or this_system()
    gpu = default_backend(system) if asked == "auto" else asked
    options = []
    if is_windows:
        if gpu not in ("cpu", "vulkan"):
            sys.exit("MinGW builds only the cpu and vulkan back ends for Windows.")
        backend.toolkit("mingw", conda)
        backend.toolkit("win-64", conda, CONDA_SUBDIR="win-64")
    else:
        prefix = backend.toolkit("without-icu", conda)
        options = [f"-D{package}_ROOT={prefix}" for package in ("CURL", "OpenSSL", "SQLite3")]
        options.append(f"-DCMAKE_BUILD_RPATH={prefix}/lib")

    preset = "windows" if is_windows else "portable"
    if status := backend.configure(gpu, conda, *options, preset=preset):
        sys.exit(status)
    build = backend.ROOT / "build" / preset
    folder = ARCHIVES / name(system, gpu)
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["cmake", "--build", build, "--target", "reprise"], check=True)
    install: list[str | Path] = ["cmake", "--install", build, "--prefix", folder, "--strip"]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    notices = licences.notices(build, has_vulkan=gpu == "vulkan", is_windows=is_windows)
    (folder / "share/doc/reprise/THIRD-PARTY.txt").write_text(notices)
    print(pack(folder, "zip" if is_windows else "gztar"))


if __name__ == "__main__":
    main(*sys.argv[1:])
