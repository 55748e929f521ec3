"""The web console, in a real browser."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from harness import (
    ROOT,
    Message,
    Reply,
    attempts,
    fixed,
    keys,
    probe,
    probe_build,
    scripted,
)
from harness.admin import Operated
from harness.browser import Console, chromium
from harness.live import Live
from playwright.sync_api import expect

HOUR_MS = 3_600_000
TOKEN = "a-token-of-sixteen-characters"
MARKUP = "<img src=x onerror=document.title=1><b>bold</b>"
SOME_RATE = r"[1-9][\d.]*/s"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def console(browser):
    with closing(Console(browser)) as console:
        yield console
        assert console.faults == []


def url_of(operated):
    return f"http://127.0.0.1:{operated.port}"


def ask(operated, rest, body=None):
    """About the pipeline's letters. With a body it is a POST."""
    method = "GET" if body is None else "POST"
    return operated.request(f"/api/pipelines/main/letters{rest}", method, body)


def figure(card, name):
    return card.locator(f"dt:text-is('{name}') + dd")


def test_a_waiting_message_shows_why_and_can_be_retried_now(console, pipeline, kafka):
    it = pipeline(kafka, retry=fixed(HOUR_MS, retries=1))
    it.produce(scripted("a", "first 1 fail busy the bank is busy"), scripted("b", "fail"))
    admin = Operated(it)
    console.open(url_of(admin))
    console.follow("main")
    row = console.card("Waiting messages").get_by_role("row").filter(has_text=f"{it.topic}/0@0")
    expect(row).to_contain_text("busy the bank is busy")
    expect(row).to_contain_text(re.compile(r"in (1 h|5\d min)"))
    expect(console.card("Flow")).to_contain_text("2 messages")

    row.get_by_role("button").click()
    expect(row).to_have_count(0)
    assert attempts(admin.host.wait_for_calls(2, "a")) == [1, 2]
    assert attempts(admin.host.calls("b")) == [1]
    console.click("Retry now")
    expect(console.card("Waiting messages")).to_contain_text("Nothing is waiting")
    assert keys(it.wait_for_dead_letters(1)) == ["b"]


