"""What /v1/responses keeps, through the official client."""

import subprocess
from pathlib import Path

import openai
import pytest

from clients import QUESTION, openai_client
from harness import ON_WINE, ONE_WORD, REPRISE, Server, tiny_model
from tool_chat import SCHEMA, TEMPLATE, TWO_CALLS, say
from waiting import wait_until

TOOLS = [{"type": "function", "name": "zoom", "parameters": SCHEMA}]
SHORT = {"model": "any", "max_output_tokens": 2, "extra_body": ONE_WORD}
SECRET = "8675309 is the number"


@pytest.fixture
def client(tool_server):
    with openai_client(tool_server) as opened:
        yield opened


def results(response):
    calls = [item for item in response.output if item.type == "function_call"]
    return [{"type": "function_call_output", "call_id": c.call_id, "output": "ok"} for c in calls]


def continues(second, first):
    return second.usage.input_tokens_details.cached_tokens >= first.usage.total_tokens - 1


def disk(folder):
    return f"-c 2048 --cache-disk 64 --cache-dir {folder} --slot-save-path {folder}"


def files_hold(folder, text):
    return any(text.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_every_way_to_send_a_reply_back_gives_the_same_prompt(tool_server, client):
    asked = {"model": "any", "tools": TOOLS}
    first = client.responses.create(input=QUESTION, extra_body=say(tool_server, TWO_CALLS), **asked)
    whole = [item.model_dump(warnings=False) for item in first.output]
    packed = {"type": "reasoning", "encrypted_content": first.output[0].encrypted_content}
    histories = [
        whole,
        [{"type": "item_reference", "id": item.id} for item in first.output],
        [{"id": item.id} for item in first.output],
        [packed | {"summary": []}, *whole[1:]],
    ]
    bodies = [{"input": [*QUESTION, *items, *results(first)]} for items in histories]
    bodies.append({"input": results(first), "previous_response_id": first.id})
    sizes = set()
    for body in bodies:
        second = client.responses.create(max_output_tokens=1, **body, **asked)
        assert continues(second, first)
        counted = client.responses.input_tokens.count(**body, **asked).input_tokens
        explained = tool_server.ok("/cache/explain", body | asked)
        sizes |= {second.usage.input_tokens, counted, explained["reused"] + explained["read"]}
    assert len(sizes) == 1


def test_a_response_is_fetched_listed_and_deleted(client):
    first = client.responses.create(input="one", tools=TOOLS, metadata={"a": "b"}, **SHORT)
    second = client.responses.create(input="two", previous_response_id=first.id, **SHORT)
    assert client.responses.retrieve(first.id) == first
    client.responses.delete(first.id)
    for act in client.responses.retrieve, client.responses.delete:
        with pytest.raises(openai.NotFoundError, match=first.id):
            act(first.id)
    items = list(client.responses.input_items.list(second.id, limit=1, order="asc"))
    assert [item.content[0].text for item in items[::2]] == ["one", "two"]
    assert items[1:2] == first.output
    assert list(client.responses.input_items.list(second.id)) == items[::-1]


def test_a_stream_that_was_stopped_can_be_referred_to(tool_server):
    body = {"input": "a", "ignore_eos": True} | ONE_WORD
    events = tool_server.stream("/v1/responses", body)
    path = "/v1/responses/" + next(events)["response"]["id"]
    item = next(event for event in events if "delta" in event)["item_id"]
    events.close()
    wait_until(lambda: tool_server.call(path)[0] == 200)
    assert tool_server.ok(path)["status"] == "cancelled"
    tool_server.ok("/v1/responses/input_tokens", {"input": [*QUESTION, {"id": item}, *QUESTION]})


def test_another_key_or_salt_cannot_reach_a_response(serve):
    server = serve(flags="--api-key one,two")
    with openai_client(server, "one") as one, openai_client(server, "two") as two:
        made = one.responses.create(input="a", **SHORT)
        with pytest.raises(openai.NotFoundError):
            one.responses.retrieve(made.id, extra_query={"cache_salt": "s"})
        with pytest.raises(openai.NotFoundError):
            two.responses.delete(made.id)
        with pytest.raises(openai.BadRequestError, match="no item has the id"):
            two.responses.create(input=[{"id": made.output[0].id}], **SHORT)
        assert one.responses.retrieve(made.id) == made


def test_responses_outlast_a_restart_unless_they_are_not_to_be_stored(tmp_path):
    flags = f"{disk(tmp_path)} --chat-template-file '{TEMPLATE}'"
    with Server(tiny_model(), flags) as server, openai_client(server) as client:
        first = client.responses.create(input="one " * 100, **SHORT)
        unkept = client.responses.create(input=SECRET, store=False, **SHORT)
        assert server.call(f"/v1/responses/{unkept.id}")[0] == 404
    assert not files_hold(tmp_path, SECRET)
    with Server(tiny_model(), flags) as server, openai_client(server) as client:
        second = client.responses.create(input="two", previous_response_id=first.id, **SHORT)
        assert second.usage.input_tokens_details.cached_tokens > 100


@pytest.mark.parametrize("how", ["delete", "erase", "clear"])
def test_deleted_text_leaves_the_disk(how, serve, tmp_path):
    server = serve(flags=f"{disk(tmp_path)} -np 2")
    with openai_client(server) as client:
        other = client.responses.create(input="another", **SHORT)
        made = server.ok("/v1/responses", {"input": SECRET, "max_output_tokens": 2, "id_slot": 1})
        assert files_hold(tmp_path, SECRET)
        if how == "delete":
            client.responses.delete(made["id"])
        elif how == "erase":
            server.ok("/slots/1?action=erase", {})
        else:
            subprocess.run([REPRISE, "cache", "clear", "--cache-dir", tmp_path], check=True)
    assert server.call(f"/v1/responses/{made['id']}")[0] == 404
    assert server.call(f"/v1/responses/{other.id}")[0] == (404 if how == "clear" else 200)
    assert not files_hold(tmp_path, SECRET)


@pytest.mark.skipif(ON_WINE, reason="Wine has no Unix sockets")
@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="the router's tests need Linux")
@pytest.mark.parametrize("has_disk", [True, False])
def test_a_router_finds_a_response_without_loading_a_model(has_disk, tmp_path):
    (tmp_path / "m.ini").write_text("".join(f"[{n}]\nmodel = {tiny_model()}\n" for n in "ab"))
    flags = f"--models-preset {tmp_path}/m.ini --api-key one,two {disk(tmp_path) * has_disk}"
    with (
        Server(None, flags, environment={"LLAMA_CACHE": str(tmp_path)}) as server,
        openai_client(server, "one") as client,
    ):
        made = client.responses.create(input="one", **SHORT | {"model": "b"})
        path = f"/v1/responses/{made.id}"
        assert server.sending({"X-Api-Key": "two"}).call(path)[0] == 404
        if has_disk:
            client.responses.create(
                input="two", previous_response_id=made.id, **SHORT | {"model": "a"}
            )
            server.sending({"X-Api-Key": "one"}).ok("/models/unload", {"model": "b"})
        assert client.responses.retrieve(made.id) == made
        client.responses.delete(made.id)
        with pytest.raises(openai.NotFoundError, match=made.id):
            client.responses.retrieve(made.id)
        assert client.models.retrieve("b").status["value"] == ("unloaded" if has_disk else "loaded")
