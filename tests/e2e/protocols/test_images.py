"""Images through --mmproj. A warm answer is the cold one, and a cached image is not encoded."""

import base64
import random
import re
import socket
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from answers import distance
from companions import PEERS_ROUNDING, as_from_another_engine, needs_peer
from conversation import words
from harness import ONE_WORD, PEER, ROOT, Server, generated, tiny_model
from pictures import chunk

PROJECTORS = {"hybrid": "qwen", "mtp": "qwen", "window": "gemma", "attention": "gemma"}
EXACT = "-c 3072 -ub 128 -fa off -ctk f32 -ctv f32"
OTHER_CUTS = 1e-3
CHAT = "/v1/chat/completions"
# Replies of whole words, so that llama-server's parser takes them.
WORDS_ONLY = {"temperature": 0, "logit_bias": [[token, -100] for token in range(256)]}
both_kinds = pytest.mark.parametrize("kind", ["hybrid", "window"])


def projector(name, seed=0):
    return generated(name, ROOT / "tools/tiny_projector.py", "--seed", str(seed), name)


def start(kind, flags="", **options):
    mmproj = projector(PROJECTORS[kind])
    return Server(tiny_model(kind), f"{EXACT} --mmproj {mmproj} {flags}", **options)


@pytest.fixture
def seeing():
    with ExitStack() as stack:
        yield lambda kind, flags="": stack.enter_context(start(kind, flags))


@pytest.fixture(scope="module")
def shared():
    """One server of each kind, for cold answers and for tests that do not count."""
    servers = {}
    with ExitStack() as stack:

        def get(kind):
            if kind not in servers:
                servers[kind] = stack.enter_context(start(kind))
            return servers[kind]

        yield get


def png_header(width, height):
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">II5B", width, height, 8, 2, 0, 0, 0))


def png(seed, width=192, height=96, level=1):
    """Noise. At this size it takes 72 tokens and 12 positions of Qwen's, or 64 of Gemma's."""
    rng = random.Random(seed)
    rows = b"".join(b"\0" + rng.randbytes(3 * width) for _ in range(height))
    return (
        png_header(width, height) + chunk(b"IDAT", zlib.compress(rows, level)) + chunk(b"IEND", b"")
    )


def encoded(file):
    return base64.b64encode(file).decode()


def url(file):
    return f"data:image/png;base64,{encoded(file)}"


def part(item):
    if isinstance(item, str):
        return {"type": "text", "text": item}
    return {"type": "image_url", "image_url": {"url": url(item)}}


def says(*items):
    """A user's message of texts and image files."""
    return {"role": "user", "content": [part(item) for item in items]}


def then(*items):
    return [{"role": "assistant", "content": "Yes."}, says(*items)]


def encodes(server):
    return server.log().count("encoded an image")


def ask(server, messages, **fields):
    body = {"messages": messages, "max_tokens": 1, "logprobs": True, "top_logprobs": 10}
    return server.ok(CHAT, body | ONE_WORD | fields)


def top(reply, index=0):
    entries = reply["choices"][0]["logprobs"]["content"][index]["top_logprobs"]
    return {entry["id"]: entry["logprob"] for entry in entries}


def write(server, messages, **fields):
    reply = ask(server, messages, max_tokens=24, **WORDS_ONLY | fields)
    return [entry["id"] for entry in reply["choices"][0]["logprobs"]["content"]], reply


@pytest.fixture
def cost(shared, kind):
    """Checks an answer against the cold one. Gives the tokens read, and the images encoded."""

    def check(server, messages, home=None):
        before = encodes(server)
        warm, cold = ask(server, messages), ask(shared(kind), messages, cache_prompt=False)
        assert cold["timings"]["cache_n"] == 0
        assert distance(top(warm), top(cold)) < OTHER_CUTS
        assert home in (None, warm["cache"]["home"])
        return warm["timings"]["prompt_n"], encodes(server) - before

    return check


