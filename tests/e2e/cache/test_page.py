import itertools
import json
import os
import random
import re
import shutil
import signal

import pytest
from playwright.sync_api import expect

from browser import CHROMIUM, MISSING, chromium
from conversation import noise, words
from harness import Server, tiny_model
from tool_chat import TEMPLATE
from waiting import wait_until

pytestmark = pytest.mark.skipif(not CHROMIUM and os.environ.get("CI") != "true", reason=MISSING)
expect.set_options(timeout=30_000)

FLAGS = "-c 2048 -n 8 --reasoning off --temp 0 --logit-bias 400+100"
MARKUP = '<b>now</b><img src="x" onerror="document.title=1">'
MARKDOWN = f"""# Ferries

Take **this** one &amp; `a<b`. {MARKUP}

3. [timetable](https://example.com/?a=1&amp;b=2)
4. [run](javascript:alert(1)) [stop](/models/unload) ![map](https://example.com/map.png)

```html
<script>document.title = 2</script>
```

| port | hours |
| --- | --: |
| Naxos | 4 |

<script>document.title = 3</script>
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def server():
    with Server(tiny_model(), FLAGS) as running:
        yield running


@pytest.fixture(scope="module")
def endless():
    """A reply goes on until it is stopped, and a long prompt takes many seconds to prefill."""
    with Server(tiny_model("attention"), f"{FLAGS} -c 65536 -n -1 -fa off -b 512") as running:
        yield running


@pytest.fixture
def salt(request):
    """Gives each test a cache of its own."""
    return request.node.name


@pytest.fixture
def visit(browser, salt):
    """Opens the page, perhaps behind a proxy. It may ask for nothing else, and raise no error."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))

        def open_page(server, path=""):
            prefix = f"{server.url}/{path}"

            def forward(route):
                route.continue_(url=route.request.url.replace(prefix, f"{server.url}/"))

            page.on("request", lambda call: call.url.startswith(prefix) or faults.append(call.url))
            if path:
                page.route(f"{prefix}**", forward)
            page.goto(f"{prefix}?cache_salt={salt}&token={server.token}")
            return page

        yield open_page
        assert faults == []


