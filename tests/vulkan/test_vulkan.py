"""The Vulkan back end on Mesa's software driver. Its answers are real, and its speed is not.

Answers are compared with the CPU's within ROUGH_BOUND, because Vulkan's shaders round to f16 where
the CPU's kernels do not.
"""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from answers import ROUGH_BOUND, cold, distance
from conversation import dictate_undrafted, noise
from harness import KINDS, REPRISE, Server, tiny_model

ON_CPU = "-c 2048 --device none --spec-type none"


def cpus_answer(kind, prompt):
    with Server(tiny_model(kind), ON_CPU) as server:
        return cold(server, prompt)


def check(kind):
    command = [REPRISE, "check", "-m", tiny_model(kind), "--tokens", "200", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.returncode, json.loads(result.stdout)


@pytest.mark.parametrize("kind", KINDS)
def test_forks_after_a_restart_give_the_cpus_answer(gpu, kind, tmp_path):
    flags = f"-c 2048 -np 2 --cache-dir {tmp_path} --cache-disk 256"
    chat = noise(260, 0)
    with Server(tiny_model(kind), flags) as server, ThreadPoolExecutor(2) as clients:
        assert "on Vulkan0" in server.log()
        list(clients.map(server.next_logprobs, [chat, noise(100, 1)]))
    with Server(tiny_model(kind), flags) as server:
        for prompt, most in ((chat + noise(20, 2), 21), (chat[:150] + noise(30, 3), 180)):
            top, prefilled = server.next_logprobs(prompt)
            assert prefilled <= most
            assert distance(top, cpus_answer(kind, prompt)) < ROUGH_BOUND


@pytest.mark.parametrize("kind", ["hybrid", "window", "mtp"])
def test_drafts_that_are_taken_back_leave_the_cpus_state(gpu, kind):
    phrase = noise(30, 0)
    reply = phrase[:12] + noise(2, 1) + phrase[5:20] + noise(2, 2) + phrase[3:9]
    with Server(tiny_model(kind), "-c 2048 --spec-draft-cost 0.01") as server:
        assert ("drafting with the model's MTP" in server.log()) == (kind == "mtp")
        timings = server.ok("/completion", {"prompt": phrase} | dictate_undrafted(reply))["timings"]
        assert 0 < timings["draft_n_accepted"] < timings["draft_n"]
        top, prefilled = server.next_logprobs(phrase + reply)
    assert prefilled == 1
    assert distance(top, cpus_answer(kind, phrase + reply)) < ROUGH_BOUND


def test_experts_in_ram_give_the_cpus_answer_in_long_and_short_batches(gpu):
    chat = noise(200, 0)
    with Server(tiny_model("deepseek32"), "-c 2048 --cpu-moe") as server:
        assert "on Vulkan0: 1 MiB of weights" in server.log()
        assert "on CPU: 1 MiB of weights" in server.log()
        for prompt in (chat, chat + noise(5, 1)):
            top, _ = server.next_logprobs(prompt)
            assert distance(top, cpus_answer("deepseek32", prompt)) < ROUGH_BOUND


def test_check_passes_a_sound_gpu(gpu):
    status, report = check("hybrid")
    assert status == 0, report


def test_check_fails_a_faulty_gpu(faulty_gpu):
    status, report = check("attention")
    assert status == 2
    assert "Vulkan0" in report["self_test_faults"][0]
    assert report["serving"]["gaps"]["cpu"] > report["serving"]["bound"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_faulty_gpu_does_not_serve(faulty_gpu, kind):
    with pytest.raises(RuntimeError, match=r"Vulkan0 .* wrong results.*GGML_VK_DISABLE_COOPMAT"):
        Server(tiny_model(kind), "-c 512")