def tokens_after(server, messages, mark):
    """How many of the prompt's tokens follow the last `mark`, after which there is no image."""
    return len(server.tokens(server.render(messages).rpartition(mark)[2]))


def last_turn(server, messages):
    """The most that may be read for a chat that has gained a reply and a user's text."""
    return tokens_after(server, messages, "Yes.") + 24


@pytest.mark.parametrize("kind", ["hybrid", "window", "attention"])
def test_a_chat_reads_only_what_is_new(seeing, cost, kind):
    server, question = seeing(kind), "A" + words(40, 1)
    story = [says(words(300, 0))]
    chat = story + then(png(1), question)
    cost(server, story)
    read, count = cost(server, chat)
    image_turn = tokens_after(server, chat, "[image]") + 72 + 60
    assert (count, 64 < read <= image_turn) == (1, True)

    longer = chat + then(words(30, 2))
    read, count = cost(server, longer)
    assert (count, read <= last_turn(server, longer)) == (0, True)

    other_question = story + then(png(1), "B" + words(40, 3))
    read = tokens_after(server, other_question, "B") + 1
    assert cost(server, other_question) == (read, 0)

    other_image = story + then(png(2), question)
    read, count = cost(server, other_image)
    assert (count, 64 < read <= image_turn) == (1, True)
    assert distance(top(ask(server, chat)), top(ask(server, other_image))) > 10 * OTHER_CUTS


def long_chat(*size):
    """Its second image lies where a span would end."""
    return [says(png(1), words(880, 0), png(2, *size), words(40, 1))]


@pytest.mark.parametrize(("kind", "size"), [("hybrid", ()), ("window", ()), ("hybrid", (528, 512))])
def test_images_come_back_from_ram_the_disk_and_a_slot_file(seeing, cost, tmp_path, kind, size):
    chat, slots = long_chat(*size), f"--slot-save-path {tmp_path}"
    disk = f"--cache-dir {tmp_path / 'cache'} --cache-disk 128"
    longer = chat + then(words(30, 2))

    def goes_on(server, home):
        read, count = cost(server, longer, home)
        assert (count, read <= last_turn(server, longer)) == (0, True)
        assert "cache miss" not in server.log()

    with start(kind, f"{disk} {slots}") as first:
        ask(first, chat)
        first.ok("/slots/0?action=save", {"filename": "chat.bin"})
        ask(first, [{"role": "system", "content": words(50, 3)}, says("Hello")])
        goes_on(first, "ram")
    goes_on(seeing(kind, disk), "disk")
    server = seeing(kind, slots)
    server.ok("/slots/0?action=restore", {"filename": "chat.bin"})
    goes_on(server, None)


def test_another_projector_shares_only_the_text(tmp_path):
    chat = [says(words(200, 0), png(1), "What is it?")]
    reads = []
    for flags in ("", "", f"--mmproj {projector('gemma', seed=1)}", "--image-max-tokens 100"):
        with start("attention", f"--cache-dir {tmp_path} --cache-disk 64 {flags}") as server:
            reads.append((ask(server, chat)["timings"]["prompt_n"], encodes(server)))
            from_the_image = 64 + tokens_after(server, chat, "[image]")
    assert reads[1:] == [(1, 0), (from_the_image, 1), (from_the_image, 1)]


def test_another_engines_slot_file_is_read_again_with_its_images(seeing, tmp_path):
    chat = [says(words(30, 0), png(1), "And this?", png(2), "What are they?")]
    first, second = (seeing("hybrid", f"--slot-save-path {tmp_path}") for _ in "ab")
    expected = ask(first, chat)
    saved = first.ok("/slots/0?action=save", {"filename": "chat.bin"})["n_saved"]
    as_from_another_engine(tmp_path / "chat.bin")
    assert second.ok("/slots/0?action=restore", {"filename": "chat.bin"})["n_restored"] == saved
    assert (encodes(second), "another version" in second.log()) == (2, True)
    reply = ask(second, chat)
    assert (encodes(second), reply["timings"]["prompt_n"] < 24) == (2, True)
    assert distance(top(reply), top(expected)) < OTHER_CUTS