def box(page):
    return page.get_by_label("Message", exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send(page, text):
    box(page).fill(text)
    box(page).press("Enter")


def say(page, text, replies):
    """By keyboard. Returns when the conversation has that many replies."""
    send(page, text)
    expect(page.locator("#messages .user > .text").last).to_have_text(text)
    expect(page.locator("#messages .why")).to_have_count(replies)
    expect(button(page, "Send")).to_be_enabled()


def edit(page, index, text):
    button(page, "Edit").nth(index).press("Enter")
    expect(box(page)).to_be_focused()
    say(page, text, replies=index + 1)


def enter_key(page, text):
    page.get_by_label("API key").fill(text)
    page.get_by_label("API key").press("Enter")


def dictate(page, reply):
    """The server's replies are this text, in place of what random weights would generate."""

    def constrain(route):
        fields = {"grammar": f"root ::= {json.dumps(reply)}", "max_tokens": 1000, "logit_bias": []}
        route.fallback(post_data=route.request.post_data_json | fields)

    page.route("**/chat/completions", constrain)


def test_an_edited_message_is_explained_and_forks_the_tree(visit, server):
    page = visit(server)
    for turn in range(3):
        say(page, f"{words(30, turn)} ferry {words(10, turn)}", replies=turn + 1)
    edit(page, 1, f"{words(30, 1)} train {words(10, 1)}")

    message = page.locator(".user").nth(1)
    expect(message.locator("del")).to_have_text(["ferry"])
    expect(message.locator("ins")).to_have_text(["train"])
    expect(page.locator("#messages > li > .note")).to_have_count(1)

    expect(page.locator(".request")).to_have_count(4)
    expect(page.locator(".request .cause").last).to_have_text("New")
    for place in (page.locator(".request").first, page.locator(".why").last):
        place.get_by_text("Message changed").click()
        expect(place.locator(".explanation")).to_be_visible()
        expect(place.locator(".explanation")).to_contain_text("That cost")
        expect(place.locator("del, ins")).to_have_text(["ferry", "train"])
        expect(place).not_to_contain_text("<|")
        expect(place.locator(".bar .reused")).to_be_visible()
    expect(page.locator(".request").first).to_contain_text("in message 3 of the request")
    button(page, "your message 2").click()
    expect(message).to_be_focused()
    expect(page.locator("#count")).to_have_text("4")
    assert page.locator("#memory-tree .fork").count() > 0
    assert page.locator("#memory-tree circle").count() > 0


@pytest.mark.parametrize("kind", ["hybrid", "attention"])
@pytest.mark.parametrize("reasoning", ["on", "off"])
def test_an_edit_of_a_short_first_message_is_named(visit, serve, kind, reasoning):
    """The tiny model's template drops earlier reasoning."""
    page = visit(serve(kind, f"{FLAGS} --reasoning {reasoning}"))
    dictate(page, "Easy.\n</think>\n\n" * (reasoning == "on") + "Fig, lime, plum.")
    say(page, "Name three fruits.", replies=1)
    say(page, "And a fourth?", replies=2)
    second = "Reasoning dropped" if reasoning == "on" else "Appended"
    expect(page.locator(".why .cause")).to_have_text(["New", second])
    edit(page, 0, "Name three vegetables.")
    page.locator(".why").get_by_text("Message changed").click()
    expect(button(page, "your message 1")).to_be_visible()
    expect(page.locator(".why :is(del, ins)")).to_have_text(["fruits", "vegetables"])


def test_a_similar_new_chat_is_not_taken_for_an_edit(visit, server):
    page = visit(server)
    say(page, "Name three fruits.", replies=1)
    button(page, "New chat").click()
    say(page, "Name three vegetables.", replies=1)
    expect(page.locator(".why .cause")).to_have_text(["New"])


def test_the_owner_sees_the_earlier_text_of_another_client(visit, server, salt):
    page = visit(server)
    for vehicle in ("ferry", "train"):
        messages = [{"role": "user", "content": f"{words(30, 0)} {vehicle} {words(10, 0)}"}]
        body = {"messages": messages, "cache_salt": salt}
        server.sending({"Authorization": ""}).ok("/v1/chat/completions", body)
    expect(page.locator(".request")).to_have_count(2)
    expect(page.locator(".request").first.locator("del, ins")).to_have_text(["ferry", "train"])


@pytest.mark.parametrize("kind", ["hybrid", "attention"])
@pytest.mark.parametrize(
    "reasoning",
    ["off", "on", f"on --chat-template-file '{TEMPLATE}'"],
    ids=["off", "dropped", "kept"],
)
def test_a_stopped_reply_is_not_taken_for_an_edit(visit, serve, kind, reasoning):
    page = visit(serve(kind, f"{FLAGS} -c 65536 -n -1 --reasoning {reasoning}"))
    # The server is always ahead of a page that takes only the start of each stream.
    page.evaluate("""() => {
        const read = ReadableStreamDefaultReader.prototype.read;
        ReadableStreamDefaultReader.prototype.read = async function () {
            const began = document.querySelector("[aria-busy=true] .assistant:last-child")
                ?.querySelector(".markdown > *, .thoughts:not([hidden])");
            for (;;) {
                const piece = await read.call(this);
                if (!began || piece.done) return piece;
            }
        };
    }""")
    for turn in range(2):
        send(page, f"{words(30, turn)}?")
        expect(page.locator("#active li")).to_contain_text(re.compile(r"\d{3} tokens generated"))
        button(page, "Stop").click()
        expect(page.locator(".request .badge")).to_have_text(["stopped"] * (turn + 1))
    expect(page.locator(".ending")).to_have_count(2)
    expect(page.locator(".request .cause")).to_have_text(["Appended", "New"])
    expect(page.locator("del, ins, .advice")).to_have_count(0)


def test_a_saving_names_its_measure_and_its_sources(visit, serve, tmp_path, monkeypatch):
    flags = f"{FLAGS} --cache-disk 64 --cache-dir {tmp_path}"
    first = serve("hybrid", flags)
    page = visit(first)
    page.get_by_text("System prompt").click()
    page.get_by_label("System prompt").fill(words(300, 0))
    for text in ("first", "what else is there"):
        button(page, "New chat").click()
        say(page, text, replies=1)
    shared = re.search(r"([\d,]+) came from another conversation", page.text_content(".why"))[1]
    expect(page.locator("#from-other")).to_have_text(shared)
    expect(page.locator("#from-disk")).to_have_text("0")
    expect(page.locator("#totals")).to_contain_text("Time saved, against no cache")
    account = re.compile(r"Time: .* waiting.*, .* restoring, [1-9].* prefill, .* decode\.")
    expect(page.locator(".request .account")).to_have_text([account] * 2)
    expect(page.locator(".why")).to_contain_text(re.compile(r"That saved .* against no cache"))

    first.stop()
    monkeypatch.setattr("harness.free_port", lambda: first.port)
    serve("hybrid", flags)
    say(page, "more", replies=2)
    stored = re.search(r"([\d,]+) came from disk", page.locator(".why").last.text_content())[1]
    expect(page.locator("#from-disk")).to_have_text(stored)
    expect(page.locator("#from-other")).to_have_text("0")


def test_a_changed_system_prompt_is_marked_beside_it(visit, server):
    page = visit(server)
    page.get_by_text("System prompt").click()
    for turn, day in enumerate(("Monday", "Friday")):
        page.get_by_label("System prompt").fill(f"{words(30, 0)}. It is {day} today.")
        say(page, "hello", replies=turn + 1)
    expect(page.locator("#system-changes :is(del, ins)")).to_have_text(["Monday", "Friday"])
    page.locator(".why summary").last.click()
    expect(button(page, "the system prompt")).to_be_visible()


def test_dropped_reasoning_is_marked_beside_its_reply(visit, serve):
    page = visit(serve("hybrid", f"{FLAGS} --reasoning on --no-reasoning-preserve"))
    dictate(page, "Boats.\n</think>\n\nBy ferry.")
    for turn in range(2):
        say(page, "How?", replies=turn + 1)
    note = page.locator(".assistant").first.locator(".note")
    expect(note.locator("del").first).to_contain_text("Boats")
    expect(note).not_to_contain_text("<")


def test_a_path_and_its_request_lead_to_each_other(visit, server, salt):
    ids = {}
    for length, prompt in ((600, noise(600, 0)), (400, noise(600, 0)[:200] + noise(200, 1))):
        body = {"prompt": prompt, "n_predict": 1, "cache_salt": salt}
        with server.request("/completion", body) as response:
            ids[length] = response.headers["X-Request-Id"]
    page = visit(server)
    expect(page.locator("#memory-tree text")).to_have_count(2)
    ends = """lines => lines.map(line => Math.round(6 * parseFloat(line.getAttribute("x2"))))"""
    marked = page.locator("#memory-tree .span.marked")

    page.locator("#memory-tree").get_by_text(f"400 · {ids[400]}").click()
    expect(page.locator(".request [open] summary code")).to_have_text(ids[400])
    expect(page.locator("#memory-tree text.marked")).to_contain_text(ids[400])
    assert {200, 400} <= set(marked.evaluate_all(ends))
    assert max(marked.evaluate_all(ends)) == 400

    page.locator(".request summary", has_text=ids[600]).click()
    expect(page.locator("#memory-tree text.marked")).to_have_text(f"600 · {ids[600]}")
    assert {200, 600} <= set(marked.evaluate_all(ends))


def test_markup_stays_text_and_a_proxy_may_add_a_prefix(visit, server):
    page = visit(server, "behind/a/proxy/")
    say(page, f"{words(40, 0)} 1 <i>was</i>", replies=1)
    edit(page, 0, f"{words(40, 0)} 2 {MARKUP}")
    for place in (page.locator(".request").first, page.locator(".user")):
        expect(place.locator("dd")).to_contain_text(["<i>was</i>", "<b>now</b>"])
    expect(page.locator("main :is(img, b, i)")).to_have_count(0)
    expect(page).to_have_title("Reprise")


def test_a_reply_is_markdown_that_loads_and_runs_nothing(visit, server):
    page = visit(server)
    dictate(page, MARKDOWN)
    say(page, "hello", replies=1)
    reply = page.locator(".markdown")
    expect(reply.get_by_role("heading")).to_have_text("Ferries")
    expect(reply.locator("strong")).to_have_text("this")
    expect(reply.locator("p").first).to_have_text(f"Take this one & a<b. {MARKUP}")
    expect(reply.locator("ol[start='3'] > li")).to_have_count(2)
    expect(reply.locator("pre")).to_have_text("<script>document.title = 2</script>")
    expect(reply.locator("td")).to_have_text(["Naxos", "4"])
    expect(reply).to_contain_text("<script>document.title = 3</script>")
    links = reply.locator("a").evaluate_all("links => links.map(link => link.href)")
    assert links == ["https://example.com/?a=1&b=2", "https://example.com/map.png"]
    expect(reply.locator("img, b, script")).to_have_count(0)
    expect(page).to_have_title("Reprise")
    expect(page.locator(".ending")).to_have_count(0)


def test_chats_outlive_a_reload_and_a_new_chat(visit, server):
    page = visit(server)
    page.get_by_text("System prompt").click()
    page.get_by_label("System prompt").fill("Be brief.")
    say(page, "first", replies=1)
    box(page).fill("half a thought")

    def expect_all(message, system, draft):
        expect(page.locator(".user > .text")).to_have_text(message)
        expect(page.locator(".ending")).to_contain_text(["Cut off"] * len(message))
        expect(page.get_by_label("System prompt")).to_have_value(system)
        expect(box(page)).to_have_value(draft)

    page.reload()
    expect_all(["first"], "Be brief.", "half a thought")
    expect(page.locator(".request .badge")).to_have_text("cut")
    button(page, "New chat").click()
    expect_all([], "Be brief.", "half a thought")
    page.get_by_text("System prompt").click()
    page.get_by_label("System prompt").fill("Be kind.")
    say(page, "second", replies=1)
    page.reload()
    page.get_by_label("Other chats").select_option(label="first")
    expect_all(["first"], "Be brief.", "")
    with page.expect_request("**/chat/completions") as sent:
        say(page, "again", replies=2)
    reply = page.locator(".markdown").first.text_content()
    texts = [message["content"].strip() for message in sent.value.post_data_json["messages"]]
    assert texts == ["Be brief.", "first", reply.strip(), "again"]
    button(page, "Delete").click()
    expect(page.locator("#other-chats option")).to_have_text(["Other chats", "second"])
    expect(page.locator(".user")).to_have_count(0)


def test_polling_keeps_the_focus_and_what_is_open_and_stops_while_hidden(visit, server, salt):
    def ask(seed):
        server.ok("/completion", {"prompt": noise(8, seed), "n_predict": 1, "cache_salt": salt})

    ask(0)
    page = visit(server)
    oldest = page.locator(".request").last
    oldest.locator("summary").press("Enter")
    for seed in range(1, 52):
        ask(seed)
    expect(page.locator("#count")).to_have_text("52")
    expect(page.locator(".request")).to_have_count(51)
    expect(oldest.locator("summary")).to_be_focused()
    expect(oldest.locator(".explanation")).to_be_visible()

    hide = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(hide, True)
    polls_in_a_while = """() => new Promise(done => {
        const since = performance.now();
        const calls = () => performance.getEntriesByType("resource");
        setTimeout(() => done(calls().filter(call => call.startTime > since + 300).length), 1300);
    })"""
    assert page.evaluate(polls_in_a_while) == 0
    with page.expect_request("**/cache/state*"):
        page.evaluate(hide, False)


def test_a_refused_message_is_not_lost(visit, server):
    page = visit(server)
    say(page, "hello", replies=1)
    send(page, words(3000, 0))
    expect(page.locator("#chat-error")).to_contain_text("context")
    expect(box(page)).to_have_value(words(3000, 0))
    expect(page.locator("#messages > li")).to_have_count(2)
    box(page).fill("shorter")
    expect(page.locator("#chat-error")).to_be_empty()


def test_only_cancel_discards_what_an_edit_typed(visit, server):
    page = visit(server)
    say(page, "hello", replies=1)
    button(page, "Edit").click()
    page.keyboard.press("Escape")
    expect(button(page, "Cancel")).to_be_hidden()

    page.route("**/chat/completions", lambda _: None)  # no reply comes
    button(page, "Edit").click()
    send(page, "good morning")
    page.keyboard.press("Escape")
    expect(page.locator("#chat-notice")).to_contain_text("back in the box")
    page.keyboard.press("Escape")
    expect(box(page)).to_have_value("good morning")
    button(page, "New chat").click()
    expect(box(page)).to_have_value("good morning")
    expect(page.locator("#chat-notice")).to_be_empty()


def test_a_finger_can_hit_every_control_on_a_phone(visit, router):
    page = visit(router)
    page.set_viewport_size({"width": 375, "height": 667})
    say(page, "first", replies=1)
    button(page, "New chat").click()
    say(page, "second", replies=1)
    button(page, "Edit").click()
    controls = page.locator(":is(button, select, summary, #panes label):visible")
    sizes = "all => all.map(one => [one.textContent, Math.min(one.offsetWidth, one.offsetHeight)])"
    for pane, one in (("Chat", "Edit"), ("Server", "Unload")):
        page.locator("#panes").get_by_text(pane).click()
        expect(button(page, one)).to_be_visible()
        assert [name for name, size in controls.evaluate_all(sizes) if size < 44] == []
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_slow_prefill_shows_its_progress_and_what_a_stop_left_undone(visit, endless):
    page = visit(endless)
    prompt = words(20_000, 0)
    send(page, prompt)
    row = page.locator("#active li")
    prefill = re.compile(r"Prefilling.* of [\d,]+ tokens · [\d,.]+ tokens/s · about .* left")
    expect(row).to_contain_text(prefill)
    expect(page.locator(".assistant")).to_contain_text(prefill)
    expect(page.locator("#status")).to_have_text("1 running")
    progress = row.get_by_role("progressbar")
    done = int(progress.get_attribute("aria-valuenow"))
    wait_until(lambda: int(progress.get_attribute("aria-valuenow")) > done)
    request_id = row.locator("code").text_content()

    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    expect(other_tab.locator("#active li")).to_contain_text(prefill)
    other_tab.close()

    page.locator("h1").click()
    page.keyboard.press("Escape")
    expect(box(page)).to_have_value(prompt)
    expect(page.locator("#chat-notice")).to_contain_text("Stopped before the reply began")
    stopped = page.locator(".request", has_text=request_id)
    expect(stopped.locator(".badge")).to_have_text("stopped")
    expect(stopped.locator(".bar .unread")).to_be_visible()
    expect(stopped.locator(".bar .reused")).to_have_count(0)
    expect(stopped).to_contain_text("never prefilled")
    expect(row).to_have_count(0)


def test_a_running_reply_shows_the_gain_of_its_draft(visit, serve):
    page = visit(serve("attention", f"{FLAGS} -c 65536 -n -1"))
    send(page, "hello")
    decode = re.compile(r"Generating.* generated · [\d,.]+ tokens/s · draft gain [\d.]+×")
    expect(page.locator("#active li")).to_contain_text(decode)
    button(page, "Stop").click()


@pytest.mark.parametrize("size", [(1280, 800), (320, 568)], ids=["laptop", "phone"])
def test_a_reply_can_be_seen_and_stopped_on_every_turn(visit, endless, size):
    page = visit(endless)
    page.set_viewport_size({"width": size[0], "height": size[1]})
    for turn, stop in enumerate((button(page, "Stop").click, page.reload)):
        box(page).fill("x" * 200 + "\nline" * 50)
        button(page, "Send").dblclick(delay=50)
        reply = page.locator(".assistant").nth(turn)
        expect(reply.locator(".markdown")).not_to_be_empty()
        expect(reply.locator(".progress")).to_contain_text("Generating")
        for part in (box(page), button(page, "Stop"), reply.locator(".figures")):
            expect(part).to_be_in_viewport(ratio=1)
        stop()
        expect(page.locator(".ending")).to_contain_text(["Stopped"] * (turn + 1))
        expect(page.locator("#chat-error")).to_be_empty()

    if size[0] < 900:
        page.locator("#panes").get_by_text("Server").click()
    expect(page.locator(".request .badge")).to_have_text(["stopped"] * 2)
    page.locator(".request summary").first.click()
    overflows = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).length"
    assert page.locator("html, #server, #requests, #transcript").evaluate_all(overflows) == 0


