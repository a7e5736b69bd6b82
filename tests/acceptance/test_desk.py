"""An editor at the desk, in headless Chromium."""

import shutil
import signal
from dataclasses import replace

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from rumorwatch.web.access.links import sign_in_link
from tests.acceptance.running import eventually, frozen
from tests.builders import SIEGE, claim_thread, disputed, post, write_events
from tests.sql import column, query

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = (
    '<img src=x onerror="document.title=1"> </script><script>document.title=1</script> {{7*7}}'
)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture(scope="module")
def desk(app):
    return app.status()["web_url"]


@pytest.fixture
def page(app, browser, desk):
    """Fails the test if a script does, or if anything is asked of another host."""
    page, faults = browser.new_page(base_url=desk), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda r: r.url.startswith((desk, "file:")) or faults.append(r.url))
    page.goto(sign_in_link(app.engine, desk))
    yield page
    page.close()
    assert faults == []


def replay(app, tmp_path, posts):
    app.run("replay", write_events(tmp_path / "events.jsonl", posts), "--wait")


def test_from_the_queue_to_a_verdict_while_a_replay_is_running(app, desk, page, tmp_path):
    page.goto("/")
    expect(page.get_by_text("No conversations yet")).to_be_visible()
    events = write_events(tmp_path / "events.jsonl", disputed("siege", 900, 12))
    running = app.spawn("replay", events, "--speed", "30")
    try:
        page.get_by_role("link", name="a gunman has taken hostages").click()
        expect(page.locator("#alerts")).to_contain_text("disputed-rumor is firing")
        expect(page.locator("#evidence .post")).to_have_count(3)
        expect(page.locator("#evidence mark").first).to_be_visible()

        page.get_by_label("False", exact=True).check()
        page.get_by_label("Source or reason").fill("Police log (https://example.org/log).")
        shown = page.locator("#claim").inner_text()
        expect(page.locator("#claim")).not_to_have_text(shown, use_inner_text=True)
        page.get_by_label("Your name").fill("night desk")
        page.keyboard.press("Enter")
        expect(page.locator("#claim")).to_contain_text("Verdict: False")
        grounds = page.locator("#claim").get_by_role(
            "link", name="https://example.org/log", exact=True
        )
        expect(grounds).to_be_visible()

        page.get_by_role("slider").press("Home")
        page.get_by_role("slider").press("ArrowRight")
        expect(page.get_by_text("As it stood after 2 posts")).to_be_visible()
        expect(page.locator("#conversation .post")).to_have_count(1)
        expect(page.get_by_role("slider")).to_be_focused()

        page.get_by_role("link", name="Queue").click()
        expect(page.get_by_text("No story matches")).to_be_visible()
        assert running.poll() is None
    finally:
        running.terminate()
        running.wait()
    recorded = "SELECT verdict, analyst, claim FROM analytics.verdicts"
    assert query(app.engine, recorded) == [("false", "night desk", SIEGE)]
    [(_, alert), *_] = eventually(lambda: app.messages("rumorwatch.alerts"))
    assert alert["page_url"] == f"{desk}/thread?id=test/siege"