def test_a_slot_keeps_the_file_of_an_image_that_has_left_the_cache(seeing, tmp_path):
    server = seeing("hybrid", f"-c 512 -np 2 --cache-ram 0 --slot-save-path {tmp_path}")
    ask(server, [says(png(1), "What is it?")], id_slot=0)
    ask(server, [{"role": "system", "content": words(420, 0)}, says("Hello")], id_slot=1)
    server.ok("/slots/0?action=save", {"filename": "chat.bin"})
    assert encodes(server) == 2
    assert b"\x89PNG" in (tmp_path / "chat.bin").read_bytes()


@both_kinds
def test_chats_that_crowd_a_small_pool_get_their_cold_answers(seeing, shared, kind):
    rng, chats = random.Random(0), [[says(png(0), words(30, 0))]]
    for _ in range(11):
        items = [
            png(rng.randrange(3)) if rng.random() < 0.5 else words(30, rng.random()) for _ in "ab"
        ]
        chats.append(rng.choice(chats)[:3] + then(*items))
    server = seeing(kind, "-c 768 -np 3 --cache-ram 24")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda chat: ask(server, chat, max_tokens=8), chats))
    for chat, reply in zip(chats, replies, strict=True):
        cold = ask(shared(kind), chat, max_tokens=8, cache_prompt=False)
        assert distance(top(reply, 7), top(cold, 7)) < OTHER_CUTS
    assert sum(reply["timings"]["cache_n"] for reply in replies) > 500
    assert "cache miss" not in server.log()


@needs_peer
@both_kinds
def test_the_greedy_tokens_are_those_of_llama_server(kind):
    chat = [says("One", "two", png(1, 250, 170), png(2, 1, 1), "three"), *then(png(3, 40, 300))]
    penalised = {"repeat_penalty": 1.2, "dry_multiplier": 0.5, "dry_penalty_last_n": 64}
    with start(kind, PEERS_ROUNDING) as server, start(kind, program=PEER) as peer:
        for fields in ({}, penalised):
            expected, theirs = write(peer, chat, cache_prompt=False, **fields)
            tokens, ours = write(server, chat, **fields)
            assert (tokens, len(tokens)) == (expected, 24)
            assert ours["usage"]["prompt_tokens"] == theirs["usage"]["prompt_tokens"]
            assert distance(top(ours), top(theirs)) < OTHER_CUTS


@pytest.mark.parametrize("draft", ["--spec-type draft-mtp", "--spec-type ngram-simple", "-md {}"])
def test_drafts_leave_a_reply_about_images_as_it_is(seeing, shared, draft):
    server = seeing("mtp", draft.format(tiny_model("mtp")) + " --spec-draft-cost 0.01")
    few_words = {"grammar": 'root ::= (" bama" | " bame")+'}
    for question in ("A" + words(30, 0), "B" + words(30, 1)):
        chat = [says(png(1, 256, 160), question)]
        tokens, reply = write(server, chat, **few_words)
        expected, cold = write(shared("mtp"), chat, cache_prompt=False, **few_words)
        assert tokens == expected
        assert distance(top(reply, 23), top(cold, 23)) < OTHER_CUTS
        assert reply["timings"]["draft_n"] > 0
    assert encodes(server) == 1


