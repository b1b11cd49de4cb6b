"""Chooses the back end for this machine, gets its toolkit, and configures the build for it.

backend.py auto|cpu|cuda|metal|rocm|vulkan CONDA [--preset=NAME] [CMAKE_OPTION ...]
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BACKENDS = ("cpu", "cuda", "metal", "rocm", "vulkan")
VENDORS = {"0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel"}  # by PCI id
OLDEST_NVCC = (12, 8)  # the first release that accepts the environment's GCC 14


def output(*command: str | Path) -> str:
    """A command's standard output, or an empty string if the command is missing or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return ""


def gpu_vendors(system: Path) -> set[str]:
    """The vendors of the GPUs that have a Linux render node. `system` is the root folder."""
    files = system.glob("sys/class/drm/renderD*/device/vendor")
    return {VENDORS[code] for file in files if (code := file.read_text().strip()) in VENDORS}


def rocm_folder() -> str:
    hipconfig = shutil.which("hipconfig") or "/opt/rocm/bin/hipconfig"
    return output(hipconfig, "--rocmpath").strip()


def detect(system: Path = Path("/")) -> tuple[str, str]:
    """The best back end for this machine, and the reason to show the user."""
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return "metal", "this is an Apple silicon Mac"
    if output("nvidia-smi", "-L").startswith("GPU"):
        return "cuda", "nvidia-smi lists a GPU"
    vendors = gpu_vendors(system)
    if "AMD" in vendors and (system / "dev/kfd").exists() and rocm_folder():
        return "rocm", "there is an AMD GPU, and ROCm is installed"
    if vendors == {"NVIDIA"}:
        return "vulkan", "there is an NVIDIA GPU, but nvidia-smi fails: install its driver for CUDA"
    if vendors:
        return "vulkan", f"there is a GPU from {' and '.join(sorted(vendors))}"
    return "cpu", "no GPU was found"


def toolkit(backend: str, conda: str, **variables: str) -> Path:
    """Returns the folder of the conda environment that packaging/toolkits/BACKEND.yml describes.

    The environment is created from conda-forge if it is missing, or if that file has changed.
    """
    wanted = ROOT / f"packaging/toolkits/{backend}.yml"
    prefix = ROOT / f".conda-{backend}"
    stamp = prefix / ".created"
    if not stamp.exists() or stamp.read_bytes() != wanted.read_bytes():
        print(f"Getting the {backend} toolkit from conda-forge into {prefix.name}/", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        agree = os.environ | {"CONDA_ALWAYS_YES": "true", "MAMBA_ALWAYS_YES": "true"} | variables
        command = [conda, "env", "create", "-q", "-p", str(prefix), "-f", str(wanted)]
        if subprocess.run(command, env=agree, check=False).returncode != 0:
            other = " BACKEND=cpu builds without it." if backend in BACKENDS else ""
            sys.exit(f"Cannot get the {backend} toolkit.{other}")
        for library in prefix.glob("lib/libgomp.so*"):  # it would hide the compiler's own
            library.unlink()
        shutil.copy(wanted, stamp)
    return prefix


def installed_nvcc() -> str | None:
    """The nvcc that $CUDACXX names, or else an installed one that is new enough."""
    if named := os.environ.get("CUDACXX"):
        return named
    for nvcc in (shutil.which("nvcc") or "nvcc", "/usr/local/cuda/bin/nvcc"):
        release = re.search(r"release (\d+)\.(\d+)", output(nvcc, "--version"))
        if release and (int(release[1]), int(release[2])) >= OLDEST_NVCC:
            return nvcc
    return None


def cmake_settings(
    backend: str, conda: str, is_portable: bool = False
) -> dict[str, str | Path | None]:
    settings: dict[str, str | Path | None] = {"REPRISE_BACKEND": backend}
    if backend == "cuda":
        # An archive carries cuBLAS, whose licence we take from the conda package. So an archive is
        # always built with conda's toolkit.
        nvcc = None if is_portable else installed_nvcc()
        settings["CMAKE_CUDA_COMPILER"] = nvcc or toolkit(backend, conda) / "bin/nvcc"
        settings["CMAKE_CUDA_HOST_COMPILER"] = shutil.which("c++")
    elif backend == "metal":  # GCC cannot compile Apple's headers
        settings |= {"CMAKE_C_COMPILER": "/usr/bin/clang", "CMAKE_CXX_COMPILER": "/usr/bin/clang++"}
    elif backend == "vulkan":
        settings["CMAKE_PREFIX_PATH"] = toolkit(backend, conda)
    elif backend == "rocm":
        if not (folder := rocm_folder()):
            sys.exit("Install ROCm 6.1 or later with hipBLAS and rocBLAS, or use BACKEND=vulkan.")
        settings["CMAKE_PREFIX_PATH"] = folder
        settings["CMAKE_HIP_COMPILER"] = Path(folder, "llvm/bin/clang++")
    return settings


def configure(asked: str, conda: str, *options: str, preset: str = "release") -> int:
    """Runs CMake's configure step for the back end, and returns CMake's exit status."""
    if asked not in ("auto", *BACKENDS):
        sys.exit(f"BACKEND must be one of auto, {', '.join(BACKENDS)}, and not {asked}.")
    backend, reason = detect() if asked == "auto" else (asked, "BACKEND says so")
    print(f"Building for {backend}: {reason}.", flush=True)
    values = cmake_settings(backend, conda, is_portable=preset in ("portable", "windows"))
    settings = [f"-D{name}={value}" for name, value in values.items()]
    command = ["cmake", "--preset", preset, "--log-level=WARNING", *settings, *options]
    return subprocess.run(command, cwd=ROOT, check=False).returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--preset", default="release")
    known, others = parser.parse_known_args()
    sys.exit(configure(*others, preset=known.preset))