def test_it_says_that_the_server_is_gone_only_while_it_is(visit, serve, monkeypatch):
    first = Server(tiny_model(), f"{FLAGS} -c 65536 -n -1")
    try:
        page = visit(first)
        send(page, "hello")
        expect(page.locator(".markdown")).not_to_be_empty()
    finally:
        first.stop(signal.SIGKILL)
    expect(page.locator(".ending")).to_contain_text("broke off")
    send(page, "anybody there?")
    for place in ("#status", "#chat-error"):
        expect(page.locator(place)).to_have_text("The server does not answer")

    monkeypatch.setattr("harness.free_port", lambda: first.port)
    serve("hybrid", FLAGS)
    expect(page.locator("#status")).to_have_text("Idle")
    expect(page.locator("#chat-error")).to_be_empty()
    expect(box(page)).to_have_value("anybody there?")


def titles(page):
    return page.locator("#other-chats option")


def three_chats(page):
    for text in ("first", "second", "third"):
        button(page, "New chat").click()
        say(page, text, replies=1)


def expect_three_chats(page):
    expect(page.locator(".user > .text")).to_have_text(["third"])
    expect(titles(page)).to_have_text(["Other chats", "second", "first"])


def test_chats_stay_with_another_key_until_it_is_forgotten(visit, serve, monkeypatch):
    def holds(text):
        kept = "document.body.textContent + JSON.stringify([sessionStorage, localStorage])"
        return text in page.evaluate(kept)

    first = serve("hybrid", f"{FLAGS} --api-key sésame")
    page = visit(first)
    expect(page.get_by_label("API key")).to_be_focused()
    enter_key(page, "wrong")
    expect(page.get_by_text("does not accept")).to_be_visible()
    expect(page.get_by_role("main")).to_be_hidden()
    page.get_by_label("API key").fill("s")
    expect(page.locator("#key-error")).to_be_empty()
    enter_key(page, " sésame ")
    three_chats(page)

    first.stop()
    monkeypatch.setattr("harness.free_port", lambda: first.port)
    serve("hybrid", f"{FLAGS} --api-key barley")
    expect(page.get_by_text("does not accept")).to_be_visible()
    enter_key(page, "barley")
    expect_three_chats(page)

    assert holds("barley")
    assert "barley" not in page.evaluate("JSON.stringify(localStorage)")
    button(page, "Forget key").click()
    expect(page.get_by_label("API key")).to_be_focused()
    assert not holds("barley")
    assert not holds("third")


