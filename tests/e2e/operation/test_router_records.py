"""What a router remembers of its models' requests, and `reprise status`. Linux only."""

# ruff: noqa: F811 - the tests' parameters name imported fixtures
import json
import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from test_router import ENDLESS, folder, processes, start, states  # noqa: F401
from test_router_waits import busy, router, unread  # noqa: F401

from conversation import noise
from harness import ONE_WORD, REPRISE, free_port, tiny_model
from waiting import wait_until

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs /proc")
LABEL = r'\w+="(?:[^"\\\n]|\\[\\"n])*"'
SAMPLE = re.compile(rf"([a-z_:]+)(\{{{LABEL}(?:,{LABEL})*\}})? (\S+)")


def complete(server, model, prompt, prefix=""):
    body = {"model": model, "prompt": prompt, "n_predict": 2} | ONE_WORD
    return server.ok(f"{prefix}/completion", body)["cache"]


def metrics(server, query=""):
    """The samples, after checking that each metric's are together under its one heading."""
    samples, headings = {}, []
    for line in server.ok(f"/metrics{query}").decode().splitlines():
        if line.startswith("# TYPE "):
            assert line.split()[2] not in headings
            headings.append(line.split()[2])
        elif not line.startswith("# HELP "):
            name, labels, value = SAMPLE.fullmatch(line).groups("")
            assert re.fullmatch(f"{headings[-1]}(_bucket|_sum|_count)?", name)
            assert name + labels not in samples
            samples[name + labels] = float(value)
    return samples