def test_the_keyboard_pauses_and_resumes_and_the_flow_follows(console, pipeline, kafka):
    it = pipeline(kafka, output=True, rate="10/s")
    admin = Operated(it)
    console.open(url_of(admin))
    page = console.page
    expect(console.card("Pipelines")).to_be_visible()
    page.keyboard.type("/mai\n")
    expect(page.get_by_role("heading", name="main")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Resume")).to_be_focused()

    it.produce(*(Message(f"k{number}") for number in range(600)))
    expect(console.card("Lag")).to_contain_text(re.compile(r"Lag\s*600"))
    assert admin.host.calls() == []
    page.keyboard.press("Enter")
    for counter in ("attempts", "published"):
        expect(console.card("Flow")).to_contain_text(re.compile(f"{SOME_RATE} {counter}"))
    expect(console.card("Throughput")).to_contain_text(re.compile(rf"Handled\s*{SOME_RATE}"))
    curve = console.card("Throughput").locator(".curve.good")
    expect(curve).to_have_attribute("d", re.compile(r"^M\d+,1000 .* 1000,\d{1,3}$"))


def test_a_stuck_message_is_skipped_only_once_that_is_confirmed(console, pipeline, kafka):
    it = pipeline(kafka, recover=[probe()])
    it.produce(scripted("a", "permanent", recover="fail pager the pager is down"))
    admin = Operated(it)
    console.open(url_of(admin), "pipeline=main")
    stuck = console.card("Stuck messages")
    expect(stuck).to_contain_text("the pager is down")
    console.click(f"Skip {it.topic}/0@0")
    console.page.keyboard.press("Escape")
    console.click(f"Skip {it.topic}/0@0")
    assert admin.status()["stuck"] == 1

    console.click("Skip")
    expect(stuck).to_have_count(0)
    it.wait_for_lag(0)
    [saved] = (it.reprise.directory / "skipped").iterdir()
    expect(console.page.locator("#notices")).to_contain_text(saved.name)


def test_dead_letters_are_browsed_replayed_and_resolved(console, pipeline, broker, gate):
    it = pipeline(broker, handler=gate.probe(), retry=fixed(1, retries=0))
    it.produce(
        *(scripted(key, gate.step) for key in "abc"),
        scripted("d", "fail declined no funds"),
        scripted("e", "fail expired too late", value='{"id":12345678901234567890,"sum":19.90}'),
    )
    admin = Operated(it)
    it.wait_for_dead_letters(5)
    console.open(url_of(admin), "pipeline=main&tab=letters")
    groups, newest, replay = map(console.card, ("Dead letters", "Newest letters", "Replay"))
    expect(groups).to_contain_text("5 open")

    console.click("too late")
    expect(newest.get_by_role("listitem")).to_have_count(1)
    expect(newest).to_contain_text('"id": 12345678901234567890, "sum": 19.90')
    console.click("Resolve this one…")
    console.click("Resolve")
    expect(groups).to_contain_text("4 open · 0 replayed · 1 resolved")

    gate.open()
    console.click("Replay 4…")
    console.click("Replay")
    expect(replay).to_contain_text("Finished")
    for name, count in {"Letters": "4", "Handled": "3", "Failed again": "1", "Left": "0"}.items():
        expect(figure(replay, name)).to_have_text(count)
    expect(groups).to_contain_text("1 open · 4 replayed · 1 resolved")
    assert [len(admin.host.calls(key)) for key in "abcde"] == [2, 2, 2, 2, 1]

    console.page.get_by_role("searchbox", name="Key").fill("nobody")
    console.page.keyboard.press("Enter")
    expect(groups).to_contain_text("Nothing found")


def test_a_replay_outlasts_the_page_and_a_stop_repeats_nothing(console, pipeline, kafka, web):
    it = pipeline(kafka, handler={"plugin": "http", "url": web.url}, concurrency=4)
    it.produce(*(Message(f"k{number}") for number in range(100)))
    web.respond = lambda request: Reply(400)
    admin = Operated(it)
    it.wait_for_dead_letters(100)
    web.respond = lambda request: Reply(200)
    console.open(url_of(admin), "pipeline=main&tab=letters")
    console.click("Replay 100…")
    console.page.get_by_label("Handler calls a second").fill("1")
    console.click("Replay")
    replay = console.card("Replay")
    expect(replay).to_contain_text("Running")
    console.page.reload()
    expect(replay.get_by_role("progressbar")).to_have_attribute("value", re.compile("^[1-9]"))
    assert ask(admin, "/replay", {"filter": {}}).status == 409
    console.click("Stop")
    expect(replay).to_contain_text("Ended early")

    calls = len(web.requests)
    assert ask(admin, "/replay", {"filter": {}, "rate": "1/s"}).status == 200
    admin.host.wait_for(lambda: len(web.requests) > calls, "a replayed letter")
    admin.host.stop()
    second = it.reprise.start(*admin.file)
    assert ask(admin, "/replay", {"filter": {}}).status == 200
    second.wait_for_log("the replay has ended.* 0 left")
    assert len(web.requests) == 200


def test_bad_requests_about_letters_are_refused_with_the_cause(pipeline, kafka):
    admin = Operated(pipeline(kafka))
    for rest, body, cause in [
        ("/replay", {"filter": {"knid": "busy"}}, "knid"),
        ("/resolve", {}, "filter"),
        ("/replay", {"filter": {}, "rate": "0/s"}, "rate"),
        ("?since=yesterday", None, "since"),
    ]:
        answer = ask(admin, rest, body)
        assert answer.status == 400 and cause in answer.text, answer


def test_message_content_stays_text(console, pipeline, kafka):
    it = pipeline(kafka, order="none", retry=probe())
    failure = f"fail <i>kind</i> {MARKUP}"
    value = json.dumps({MARKUP: "</pre><script>document.title=1</script>"})
    headers = {MARKUP: "\x1b[2J\u202egnp.exe", "binary": b"\xff\xfe"}
    it.produce(
        scripted("x" * 5000, failure, value="y" * 200_000),
        scripted(MARKUP, failure, value=value, headers=headers),
        scripted(MARKUP, failure, retry=f"delay {HOUR_MS}"),
    )
    admin = Operated(it)
    it.wait_for_dead_letters(2)
    page = console.page
    markup = page.locator("main :is(img, script), main b:text-is('bold'), main i:text-is('kind')")
    console.open(url_of(admin), "pipeline=main")
    expect(console.card("Waiting messages").get_by_text(MARKUP, exact=True)).to_have_count(2)
    expect(console.card("Failures")).to_contain_text(MARKUP)
    assert markup.count() == 0

    console.follow("Dead letters")
    letters, letter = (
        console.card("Newest letters").get_by_role("listitem"),
        page.locator("article"),
    )
    letters.filter(has_not_text="xxxx").click()
    for text in (MARKUP, "</pre><script>", r"\u{1b}[2J\u{202e}gnp.exe", "base64 //4="):
        expect(letter).to_contain_text(text)
    assert markup.count() == 0 and "Reprise" in page.title()

    letters.filter(has_text="xxxx").click()
    expect(letter).to_contain_text("cut short")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert not console.is_wider_than_its_window()


def test_swaps_and_refused_ones_are_listed(console, reprise, kafka):
    it = Live(reprise, kafka)
    admin = Operated(it, watch=True)
    console.open(url_of(admin), "pipeline=main&tab=plugins")
    version = (
        console.card("In service").get_by_role("row").filter(has_text=it.file.name).locator("code")
    )
    before = version.inner_text()
    it.deploy(probe_build("2"))
    expect(version).not_to_have_text(before)
    changes = console.card("Swaps and other changes").get_by_role("row")
    expect(changes.filter(has_text="swapped")).to_contain_text(version.inner_text())
    it.deploy(b"not a plugin")
    expect(changes.filter(has_text="refused")).to_contain_text(it.file.name)
    expect(console.page.get_by_text("the files on disk are not what runs")).to_be_visible()


def test_it_asks_for_the_token_and_outlasts_a_restart(console, pipeline, kafka):
    it, page = pipeline(kafka), console.page
    admin = Operated(it, token=TOKEN)
    console.open(url_of(admin))
    page.get_by_label("Token").fill("a guess")
    console.click("Open the console")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    page.get_by_label("Token").fill(TOKEN)
    console.click("Open the console")
    expect(console.card("Pipelines")).to_contain_text(it.topic)
    assert console.context.cookies() == [] and TOKEN not in page.url

    admin.host.stop()
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    expect(console.card("Pipelines")).to_contain_text(it.topic)
    it.reprise.start(*admin.file)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_another_origin_s_page_can_neither_read_nor_act(console, pipeline, kafka, web):
    it = pipeline(kafka)
    it.produce(scripted("a", "permanent"))
    admin = Operated(it)
    it.wait_for_dead_letters(1)
    url = url_of(admin)
    pause = f"{url}/api/pipelines/main/pause"
    html = f"""<iframe src="{url}/"></iframe>
        <form method="post" action="{pause}"><button>Send</button></form>"""
    web.respond = lambda request: Reply(body=html.encode(), headers={"content-type": "text/html"})
    attempt = "([url, options]) => fetch(url, options).then(it => it.text(), () => 'refused')"
    post = {"method": "POST", "body": '{"filter": {}}'}

    # Another port is the same site to a browser, and another name is not.
    for origin in (web.url, web.url.replace("127.0.0.1", "localhost")):
        other = console.context.new_page()
        other.goto(origin)
        assert "<iframe" in other.evaluate(attempt, [origin, {}])
        assert (
            other.frames[1].title() != "Reprise" and other.frames[1].locator("#page").count() == 0
        )
        for path in ("api/status", "api/pipelines/main/letters", "metrics"):
            assert other.evaluate(attempt, [f"{url}/{path}", {}]) == "refused"
        for target in (pause, f"{url}/api/pipelines/main/letters/resolve"):
            other.evaluate(attempt, [target, post | {"mode": "no-cors"}])
            other.evaluate(
                attempt, [target, post | {"headers": {"content-type": "application/json"}}]
            )
        with other.expect_response(pause) as sent:
            other.get_by_role("button").click()
        assert sent.value.status == 403
        other.close()
    assert admin.status()["state"] == "running"
    assert ask(admin, "/groups").json()["open"] == 1

    console.open(url)
    assert json.loads(console.page.evaluate(attempt, [pause, {"method": "POST"}]))["paused"]


def test_the_live_demo_keeps_orders_and_dead_letters_coming(console):
    shop = [sys.executable, ROOT / "examples/live/shop.py"]
    env = os.environ | {"CONSOLE_ADDRESS": "127.0.0.1:0"}
    with subprocess.Popen(shop, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = re.findall(r"http://[\d.:]+", demo.stdout.readline())[0]
            console.open(url)
            for name in ("billing", "shipping", "receipts"):
                row = console.card("Pipelines").get_by_role("row").filter(has_text=name)
                expect(row.locator("[data-label=Handled]")).to_have_text(re.compile(SOME_RATE))
            console.page.get_by_role("searchbox").fill("orders")
            expect(console.card("Pipelines").get_by_role("link")).to_have_text(["billing"])
            console.follow("billing")
            expect(console.card("Flow")).to_contain_text(re.compile(r"[1-9]\d* recovered"))
            console.follow("Dead letters")
            expect(console.card("Newest letters")).to_contain_text("customer-")
        finally:
            demo.send_signal(signal.SIGINT)
            summary = demo.stdout.read()
    assert demo.returncode == 0 and re.search(r"billing: [1-9]\d* handled", summary)
