import itertools
import json
import os
import random

import pytest
from playwright.sync_api import expect

from browser import CHROMIUM, MISSING, chromium
from conversation import noise, words
from harness import Server, tiny_model

pytestmark = pytest.mark.skipif(not CHROMIUM and os.environ.get("CI") != "true", reason=MISSING)
expect.set_options(timeout=30_000)

FLAGS = "-c 2048 -n 8 --reasoning off --temp 0 --logit-bias 400+100"
MARKUP = '<b>now</b><img src="x" onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def server():
    with Server(tiny_model(), FLAGS) as running:
        yield running


@pytest.fixture
def salt(request):
    """Gives each test a cache of its own."""
    return request.node.name


@pytest.fixture
def visit(browser, salt):
    """Opens the page as behind a proxy. It may ask for nothing else, and raise no error."""
    with browser.new_context() as context:
        page = context.new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))

        def open_page(server):
            prefix = f"{server.url}/behind/a/proxy/"

            def forward(route):
                if not route.request.url.startswith(prefix):
                    faults.append(route.request.url)
                    return route.abort()
                return route.continue_(url=route.request.url.replace(prefix, f"{server.url}/"))

            page.route("**/*", forward)
            page.goto(f"{prefix}?cache_salt={salt}&token={server.token}")
            return page

        yield open_page
        assert faults == []


def say(page, text, replies):
    """By keyboard. Returns when the conversation has that many replies."""
    box = page.get_by_label("Message", exact=True)
    box.fill(text)
    box.press("Enter")
    expect(page.locator("#messages .user .text").last).to_have_text(text)
    expect(page.locator("#messages .why")).to_have_count(replies)
    expect(page.get_by_role("button", name="Send")).to_be_visible()


def edit(page, index, text):
    page.get_by_role("button", name="Edit").nth(index).press("Enter")
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    say(page, text, replies=index + 1)


def test_an_edited_message_is_explained_and_forks_the_tree(visit, server):
    page = visit(server)
    for turn in range(3):
        say(page, f"{words(30, turn)} ferry {words(10, turn)}", replies=turn + 1)
    edit(page, 1, f"{words(30, 1)} train {words(10, 1)}")

    expect(page.locator(".request")).to_have_count(4)
    expect(page.locator(".request .cause").last).to_have_text("New")
    for place in (page.locator(".request").first, page.locator(".why").last):
        place.get_by_text("Message changed").click()
        expect(place.locator(".explanation")).to_be_visible()
        expect(place).to_contain_text("in messages[2]")
        expect(place.locator(".explanation")).to_contain_text("That cost")
        expect(place.locator("dd")).to_contain_text(["ferry", "train"])
        expect(place.locator(".bar .reused")).to_be_visible()
    expect(page.locator("#count")).to_have_text("4")
    assert page.locator("#memory-tree .fork").count() > 0
    assert page.locator("#memory-tree circle").count() > 0


def test_markup_stays_text(visit, server):
    page = visit(server)
    say(page, f"{words(40, 0)} 1 <i>was</i>", replies=1)
    edit(page, 0, f"{words(40, 0)} 2 {MARKUP}")
    expect(page.locator(".request").first.locator("dd")).to_contain_text(
        ["<i>was</i>", "<b>now</b>"]
    )
    expect(page.locator("main :is(img, b, i)")).to_have_count(0)
    expect(page).to_have_title("Reprise")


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
        setTimeout(() => done(calls().filter(call => call.startTime > since).length), 1500);
    })"""
    assert page.evaluate(polls_in_a_while) == 0
    with page.expect_request("**/cache/state*"):
        page.evaluate(hide, False)


def test_a_refused_message_is_not_lost(visit, server):
    page = visit(server)
    say(page, "hello", replies=1)
    box = page.get_by_label("Message", exact=True)
    box.fill(words(3000, 0))
    box.press("Enter")
    expect(page.locator("#chat-error")).to_contain_text("context")
    expect(box).to_have_value(words(3000, 0))
    expect(page.locator("#messages > li")).to_have_count(2)


def test_a_stopped_reply_stays_in_the_conversation(visit, serve):
    page = visit(serve("hybrid", f"{FLAGS} -c 65536 -n -1"))
    page.get_by_label("Message", exact=True).fill("hello")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".assistant .text")).not_to_be_empty()
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#count")).to_have_text("1")
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    expect(page.locator("#chat-error")).to_be_empty()
    expect(page.locator("#messages > li")).to_have_count(2)


def test_it_fits_a_phone(visit, server):
    page = visit(server)
    page.set_viewport_size({"width": 320, "height": 640})
    say(page, "x" * 200, replies=1)
    page.locator(".request summary").click()
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_it_asks_for_the_api_key(visit, serve):
    page = visit(serve("hybrid", f"{FLAGS} --api-key sésame"))
    key = page.get_by_label("API key")
    expect(key).to_be_focused()
    key.fill("wrong")
    key.press("Enter")
    expect(page.get_by_text("does not accept")).to_be_visible()
    expect(page.get_by_role("main")).to_be_hidden()
    key.fill(" sésame ")
    key.press("Enter")
    say(page, "hello", replies=1)
    page.reload()
    expect(page.locator(".request")).to_have_count(1)


def test_a_layout_has_every_span_and_no_lines_that_meet(visit, server):
    chance = random.Random(1)
    nodes = []
    for index in range(300):
        parent = chance.randrange(index) if index % 100 else None
        low, high = (-1, 0) if parent is None else (nodes[parent]["from"], nodes[parent]["to"])
        start = chance.choice([high, chance.randint(low + 1, high)])
        end = start + chance.choice([3, 40, 1024])
        nodes.append({"parent": parent, "from": start, "to": end, "checkpoints": []})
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