def in_every_protocol(file):
    """One conversation, with an image from the user and one from a tool."""
    text, image = part("Look"), part(file)
    call = {"id": "1", "type": "function", "function": {"name": "see", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": [image, text]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": [text, image]},
    ]
    yield CHAT, {"messages": messages, "max_tokens": 1}

    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": encoded(file)},
    }
    messages = [
        {"role": "user", "content": [image, text]},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "1", "name": "see", "input": {}}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": [text, image]}],
        },
    ]
    yield "/v1/messages", {"messages": messages, "max_tokens": 1}

    text, image = (
        {"type": "input_text", "text": "Look"},
        {"type": "input_image", "image_url": url(file)},
    )
    items = [
        {"role": "user", "content": [image, text]},
        {"type": "function_call", "call_id": "1", "name": "see", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": [text, image]},
    ]
    yield "/v1/responses", {"input": items, "max_output_tokens": 1}


def test_every_protocol_gives_the_same_prompt(seeing):
    server = seeing("attention")
    assert server.ok("/props")["modalities"] == {"vision": True, "audio": False}
    reads = [server.ok(route, body)["cache"]["read"] for route, body in in_every_protocol(png(1))]
    assert (reads[1:], encodes(server)) == ([1, 1], 2)

    route, saved_again = next(in_every_protocol(png(1, level=0)))
    assert server.ok(route, saved_again)["cache"]["read"] == 1


def test_a_changed_image_is_named_as_the_fork(shared):
    server, story = shared("window"), [says(words(60, "explained"))]
    ask(server, story + then("Here", png(1), "What is it?"))
    cache = ask(server, story + then("Here", png(2), "What is it?"))["cache"]
    assert (cache["fork"]["message"], cache["fork"]["field"]) == (2, "content")
    assert cache["fork"]["now"].startswith("[image]")


def note_for(server, content):
    """What the model reads in place of an image. The log has the same reason."""
    messages = [{"role": "user", "content": [content]}]
    assert ask(server, messages)["choices"]
    reason = re.search(r" left out: (.*)\]", server.render(messages))[1]
    assert f"messages[0].content[0] is left out: {reason}" in server.log()
    return reason


def test_no_url_is_fetched(shared):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/a.png"
        for content in (
            {"type": "image_url", "image_url": {"url": address}},
            {"type": "image", "source": {"type": "url", "url": address}},
            {"type": "input_image", "file_id": "file-1"},
        ):
            assert "no URL or file is fetched" in note_for(shared("hybrid"), content)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_bad_image_is_left_out_with_its_reason(shared):
    for file, reason in [
        (b"RIFF\0\0\0\0WAVEfmt ", "not a PNG, JPEG, WebP, GIF or BMP"),
        (b"RIFF\0\0\0\0WEBPVP8 ", "damaged"),
        (png(1)[:500], "damaged"),
        (png_header(9000, 9000), "9000 by 9000 pixels"),
    ]:
        assert reason in note_for(shared("hybrid"), part(file))


def test_an_image_must_suit_the_flags(seeing):
    assert "raise -ub from 32" in note_for(seeing("window", "-ub 32"), part(png(1)))
    tiny = part(png(1, 16, 16))
    assert "--image-min-tokens" in note_for(seeing("hybrid", "--image-min-tokens 1"), tiny)


def test_a_photo_is_scaled_to_the_batch_that_must_hold_it(serve):
    flags = f"-c 3072 --mmproj {projector('gemma4')}"
    body = {"messages": [{"role": "user", "content": [part(png(1, 640, 480))]}], "max_tokens": 1}
    small, large = (
        serve("window", f"{flags} -ub {batch}").ok(CHAT, body)["usage"]["prompt_tokens"]
        for batch in (128, 2048)
    )
    assert 100 < small < 128 + 50
    assert large > 1000


def test_a_client_cannot_send_the_tokens_of_an_image(shared):
    assert shared("hybrid").call("/completion", {"prompt": [400, -5, 400]})[0] == 400


def test_a_file_that_is_no_projector_is_refused_at_start(refusal):
    assert "cannot load the projector" in refusal("-m", tiny_model(), "--mmproj", tiny_model())


def test_an_image_may_be_bare_base64(shared):
    def size(address):
        content = [{"type": "image_url", "image_url": {"url": address}}]
        reply = ask(shared("window"), [{"role": "user", "content": content}])
        return reply["usage"]["prompt_tokens"]

    assert size(encoded(png(77))) == size(url(png(77))) != size("/a/path") == size("file:///a.png")