def test_merging_splitting_correcting_and_muting_at_phone_width(app, page, tmp_path):
    claims = {
        "mayor": "Reports say the mayor has fled",
        "bank": "Reports say the bank is insolvent",
    }
    replay(app, tmp_path, [p for name, claim in claims.items() for p in claim_thread(name, claim)])
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/?show=all&q=reports+the+say")
    for claim in claims.values():
        page.get_by_role("listitem").filter(has_text=claim).get_by_role("checkbox").check()
    page.get_by_role("button", name="Merge selected").click()
    page.get_by_role("link", name="2 threads").click()
    page.get_by_role("link", name=claims["bank"]).click()
    page.get_by_role("button", name="Split this thread off").click()
    expect(page.get_by_text("No other thread makes this claim")).to_be_visible()

    page.get_by_label("True", exact=True).check()
    page.get_by_label("Source or reason").fill("The regulator")
    page.get_by_label("Your name").fill("day desk")
    page.get_by_role("button", name="Record verdict").click()
    expect(page.locator("#claim")).to_contain_text("Verdict: True")
    judged = "SELECT thread_id FROM analytics.threads WHERE verdict = 'true'"
    assert column(app.engine, judged) == ["bank"]

    first = page.locator("#conversation .post").first
    first.get_by_text("Change stance").click()
    first.get_by_role("button", name="Denies").click()
    expect(first).to_contain_text("corrected")
    page.get_by_role("button", name="Mute for a day").click()
    expect(page.get_by_role("button", name="Unmute")).to_be_visible()
    assert column(app.engine, "SELECT post_id FROM analytics.labels") == ["bank-1"]
    for path in ("/?show=all", "/thread?id=bank", "/health"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_unticking_threads_meeting_a_newer_verdict_and_answering_suggestions(app, page, tmp_path):
    claim = "Tap water in {} is contaminated with lead, do not drink it"
    towns = "Easterby", "Westmere", "Norhaven"
    replay(app, tmp_path, [p for town in towns for p in claim_thread(town, claim.format(town))])
    page.goto("/thread?id=Easterby")
    page.get_by_label("False", exact=True).check()
    page.get_by_label("Source or reason").fill("The water board's test")
    page.get_by_label("Your name").fill("day desk")
    for town in towns[1:]:
        page.get_by_role("checkbox", name=town).uncheck()
    app.run("verdict", "Easterby", "true", "--by", "night desk")
    page.get_by_role("button", name="Record verdict").click()
    expect(page.get_by_role("status")).to_contain_text("Meanwhile night desk judged it true")
    expect(page.locator("#history")).to_contain_text("night desk")
    page.get_by_role("button", name="Record verdict").click()
    expect(page.get_by_role("status")).to_have_text("Verdict recorded for 1 thread.")

    page.goto("/thread?id=Norhaven")
    page.get_by_role("button", name="Yes, give it that verdict").click()
    expect(page.locator("#claim")).to_contain_text("Confirmed by day desk")
    page.goto("/thread?id=Westmere")
    page.get_by_role("button", name="No, a different claim").click()
    expect(page.get_by_text("No other thread makes this claim")).to_be_visible()
    page.get_by_role("button", name="Undo the last split").click()
    expect(page.get_by_role("link", name="See the whole story")).to_be_visible()
    expect(page.get_by_text("Is this the same claim?")).to_have_count(0)


def test_hostile_posts_stay_text_on_the_desk_and_in_a_report(app, page, tmp_path):
    name, details = '../"><b>x', {"url": "javascript:document.title=1", "author_id": "<b>x</b>"}
    source = post(name, text=HOSTILE, **details)
    replay(app, tmp_path, [source, replace(source, id="reply", parent_id=name)])
    app.run("show", "reply", "--html", report := tmp_path / "report.html")
    page.goto("/?show=all")
    page.get_by_role("link", name=HOSTILE).click()
    for address in (page.url, report.as_uri()):
        page.goto(address)
        expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
        expect(page.locator(".post .text")).to_have_text([HOSTILE] * 2)
        expect(page.locator("main img, main script, a[href^=javascript]")).to_have_count(0)
        page.get_by_role("slider").press("Home")
        expect(page.locator("[data-shows=when]")).to_contain_text("after 1 post,")


def test_a_link_signs_in_once_and_sign_out_ends_it(app, browser, desk):
    link, context = app.sign_in_link(), browser.new_context()
    waiting, page = context.new_page(), context.new_page()
    waiting.goto(f"{desk}/health")
    expect(waiting.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(link)
    assert page.url == f"{desk}/"
    expect(waiting.get_by_role("heading", name="Sources")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    expect(waiting.get_by_role("alert")).to_contain_text("You are not signed in")
    page.goto(link)
    expect(page.get_by_role("main")).to_contain_text("That link has been used")
    expect(page.get_by_role("main")).to_contain_text("rumorwatch desk")
    context.close()


def test_health_loses_its_tick_while_kafka_or_the_desk_is_silent(app, page):
    page.goto("/health")
    page.get_by_label("Live").uncheck()
    heading = page.get_by_role("heading", level=1)
    expect(heading).to_have_text("✓ The pipeline is running")
    with frozen(app.child("web")):
        expect(heading).to_have_text("⚠ The state of the pipeline is not known")
    expect(heading).to_have_text("✓ The pipeline is running")
    expect(page.get_by_role("alert")).to_be_hidden()
    with frozen(app.child("kafka")):
        expect(page.locator("#problems")).to_contain_text("Kafka does not answer")
        expect(heading).to_have_text("⚠ The pipeline is not ready")
    expect(page.locator("#problems")).not_to_contain_text("Kafka")


def test_after_a_long_freeze_the_next_refresh_is_seconds_away(page):
    page.clock.install()
    page.goto("/")
    held = []
    page.route("/", lambda route: held.append(route))
    with page.expect_request("/"):
        page.clock.run_for(2000)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 25)
    expect(page.get_by_role("alert")).to_contain_text("The desk does not answer")
    held[0].continue_()
    expect(page.get_by_role("alert")).to_be_hidden()
    with page.expect_request("/"):
        page.clock.run_for(5001)


def test_a_page_opened_while_postgres_is_down_comes_back_by_itself(app, page):
    # With the supervisor frozen, nothing restarts it.
    with frozen(psutil.Process(app.up.pid)):
        app.child("postgres").send_signal(signal.SIGINT)
        eventually(lambda: page.goto("/health").status == 503)
        expect(page.get_by_role("heading")).to_have_text("That could not be shown")
    expect(page.get_by_role("heading", name="Sources")).to_be_visible()