def reprise(*words):
    command = [REPRISE, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def test_requests_and_totals_outlast_a_swap_and_a_crash(start, folder):
    server = start(f"--models-dir {folder} --models-max 1 --api-key one,two")
    one, two = (server.sending({"X-Api-Key": key}) for key in ("one", "two"))
    agent = one.sending({"X-Reprise-Client": "agent"})
    waits = [complete(agent, "hybrid", noise(100, 0))]
    waits.append(complete(one, "window", noise(20, 1), "/client/agent"))
    complete(one, "window", noise(30, 2))
    complete(two, "window", noise(40, 3), "/client/agent")
    (process,) = processes(server)
    os.kill(process, signal.SIGKILL)
    wait_until(lambda: "is started again" in server.log())
    waits.append(complete(agent, "hybrid", [*noise(100, 0), 7]))
    assert [cache["waited_for"] for cache in waits] == ["load", "swap", "swap"]
    assert (waits[2]["read"], waits[2]["reused_from_disk"]) == (2, 99)

    def seen(caller, query):
        state = caller.ok(f"/cache/state?{query}")
        return state["totals"]["read"], [(r["model"], r["id"]) for r in state["requests"]]

    assert seen(one, "model=hybrid") == (102, [("hybrid", 2), ("hybrid", 1)])
    assert seen(one, "model=window") == (50, [("window", 2), ("window", 1)])
    for query in ("client=agent", "client=agent&model=window"):
        assert seen(one, query) == (122, [("hybrid", 2), ("window", 1), ("hybrid", 1)])
    assert seen(one, "")[0] == 152
    assert seen(two, "client=agent") == (40, [("window", 1)])
    assert seen(one, "client=agent&cache_salt=other") == (0, [])
    latest = one.ok("/cache/state?model=hybrid")["requests"][0]
    assert latest["first_token_seconds"] > latest["cache"]["seconds"]["waiting"]
    assert states(one) == {"hybrid": "loaded", "window": "unloaded"}


def test_a_label_reaches_the_model_as_it_is(start):
    server = start("--sleep-idle-seconds 600", tiny_model())
    complete(server, "any", [7], "/client/%2541+%22")
    assert server.ok("/cache/state")["requests"][0]["client"] == '%41+"'
    assert server.call("/readings")[0] == 404


def test_a_stream_that_waits_in_the_router_counts_that_time(router):
    server, body = router(), {"model": "b", "prompt": "a", "n_predict": 1} | ONE_WORD
    with busy(server):
        with unread(server, body):
            wait_until(lambda: server.ok("/cache/state?model=b")["waiting"] == 1)
            assert metrics(server)['llamacpp:requests_deferred{model="b"}'] == 1
        wait_until(lambda: re.search(r"in the router: waited \S+ s for a swap", server.log()))
        events = server.stream("/completion", body)
        next(events), next(events)  # heartbeats, a second apart
    cache = list(events)[-1]["cache"]
    assert (cache["waited_for"], cache["seconds"]["waiting"] > 2) == ("swap", True)
    assert [one["ending"] for one in server.ok("/cache/state?model=a")["requests"]] == ["stopped"]


def test_metrics_cover_all_models_and_never_fall(start, folder):
    odd = 'a "b\\é'
    (folder / f"{odd}.gguf").symlink_to(tiny_model("attention"))
    server = start(f"--models-dir {folder} --models-max 1")
    names = ('a \\"b\\\\é', "hybrid", "window")
    assert metrics(server) == {f'reprise_model_loaded{{model="{name}"}}': 0 for name in names}
    assert not processes(server)
    complete(server, "hybrid", noise(100, 0))
    complete(server, odd, noise(20, 1))
    before = metrics(server)
    assert before == before | {
        'reprise_model_loaded{model="hybrid"}': 0,
        'llamacpp:prompt_tokens_total{model="hybrid"}': 100,
        f'llamacpp:prompt_tokens_total{{model="{names[0]}"}}': 20,
        'reprise_requests_total{model="hybrid",cause="new"}': 1,
        'reprise_cache_bytes{model="hybrid",home="engine"}': 0,
    }
    assert before['reprise_cache_written_bytes_total{model="hybrid",home="disk"}'] > 0
    complete(server, "hybrid", noise(100, 2))
    after = metrics(server)
    assert [name for name in before if "_total" in name and after[name] < before[name]] == []
    decodes = 'llamacpp:n_decode_total{model="hybrid"}'
    assert after[decodes] > before[decodes] > 0
    assert metrics(server, "?model=hybrid")["llamacpp:prompt_tokens_total"] == 200
    assert server.call("/metrics?model=other")[0] == 400
    assert states(server)["window"] == "unloaded"


@pytest.mark.parametrize("how", ["erase", "clear"])
def test_excerpts_outlast_a_swap_until_they_are_erased(start, folder, tmp_path, how):
    server = start(f"--models-dir {folder} --models-max 1 --slot-save-path {tmp_path}")
    for ending in ("8675309", "unknown"):
        complete(server, "hybrid", "My code, which I tell nobody else, is " * 9 + ending)
    complete(server, "window", [7])

    def is_quoted(caller=server):
        return "8675309" in json.dumps(caller.ok("/cache/state?model=hybrid"))

    assert is_quoted()
    assert not is_quoted(server.sending({"Authorization": ""}))
    if how == "erase":
        server.ok("/slots/0?action=erase", {"model": "hybrid"})
    else:
        assert reprise("cache", "clear", "--cache-dir", tmp_path / "cache").returncode == 0
    wait_until(lambda: not is_quoted())
    assert server.ok("/cache/state?model=hybrid")["totals"]["requests"] == 2


def test_clear_takes_the_routers_names(start, folder, tmp_path):
    def cache(*words):
        return reprise("cache", *words, "--cache-dir", tmp_path / "cache", "--json")

    (tmp_path / "m.ini").write_text(f"[mine]\nmodel = {tiny_model('attention')}\nalias = coder\n")
    server = start(f"--models-dir {folder} --models-preset {tmp_path / 'm.ini'}")
    for name in ("hybrid", "mine", "window"):
        complete(server, name, noise(300, 0))
    assert server.stop() == 0
    left = {"any-name.gguf", "attention.gguf", "hybrid.gguf"}
    for name, file in (("window", "any-name"), ("coder", "attention"), ("hybrid", "hybrid")):
        assert cache("clear", "--model", name).returncode == 0
        left.remove(f"{file}.gguf")
        assert {tree["model"] for tree in json.loads(cache("list").stdout)["trees"]} == left
    assert "no entry is of" in cache("clear", "--model", "mine").stderr


def test_status_shows_a_sleeping_model_and_lets_it_sleep(start):
    server = start("--sleep-idle-seconds 1", tiny_model())
    complete(server, "any", noise(1200, 0))
    wait_until(lambda: not processes(server))
    assert complete(server, "any", [*noise(1200, 0), 7])["waited_for"] == "wake"
    wait_until(lambda: not processes(server))
    loads = server.log().count("loading ")
    text = reprise("status", "--port", server.port).stdout
    assert "hybrid.gguf: sleeping\n" in text
    assert "2 requests; 1,199 of 2,401 prompt tokens cached (1,199 from the disk, 0 from" in text
    assert text.endswith(" against no cache\n")
    assert server.log().count("loading ") == loads


def test_status_shows_a_routers_models(start, folder):
    server = start(f"--models-dir {folder}")
    complete(server, "window", [7])
    shown = json.loads(reprise("status", "--json", f"--port={server.port}").stdout)
    models = [(one["model"], one["status"], one["totals"]["requests"]) for one in shown["models"]]
    assert models == [("hybrid", "unloaded", 0), ("window", "loaded", 1)]
    assert (shown["url"], len(processes(server))) == (server.url, 1)


def test_status_shows_open_requests_to_who_has_the_key(start):
    server = start("--api-key one,two", tiny_model()).sending({"X-Api-Key": "one"})

    def status(*flags):
        return reprise("status", "--port", server.port, *flags)

    running = server.stream("/client/agent/completion", ENDLESS)
    next(running)
    with ThreadPoolExecutor() as pool:
        pool.submit(complete, server, "any", [7, 7])
        wait_until(lambda: "2 prompt tokens, queued (slot)" in status("--api-key", "one").stdout)
        own, other = (status("--api-key", key).stdout for key in ("one", "two"))
        running.close()
    assert re.search(r"to /completion from agent, open for .*: decode, [\d,]+ generated", own)
    assert re.search(r"cache: engine .* of .*, RAM .* of 64.0 MiB, disk .* of 64.0 MiB\n", own)
    assert "loaded, with a context of 65,536 tokens; 1 running, 1 waiting\n" in other
    assert "/completion" not in other
    for flags, words in (((), "needs a key"), (("--api-key", "three"), "refuses this key")):
        assert (status(*flags).returncode, words in status(*flags).stderr) == (1, True)


def test_status_says_what_is_wrong():
    ran = reprise("status", "--json", "--port", port := free_port())
    assert (ran.returncode, ran.stdout) == (1, "")
    assert f"no server answers at http://127.0.0.1:{port}" in ran.stderr
    assert 'does not take "-m"' in reprise("status", "-m", "a.gguf").stderr
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        assert "is not Reprise" in reprise("status", "--port", other.server_port).stderr