def test_chats_stay_after_a_mistyped_token_and_show_in_a_new_tab(visit, server):
    page = visit(server)
    three_chats(page)
    address = page.url
    page.goto(f"{address}&token=mistyped")
    expect_three_chats(page)
    tab = page.context.new_page()
    page.close()
    tab.goto(f"{address}&token={server.token}")
    expect_three_chats(tab)


def test_two_tabs_keep_each_others_work(visit, server):
    page = visit(server)
    say(page, "first", replies=1)
    tab = page.context.new_page()
    tab.goto(page.url)
    say(tab, "more", replies=2)
    expect(page.locator(".user > .text")).to_have_text(["first", "more"])

    # While one tab waits for its reply, the other goes on with the same chat.
    held = []
    page.route("**/chat/completions", lambda route: held.append(route))
    send(page, "mine")
    say(tab, "yours", replies=3)
    expect(titles(page)).to_have_count(2)
    held[0].continue_()
    expect(page.locator(".why")).to_have_count(3)
    for each, last in ((page, "mine"), (tab, "yours")):
        each.reload()
        expect(each.locator(".user > .text")).to_have_text(["first", "more", last])
        expect(titles(each)).to_have_count(2)

    tab.on("dialog", lambda dialog: dialog.accept())
    button(tab, "Delete").click()
    expect(titles(page)).to_have_count(1)


