"""Where a model is placed. Two RPC devices on loopback stand for GPUs."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import backend
import models
from answers import BOUND, distance
from conversation import noise
from harness import EXACT, REPRISE, Server, free_port, tiny_model
from waiting import wait_until

VERSION = subprocess.check_output([REPRISE, "--version"], text=True)
FREE = int(re.search(r"CPU: .*, (\d+) MiB free", VERSION)[1])


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def rpc_device(*fault):
    address = f"127.0.0.1:{(port := free_port())}"
    command = [REPRISE.with_name("rpc_device"), address, *fault]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as device:
        try:
            wait_until(lambda: listens(port))
            yield address
        finally:
            device.kill()


@pytest.fixture(scope="module")
def gpus():
    """The flag that names them."""
    with rpc_device() as first, rpc_device() as second:
        yield f"--rpc {first},{second}"


@pytest.fixture
def placed(monkeypatch):
    """Starts the two-layer model, whose KV has 1 KiB a token in each layer."""
    monkeypatch.setattr("harness.FLAGS", f"-t 1 -ub 8 {EXACT}")

    def start(flags, room, kind="attention"):
        with Server(tiny_model(kind), f"{flags} --fit-target {FREE - room}") as server:
            top, _ = server.next_logprobs(noise(20, 0))
            context = server.ok("/props")["default_generation_settings"]["n_ctx"]
            uses = re.findall(r"on (\w+): (\d+) MiB of weights, (\d+) MiB of state", server.log())
        return context, {device: int(state) for device, _, state in uses}, top

    return start


def test_the_log_opens_with_what_runs_where(serve):
    lines = serve("attention", "-c 512").log().splitlines()
    assert re.search(r"llama.cpp \S+, built for \w+; devices: CPU \(.+\), with \w+", lines[0])
    assert any("on CPU: " in line for line in lines[:6])


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_there_is_one_team_of_compute_threads(serve):
    def threads(server):
        return len(os.listdir(f"/proc/{server.process.pid}/task"))

    one, four = (serve("attention", f"-c 512 -t {count}") for count in (1, 4))
    for server in (one, four):
        server.next_logprobs(noise(20, 0))
    wait_until(lambda: threads(four) - threads(one) == 3)


def test_layers_are_balanced_over_the_gpus_before_any_goes_to_ram(gpus, placed):
    *_, expected = placed("-c 65536", 1000)
    _, state, top = placed(f"{gpus} -c 65536", 120)
    assert (state["RPC0"], state["RPC1"], state["CPU"]) == (64, 64, 0)
    assert distance(top, expected) < BOUND
    _, state, top = placed(f"{gpus} -dev RPC1 -c 65536", 120)
    assert (state["RPC1"], state["CPU"]) == (64, 64)
    assert distance(top, expected) < BOUND


@pytest.mark.parametrize(
    ("kind", "flags"),
    [("attention", f"-md {tiny_model('attention')}"), ("mtp", "--spec-type draft-mtp")],
)
def test_a_drafts_context_is_counted(gpus, placed, kind, flags):
    alone, *_ = placed(f"{gpus} -dev RPC0 -fitc 4096", 100, kind)
    drafted, *_ = placed(f"{gpus} -dev RPC0 -fitc 4096 {flags}", 100, kind)
    assert 0.35 < drafted / alone < 0.55  # its KV is as large as the model's


def test_the_mtp_layer_is_a_default_where_it_leaves_an_agent_its_context(gpus, placed):
    flags = f"{gpus} -dev RPC0"
    without, *_ = placed(f"{flags} --spec-type none", 100, "mtp")
    assert placed(flags, 100, "mtp")[0] == without
    assert (
        65536 <= placed(flags, 330, "mtp")[0] < placed(f"{flags} --spec-type none", 330, "mtp")[0]
    )
    for more, used in (
        ("", "is not used"),
        ("-c 65536", "is not used"),
        ("-c 8192", "drafting with"),
    ):
        with Server(tiny_model("mtp"), f"{flags} {more} --fit-target {FREE - 100}") as server:
            assert used in server.log()


@pytest.mark.parametrize(("kind", "calls"), [("attention", 1), ("window", 4)])
def test_several_gpus_take_several_micro_batches_a_call_unless_there_is_a_window(gpus, kind, calls):
    tops, counts = [], []
    for devices in ("RPC0,RPC1", "RPC0"):
        flags = f"{gpus} -dev {devices} -c 1024 -ub 64 -b 256 {EXACT}"
        with Server(tiny_model(kind), flags) as server:
            tops.append(server.next_logprobs(noise(256, 0))[0])
            counts.append(
                int(re.search(rb"\nllamacpp:n_decode_total (\d+)", server.ok("/metrics"))[1])
            )
    assert distance(*tops) < BOUND
    assert counts == [calls, 4]


def test_a_projector_follows_the_device_and_is_counted(gpus, placed):
    mmproj = f"--mmproj {models.projector()}"
    flags = f"{gpus} -dev RPC1 -fitc 4096"
    assert placed(f"{flags} {mmproj}", 100, "mtp")[0] < placed(flags, 100, "mtp")[0]
    for device, used in (("RPC1", "RPC"), ("none", "CPU"), ("none -mmdev RPC1", "RPC")):
        with Server(tiny_model("mtp"), f"{gpus} -dev {device} {mmproj} -c 512 -v") as server:
            chosen = re.findall(r"CLIP using (.+) backend", server.log())[-1]
        assert chosen.startswith(used)
        assert device == "none" or gpus.rpartition(",")[2] in chosen


def test_weights_leave_the_gpu_before_the_context_is_too_short_for_an_agent(gpus, placed):
    context, state, _ = placed(f"{gpus} -dev RPC0", 50)
    assert (context, state["RPC0"], state["CPU"]) == (32768, 32, 32)
    context, state, _ = placed(f"{gpus} -dev RPC0 -ngl 99", 50)
    assert 16384 < context < 32768
    assert state["CPU"] == 0


@pytest.mark.parametrize(
    ("flags", "chosen"),
    [("", "-ub 2048 --no-mmap; batches of 64 "), ("-ub 256 --mmap", "-ub 256 --mmap;")],
)
def test_weights_in_ram_get_long_batches_unless_flags_say_otherwise(gpus, flags, chosen):
    with Server(tiny_model("attention"), f"{gpus} -c 4096 -ngl 1 {flags}", bare=True) as server:
        assert f"weights stay in RAM: {chosen}" in server.log()
    with Server(tiny_model("attention"), f"{gpus} -c 4096 {flags}", bare=True) as server:
        assert "stay in RAM" not in server.log()


def test_the_ram_cache_takes_a_share_of_the_free_memory():
    free = int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) // 1024
    with Server(tiny_model(), "-c 512 --cache-disk 0", bare=True) as server:
        assert 256 <= int(re.search(r"RAM cache: (\d+) MiB", server.log())[1]) <= free / 3


def test_a_faulty_gpu_is_named_and_stores_nothing(refusal, tmp_path):
    with rpc_device("faulty") as address:
        flags = ["--rpc", address, "-c", 512, "--cache-dir", tmp_path]
        message = refusal("-m", tiny_model("attention"), *flags)
        assert re.search(r"RPC0 .* computes wrong results: a product of .* 100 tokens", message)
        assert "--device none" in message
        assert not list(tmp_path.rglob("*.entry"))
        for way_out in ("--no-self-test", "--device none"):
            with Server(tiny_model("attention"), f"--rpc {address} -c 512 {way_out}") as server:
                server.next_logprobs(noise(20, 0))


@pytest.mark.parametrize("fault", [(), ("faulty",)])
def test_check_compares_a_gpu_with_the_cpu(fault):
    with rpc_device(*fault) as address:
        command = [REPRISE, "check", "-m", tiny_model(), "--rpc", address, "--tokens", "200"]
        result = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
    report = json.loads(result.stdout)
    serving = report["serving"]
    assert result.returncode == (2 if fault else 0), result.stdout
    assert bool(report["self_test_faults"]) == bool(fault)
    assert (serving["gaps"]["cpu"] > serving["bound"]) == bool(fault)
    assert serving["gaps"].keys() == {"cpu", "drafts", "two_at_once", "disk"}


def test_a_warning_of_libllama_is_shown_once():
    with Server(tiny_model("minimax-m3"), "-c 512 -np 4 -fa off") as server:
        assert len(re.findall(r" W libllama: .*DENSE attention", server.log())) == 1
    with Server(tiny_model("minimax-m3"), "-c 512 -np 4") as server:
        assert " W " not in server.log()
        assert server.ok("/props")["total_slots"] == 1


@pytest.mark.parametrize(
    ("vendors", "programs", "expected"),
    [
        ([], {}, "cpu"),
        (["0x1234"], {}, "cpu"),  # a virtual machine's display
        (["0x8086", "0x10de"], {"nvidia-smi": "echo GPU 0: RTX"}, "cuda"),
        (["0x10de"], {"nvidia-smi": "exit 9"}, "vulkan"),
        (["0x1002"], {"hipconfig": "echo /opt/rocm"}, "rocm"),
        (["0x1002"], {"hipconfig": "exit 1"}, "vulkan"),
        (["0x8086"], {}, "vulkan"),
    ],
)
def test_the_build_chooses_a_back_end(tmp_path, monkeypatch, vendors, programs, expected):
    files = {f"sys/class/drm/renderD{128 + n}/device/vendor": v for n, v in enumerate(vendors)}
    files |= {f"bin/{name}": f"#!/bin/sh\n{line}" for name, line in programs.items()}
    for name, text in (files | {"dev/kfd": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr("platform.system", lambda: "Linux")
    assert backend.detect(tmp_path)[0] == expected
