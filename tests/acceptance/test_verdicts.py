"""The queue, verdicts and alerts through the running pipeline, as a desk and a pager meet them."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import requests

from rumorwatch.services.connections import find_broker
from rumorwatch.settings import load_settings
from stream.runtime.backlog import wait_until_scored
from stream.runtime.broker import Publisher
from stream.sources.replay import publish_reports
from tests.acceptance.running import App, eventually
from tests.builders import NOON, claim_thread, delete, disputed, edit, post, recently
from tests.cookbook import DOCS
from tests.servers import SECRET, receiving
from tests.sql import column, query

TOKEN = "0123456789abcdef"
EXAMPLE = (DOCS / "examples" / "alerts.toml").read_text()
# The default rules, as the example repeats them, and one whose alerts soon resolve.
RULES = f"""{EXAMPLE.partition('[[rule]]\nname = "fast-rumor"')[0]}
[[rule]]
name = "brief"
when = ["posts >= 1"]
words = ["castle"]
silence = "8s"
"""
# Model-written. Each later post is the opposite of the judged claim, or about something else.
LOOK_ALIKES = [
    (
        "All schools in Easterby will be open tomorrow",
        "All schools in Easterby will be closed tomorrow",
    ),
    (
        "New study shows the flu vaccine causes heart attacks",
        "New study shows the flu vaccine prevents heart attacks",
    ),
    (
        "The Millbrook dam has burst and the town is flooding",
        "Engineers confirm the Millbrook dam is structurally sound",
    ),
    (
        "Mayor Jane Holloway has died in a car crash this morning",
        "Mayor Tom Becker has died in a car crash this morning",
    ),
    (
        "Tap water in Easterby is contaminated with lead, do not drink it",
        "Tap water in Westmere is contaminated with lead, do not drink it",
    ),
]


class Desk:
    def __init__(self, app, inbox):
        self.app, self.inbox, self.url = app, inbox, app.status()["web_url"]
        self.broker = find_broker(load_settings().model_copy(update={"home": app.home.path}))
        self.browser = requests.Session()
        self.browser.headers["Authorization"] = f"Bearer {TOKEN}"

    def feed(self, *reports):
        with closing(Publisher(self.broker)) as publisher:
            publish_reports(publisher, reports)
        wait_until_scored(publisher.broker, self.app.engine, publisher.ends, lambda *_: None)

    def get(self, path, **parameters):
        return self.browser.get(f"{self.url}/api/{path}", params=parameters).json()

    def post(self, path, expect=200, **body):
        answer = self.browser.post(f"{self.url}/api/{path}", json=body)
        assert answer.status_code == expect, answer.text
        return answer.json()

    def judge(self, target, verdict="false", analyst="day desk", **body):
        return self.post("verdicts", target=target, verdict=verdict, analyst=analyst, **body)

    def act(self, path, verdict_id, **body):
        return self.post(path, verdict_id=verdict_id, analyst="night desk", **body)

    def thread(self, name):
        sql = "SELECT to_json(t) FROM analytics.threads t WHERE thread_id = :name"
        return column(self.app.engine, sql, name=name)[0]

    def verdicts(self, *names):
        return [self.thread(name)["verdict"] for name in names]

    def queue(self, show="open"):
        n_pages = self.get("stories", show=show)["n_pages"]
        pages = (self.get("stories", show=show, page=n + 1)["stories"] for n in range(n_pages))
        return {story["thread_id"]: story for page in pages for story in page}

    def alerts(self, prefix):
        sql = "SELECT rule, status FROM analytics.alerts WHERE starts_with(thread_id, :prefix)"
        return query(self.app.engine, f"{sql} ORDER BY recorded_at", prefix=prefix)

    def pages(self, prefix, status="firing"):
        told = (alert for alert in self.inbox.alerts if alert["thread_id"].startswith(prefix))
        return [alert for alert in told if alert["status"] == status]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with receiving() as inbox:
        folder = tmp_path_factory.mktemp("app")
        receiver = f'name = "pager"\nurl = "{inbox.url}"\nsecret = "{SECRET}"\ngroup_wait = "0s"'
        (folder / "alerts.toml").write_text(f"{RULES}\n[[receiver]]\n{receiver}")
        with App(folder, WEB_TOKEN=TOKEN, ALERTS=folder / "alerts.toml").running() as app:
            yield Desk(app, inbox)


def at(start, posts):
    return [replace(post, created_at=post.created_at - NOON + start) for post in posts]


def fresh(name, claim, answers=("Stay safe", "Oh no", "Thinking of you")):
    return at(recently(), claim_thread(name, claim, answers))


def hot(name, claim, n_denials=10):
    return disputed(name, n_denials, n_denials, recently(), claim)


@pytest.mark.parametrize(
    ("name", "claim", "assessment"),
    [
        ("harmless", "I love how our lovely little cat votes for her dinner", "not_rumor"),
        ("foreign", "Las máquinas de votación están cambiando los votos", "unsupported_language"),
    ],
)
def test_no_assessment_hides_a_disputed_claim_or_silences_it(desk, name, claim, assessment):
    desk.feed(*hot(name, claim, 9), *fresh("calm", "Unconfirmed reports of a fire at the docks"))
    queue = desk.queue()
    assert queue[name]["assessment"] == assessment
    assert list(queue).index(name) < list(queue).index("calm")
    assert queue[name]["why"] == ["9 accounts deny it", "9 new in the last hour"]
    assert "9 accounts deny it; 9 new in the last hour" in desk.browser.get(desk.url).text
    assert eventually(lambda: desk.pages(name))[0]["rule"] == "disputed-rumor"


@pytest.mark.parametrize(
    ("name", "claim"),
    [
        ("paste-en", "Polling stations will shut at noon on Thursday so vote on Friday {}"),
        ("paste-ru", "Участки закроются в полдень, голосуйте в пятницу https://example.org/{}"),
    ],
)
def test_a_copy_paste_campaign_pages_once(desk, name, claim):
    copies = [post(f"{name}{i}", text=claim.format(i), author_id=f"a{i}") for i in range(12)]
    desk.feed(*at(recently(), copies[:9]))
    assert desk.alerts(name) == []
    desk.feed(*at(recently(), copies[9:11]))
    desk.feed(*at(recently(), copies[11:]))
    assert desk.alerts(name) == [("copy-paste-campaign", "firing")]
    [page] = eventually(lambda: desk.pages(name))
    assert page["metrics"]["story_authors"] == page["metrics"]["copies"] >= 10
    [story] = [story for lead, story in desk.queue().items() if lead.startswith(name)]
    assert story["why"] == ["12 accounts posted the same words"]


def test_a_verdict_reaches_copies_and_is_at_most_suggested_for_look_alikes(desk):
    for number, (claim, later) in enumerate(LOOK_ALIKES):
        judged, copy, other = (f"alike{number}{part}" for part in ("j", "c", "o"))
        desk.feed(*fresh(judged, claim))
        desk.judge(judged, on_story=True)
        desk.feed(*fresh(copy, f"{claim.upper()}!", []), *hot(other, later))
        assert desk.verdicts(judged, copy, other) == ["false", "false", None]
        assert other in desk.queue()
        assert eventually(lambda other=other: desk.pages(other))[0]["verdict"] is None
    assert desk.thread("alike4o")["suggested_verdict"] == "false"


def test_an_unticked_thread_gets_a_suggestion_to_confirm_or_reject(desk):
    claim = "The ferry to Quillhaven has sunk with everyone on board"
    endings = {"ferry": "", "ticked": " tonight", "same": ", reports say", "other": " last year"}
    desk.feed(*(post for name, end in endings.items() for post in fresh(name, claim + end)))
    desk.judge("ferry", on_story=True, threads=["ferry", "ticked"], reason="The coastguard")
    assert desk.verdicts(*endings) == ["false", "false", None, None]

    verdict_id = desk.thread("same")["suggested_verdict_id"]
    desk.act("confirmations", verdict_id, thread="same")
    judgment = desk.get("thread", id="same")["judgment"]
    assert (judgment["analyst"], judgment["reason"]) == ("night desk", "The coastguard")
    desk.act("rejections", verdict_id, thread="other")
    desk.feed(edit("other", claim + " last year."))
    assert desk.thread("other")["suggested_verdict"] is None
    assert desk.queue().keys() & endings.keys() == {"other"}


def test_a_verdict_moves_only_the_figures_of_the_same_claim_and_a_split_ends_that(desk):
    tiger = "A tiger has escaped from the city zoo and is loose in the park"
    desk.feed(
        *fresh("tiger", tiger),
        *fresh("padded", f"{tiger}, police say"),
        *fresh("flood", "Engineers are inspecting a crack in the Norhaven reservoir"),
    )
    flood = desk.thread("flood")["story_p_false"]
    desk.judge("tiger")
    eventually(lambda: desk.thread("padded")["story_p_false"] > 0.8)
    desk.feed(*fresh("lion", tiger.replace("tiger", "lion")))
    lion = desk.thread("lion")
    assert (lion["suggested_verdict"], lion["story_p_false"] < 0.6) == ("false", True)
    desk.post("splits", threads=["padded"])
    desk.feed()
    assert desk.thread("padded")["story_p_false"] == desk.thread("padded")["p_false"]
    assert desk.thread("flood")["story_p_false"] == flood


def test_a_judged_claim_that_surges_returns_to_the_queue_until_its_verdict_is_renewed(desk):
    posts = disputed("surge", 14, 14, recently(), "Banks will freeze every account on Monday")
    desk.feed(*posts[:3])
    desk.judge("surge")
    desk.feed(*posts[3:6])
    assert "surge" not in desk.queue()
    desk.feed(*posts[6:])
    assert desk.queue()["surge"]["why"][0] == "back since its verdict, with 12 accounts"
    assert eventually(lambda: desk.pages("surge"))[0]["rule"] == "judged-claim-returns"

    desk.act("renewals", desk.thread("surge")["verdict_id"])
    assert "surge" not in desk.queue()
    eventually(lambda: desk.alerts("surge") == [("judged-claim-returns", "resolved")])


def test_a_judged_claim_that_is_posted_again_after_a_pause_is_news(desk):
    claim = "A shark was photographed swimming along the flooded motorway"
    desk.feed(*claim_thread("shark", claim))
    desk.judge("shark")
    desk.feed(*fresh("shark-again", claim, []))
    assert desk.queue()["shark"]["verdict"] == "false"
    assert eventually(lambda: desk.pages("shark-again"))[0]["rule"] == "judged-claim-returns"


def test_a_verdict_outlives_an_edit_a_delete_and_a_repost_but_keeps_no_quotation(desk):
    claim = "Airport radar hacked, all flights grounded tonight"
    desk.feed(*fresh("radar", claim))
    desk.judge("radar", claim="Hackers closed the airport", reason=f'It says "{claim}". Not so.')
    desk.feed(edit("radar", f"{claim}. This is not a drill"))
    assert desk.queue()["radar"]["verdict"] == "false"
    assert "edited since" in desk.browser.get(f"{desk.url}/thread?id=radar").text

    desk.feed(delete("radar"))
    kept = desk.get("thread", id="radar")["judgment"]
    assert (kept["verdict"], kept["claim"]) == ("false", "Hackers closed the airport")
    assert kept["reason"] == 'It says "[deleted]". Not so.'
    assert "grounded" not in str(query(desk.app.engine, "SELECT * FROM rumorwatch.verdicts"))
    assert "Hackers closed the airport" in desk.browser.get(f"{desk.url}/verdicts").text
    desk.feed(*fresh("radar-again", claim))
    assert desk.verdicts("radar-again") == ["false"]


def test_every_page_agrees_and_no_verdict_is_changed_unseen(desk):
    desk.feed(*fresh("bridge", "The old stone bridge was sold to a foreign collector"))
    desk.judge("bridge", "true", seen=0)
    behind = desk.get("thread", id="bridge")
    seen = behind["story"]["seen"]
    desk.judge("bridge", "false", "night desk", on_story=True, seen=seen)
    page = desk.get("thread", id="bridge")
    told = [page["judgment"], page["story"]["judgment"], desk.queue("judged")["bridge"]]
    assert [part["verdict"] for part in told] + desk.verdicts("bridge") == ["false"] * 4

    desk.act("withdrawals", behind["judgment"]["verdict_id"], expect=409)
    refusal = desk.judge("bridge", "unverified", on_story=True, seen=seen, expect=409)
    assert "night desk judged it false" in refusal["detail"]
    history = desk.get("thread", id="bridge")["story"]["history"]
    assert [(v["verdict"], v["is_current"]) for v in history] == [("false", True), ("true", False)]


def test_a_merge_spreads_no_verdict_and_is_undone_exactly(desk):
    desk.feed(*fresh("stamps", "The post office will stop selling stamps next month"))
    desk.feed(*fresh("comet", "A comet will strike the Atlantic before the weekend"))
    desk.judge("comet", on_story=True)
    desk.feed()
    fields = "story_id", "verdict_id", "suggested_verdict"

    def standing():
        return [[desk.thread(name)[field] for field in fields] for name in ("stamps", "comet")]

    before = standing()
    desk.post("merges", stories=["stamps", "comet"])
    assert desk.verdicts("stamps", "comet") == [None, "false"]
    desk.post("splits", threads=["comet"])
    assert desk.verdicts("stamps", "comet") == [None, "false"]
    for _ in range(2):
        desk.post("undos", story="comet")
    assert standing() == before


def test_a_storys_later_threads_come_in_a_follow_up_and_a_split_sends_one_at_once(desk):
    claim = "Gunmen have taken hostages at the central station in {}"
    desk.feed(*hot("city-a", claim.format("Easterby")))
    [first] = eventually(lambda: desk.pages("city-"))
    later = {"city-b": "Westmere", "city-c": "Norhaven", "city-d": "Suttle"}
    desk.feed(*(post for name, city in later.items() for post in hot(name, claim.format(city))))
    assert len({desk.thread(name)["story_id"] for name in ("city-a", *later)}) == 1
    eventually(lambda: len(desk.pages("city-")) == 4)
    [follow_up] = [r for r in desk.inbox.accepted if "city-b" in str(r.body)]
    named = {alert["thread_id"]: alert["follows_up"] for alert in follow_up.body["data"]["alerts"]}
    assert named == dict.fromkeys(later, first["alert_id"])

    desk.feed(*hot("city-e", claim.format("Port Alder")))
    desk.post("splits", threads=["city-e"])
    assert eventually(lambda: desk.pages("city-e"))[0]["follows_up"] is None


def test_an_alert_resolves_when_its_thread_is_judged_or_silent(desk):
    desk.feed(
        *at(datetime.now(UTC), [post("fading", text="The castle roof blew off in the storm")]),
        *disputed("ancient", claim="The king has abdicated in secret"),
        *hot("judged", "The stadium has been closed for good"),
    )
    desk.judge("judged")
    assert desk.alerts("ancient") == [("disputed-rumor", "resolved")]
    for name, reason in (("judged", "judged false"), ("fading", "fallen silent")):
        [resolved] = eventually(lambda name=name: desk.pages(name, "resolved"))
        assert reason in resolved["reasons"][0]


def test_corrections_reach_every_count_filter_and_rule(desk):
    source, *replies = hot("labels", "The library is giving away all its books", 8)
    desk.feed(source, *replies)
    for stance, n_deniers, status in (("comment", 0, "resolved"), (None, 8, "firing")):
        for reply in replies:
            desk.post("labels", post=reply.id, stance=stance, analyst="day desk")
        desk.feed()
        assert desk.get("thread", id="labels")["stances"]["deny"] == n_deniers
        assert desk.queue()["labels"]["deny_authors"] == n_deniers
        for show in ("disputed", "alerting"):
            assert ("labels" in desk.queue(show)) == bool(n_deniers)
        assert desk.alerts("labels")[-1] == ("disputed-rumor", status)
        stances = (
            "SELECT DISTINCT stance, model_stance FROM analytics.curve WHERE post_id ~ 'labels-'"
        )
        assert query(desk.app.engine, stances) == [(stance or "deny", "deny")]


def test_denials_that_only_an_analyst_saw_set_off_the_rule(desk):
    source, *replies = fresh("missed", "A famous painter has moved to our street", ["Hmm"] * 8)
    desk.feed(source, *replies)
    assert desk.alerts("missed") == []
    for reply in replies[:3]:
        desk.post("labels", post=reply.id, stance="deny", analyst="day desk")
    [page] = eventually(lambda: desk.pages("missed"))
    assert {denial["post_id"] for denial in page["denials"]} == {r.id for r in replies[:3]}