@pytest.fixture
def router(tmp_path):
    for kind in ("attention", "hybrid"):
        shutil.copy(tiny_model(kind), tmp_path)
    with Server(None, f"{FLAGS} --models-dir {tmp_path} --models-max 1") as running:
        yield running


def test_a_chat_keeps_its_model(visit, router):
    page = visit(router)
    model = page.get_by_label("Model", exact=True)
    model.select_option("hybrid")
    say(page, "first", replies=1)
    model.select_option("attention")
    expect(page.locator("#hint")).to_have_text("The next reply is from attention.")
    button(page, "New chat").click()
    say(page, "second", replies=1)

    page.get_by_label("Other chats").select_option(label="first")
    with page.expect_request("**/chat/completions") as sent:
        say(page, "again", replies=2)
    assert sent.value.post_data_json["model"] == "hybrid"
    expect(page.locator(".account").last).to_contain_text("waiting for a swap of models")
    model.select_option("attention")
    say(page, "and you?", replies=3)
    expect(page.locator(".assistant .model")).to_have_text(["hybrid", "hybrid", "attention"])


def test_a_models_error_ends_when_it_has_loaded(visit, tmp_path):
    (tmp_path / "hybrid.gguf").touch()
    with Server(None, f"{FLAGS} --models-dir {tmp_path}") as router:
        page = visit(router)
        send(page, "hello")
        expect(page.locator("#chat-error")).not_to_be_empty()
        expect(page.locator("#model-status")).to_contain_text("failed")
        shutil.copy(tiny_model(), tmp_path)
        button(page, "Load").click()
        expect(page.locator("#chat-error")).to_be_empty()
        expect(box(page)).to_have_value("hello")


