"""Builds a portable archive, with its checksum, in build/archives.

archive.py auto|cpu|cuda|metal|vulkan CONDA [windows]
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


def pack(folder: Path, kind: str) -> Path:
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
    system = system or {"Darwin": "macos"}.get(platform.system(), "linux")
    usual = "metal" if system == "macos" else "vulkan"
    gpu = usual if asked == "auto" else asked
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
    machine = "x86_64" if is_windows else platform.machine()
    folder = ARCHIVES / f"reprise-{system}-{machine}{'' if gpu == usual else f'-{gpu}'}"
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["cmake", "--build", build, "--target", "reprise"], check=True)
    install: list[str | Path] = ["cmake", "--install", build, "--prefix", folder, "--strip"]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    notices = licences.notices(build, has_vulkan=gpu == "vulkan", is_windows=is_windows)
    (folder / "share/doc/reprise/THIRD-PARTY.txt").write_text(notices)
    print(pack(folder, "zip" if is_windows else "gztar"))


if __name__ == "__main__":
    main(*sys.argv[1:])
