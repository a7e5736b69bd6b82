import random
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.conversation.thread import build_threads
from models.errors import RumorwatchError
from stream.sources import selection
from stream.sources.failures import failure_for
from stream.sources.links import Link, parse_link
from stream.sources.selection import Selector, having_terms, is_reply
from stream.sources.x import queries
from tests.builders import conversation, delete, edit, post


def passed_on(wanted, batches):
    reports = []
    selector = Selector(wanted, lambda ids: ids & {report.id for report in reports})
    for batch in batches:
        reports += selector.select(batch)
    return reports


@given(st.randoms(), st.booleans())
def test_in_any_order_a_wanted_conversation_passes_whole_and_no_other(rng, with_terms):
    ours = [*conversation("s", 8, hints=False), edit("s-1", "changed"), delete("s-2")]
    others = [post("alone", text="nobody answers"), delete("unknown")]
    others += [post("o", text="weather"), post("o-1", "o", text="the bridge")] * with_terms
    events = rng.sample(ours + others, len(ours + others))
    batches = [events[i : i + 2] for i in range(0, len(events), 2)]
    reports = passed_on(having_terms(["bridge"]) if with_terms else is_reply, batches)
    if not with_terms and "s" not in {report.id for report in reports}:
        # It came after its replies. The source looks such a post up.
        reports.append(ours[0])
    [thread], [expected] = build_threads(reports), build_threads(ours)
    assert thread.timeline == expected.timeline
    assert {report.id for report in reports} == set(expected.posts)


def test_what_is_held_is_bounded(monkeypatch):
    monkeypatch.setattr(selection, "MAX_HELD_POSTS", 10)
    selector = Selector(having_terms(["never"]), lambda ids: set())
    assert selector.select(post(str(i), f"p{i}", f"r{i}") for i in range(100)) == []
    assert (len(selector.held), len(selector.waiting)) == (10, 20)


@pytest.mark.parametrize(
    ("term", "text", "matches"),
    [
        ("dam", "The DAM, again", True),
        ("dam", "Amsterdam damage", False),
        ("dam", "#dam", True),
        ("dam burst", "dam\nburst", True),
        ("c++ (", "c++ ( x", True),
        ("地震", "大きな地震です", True),
    ],
)
def test_terms_are_whole_words_and_plain_text(term, text, matches):
    assert having_terms([term])(post("s", text=text)) == matches


def test_rules_stay_within_xs_limits_and_change_little():
    ids = [str(id) for id in random.Random(0).sample(range(10**18, 2 * 10**18), 3000)]
    theirs = [{"value": f"theirs {i}"} for i in range(900)]
    plan = queries.plan_rules(theirs, "ours", ["dam burst", "#flood"], ids)
    assert plan.wanted[0] == '("dam burst" OR #flood) -is:retweet -is:reply'
    assert (len(plan.wanted), max(map(len, plan.wanted)) <= 1024) == (50, True)
    assert plan.left_out == ids[49 * 26 :]

    before = queries.plan_rules([], "ours", [], ids[:100]).wanted
    rules = [{"value": value, "tag": "ours"} for value in before]
    after = queries.plan_rules(rules, "ours", [], [ids[100], *ids[:100]]).wanted
    assert len(set(after) - set(before)) == 1
    assert sorted(queries.CONVERSATION.findall(" ".join(after))) == sorted(ids[:101])


def test_waits_double_up_to_a_limit_and_heed_the_platform():
    def waits(status, headers=None, n=1):
        failure = failure_for("X", status, headers or {})
        return [failure.wait_s(n_failures) for n_failures in range(1, n + 1)]

    assert waits(503, n=8) == [5, 10, 20, 40, 80, 160, 320, 320]
    assert waits(429, n=2) == [60, 120]
    assert waits(429, {"retry-after": "1"}, n=8) == [1, 2, 4, 8, 16, 32, 64, 64]
    soon = time.time() + 100
    for headers in (
        {"retry-after": "100"},
        {"retry-after": formatdate(soon, usegmt=True)},
        {"x-rate-limit-reset": str(int(soon))},
        {"x-ratelimit-reset": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(soon))},
    ):
        assert waits(429, headers) == [pytest.approx(100, abs=10)]


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("https://x.com/a_b/status/12?s=20", Link("x", "12")),
        ("mobile.twitter.com/i/web/status/12/photo/1", Link("x", "12")),
        ("https://bsky.app/profile/a.example.org/post/3k", Link("bluesky", "a.example.org/3k")),
        ("at://did:plc:a/app.bsky.feed.post/3k", Link("bluesky", "did:plc:a/3k")),
        ("https://Example.org/@a@b.org/12", Link("mastodon", "12", "https://example.org")),
        ("https://example.org/users/a/statuses/12", Link("mastodon", "12", "https://example.org")),
    ],
)
def test_links(url, link):
    assert parse_link(url) == link


@pytest.mark.parametrize(
    "url", ["https://x.com/a", "hello", "https://[", "https://me@example.org/@a/1", "ftp://e/@a/1"]
)
def test_what_is_not_a_link_to_a_post_is_refused(url):
    with pytest.raises(RumorwatchError, match=r"not a link|must look like"):
        parse_link(url)