def test_models_are_listed_chosen_loaded_and_unloaded(visit, router):
    page = visit(router)
    states = page.locator("#models .model-status")
    expect(states).to_have_text(["unloaded", "unloaded"])
    expect(page.locator("#no-cache")).to_contain_text("not loaded")
    page.get_by_label("Model", exact=True).select_option("hybrid")
    say(page, "hello", replies=1)
    expect(states).to_have_text(["unloaded", "loaded"])
    expect(page.locator(".request")).to_have_count(1)

    button(page, "attention").click()
    button(page, "Load").click()
    expect(states).to_have_text(["loaded", "unloaded"])
    expect(page.locator("#count")).to_have_text("0")
    expect(page.locator(".request")).to_have_count(0)
    button(page, "Unload").click()
    expect(states).to_have_text(["unloaded", "unloaded"])


def test_an_open_page_lets_a_model_sleep(visit, serve):
    page = visit(serve("hybrid", f"{FLAGS} --sleep-idle-seconds 1"))
    expect(page.locator("#model-status")).to_have_text("sleeping")
    expect(page.locator("#no-cache")).to_contain_text("asleep")
    say(page, "hello", replies=1)
    expect(page.locator(".account").last).to_contain_text("waiting for the model to wake")
    expect(page.locator("#no-cache")).to_contain_text("asleep")
    expect(page.locator("#count")).to_have_text("1")
    expect(page.locator(".request")).to_be_visible()


