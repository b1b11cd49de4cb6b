"""Kills the server at seeded moments of a workload. `KILLS=200` is the long run."""

import http.client
import os
import random
import signal
import threading
from contextlib import suppress

from answers import BOUND, distance
from conversation import noise
from harness import EXACT, Server, tiny_model

KILLS = int(os.environ.get("KILLS", "8"))
BUDGET_MIB = 12  # about three of the chats, so that eviction is under way too


def test_answers_stay_right_and_the_budget_holds(tmp_path):
    rng, model = random.Random(0), tiny_model("window")
    # Without RAM every checkpoint is written at once, and every return is read from the disk.
    flags = f"-c 4096 {EXACT} --cache-ram 0 --cache-dir {tmp_path} --cache-disk {BUDGET_MIB}"
    chats = [noise(150, "shared") + noise(900, chat) for chat in range(5)]
    prompts = [chat[:end] for chat in chats for end in range(200, 1001, 100)]
    with Server(model, f"-c 4096 {EXACT}") as reference:
        expected = [reference.next_logprobs(prompt)[0] for prompt in prompts]

    reused_at_start = 0
    last = 0
    for _ in range(KILLS):
        server = Server(model, flags)
        top, prefilled = server.next_logprobs(prompts[last])
        assert distance(top, expected[last]) < BOUND
        reused_at_start += prefilled < len(prompts[last])

        killer = threading.Timer(rng.uniform(0, 0.4), server.process.kill)
        order = random.Random(rng.random())
        killer.start()
        with suppress(OSError, http.client.HTTPException):
            for _ in range(1000):
                index = order.randrange(len(prompts))
                assert distance(server.next_logprobs(prompts[index])[0], expected[index]) < BOUND
                last = index
        killer.join()
        assert server.stop(signal.SIGKILL) == -signal.SIGKILL
        used = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
        assert used <= BUDGET_MIB << 20
    assert reused_at_start >= KILLS / 2