def test_a_layout_has_every_span_and_no_lines_that_meet(visit, server):
    chance = random.Random(1)
    nodes = []
    for index in range(300):
        parent = chance.randrange(index) if index % 100 else None
        low, high = (-1, 0) if parent is None else (nodes[parent]["from"], nodes[parent]["to"])
        start = chance.choice([high, chance.randint(low + 1, high)])
        end = start + chance.choice([3, 40, 1024])
        node = {"parent": parent, "from": start, "to": end, "checkpoints": [], "requests": []}
        nodes.append(node)
    lay_out = """async nodes => {
        const { toPaths, toRows } = await import(new URL("layout.js", location));
        return toRows(toPaths(JSON.parse(nodes)), () => 1).placed.map(
            ({ path, row, parentRow }) => [path.from, path.to, row, parentRow]);
    }"""
    paths = visit(server).evaluate(lay_out, json.dumps(nodes))
    assert sum(to - start for start, to, *_ in paths) == sum(t["to"] - t["from"] for t in nodes)
    assert len({row for _, _, row, _ in paths}) < len(paths)
    trunks = [to for _, to, row, parent_row in paths if row == parent_row]
    assert (len(trunks), max(trunks)) == (3, max(node["to"] for node in nodes))
    for (start, _, row, parent_row), (left, right, other, _) in itertools.permutations(paths, 2):
        assert not (other == row and left <= start <= right)
        assert not (parent_row < other < row and left < start <= right)
