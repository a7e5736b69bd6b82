import copy
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.conversation.post import AccountDeletion, AccountStatus, Post
from models.conversation.thread import build_threads
from models.errors import InvalidRecord
from stream.formats.events import MAX_RECORD_BYTES, format_event
from stream.formats.inputs import Files
from stream.formats.records import read_record, read_value
from tests.payloads import (
    X_USER,
    comment,
    jetstream,
    jetstream_account,
    listing,
    post_view,
    status,
    tweet,
    uri,
    x_post,
)

BIG = "1234567890123456789"


def read(*payloads):
    found = [found for payload in payloads for found in read_value(payload)]
    assert not [error for error in found if isinstance(error, InvalidRecord)]
    return found


def threads(*payloads):
    return {t.id: [(p.id, p.text) for p in t.timeline] for t in build_threads(read(*payloads))}


def test_x_gives_the_long_text_the_profile_and_a_link():
    long = x_post("2", "cut…", "1", note_tweet={"text": "whole &amp; long"}, lang="en")
    [post] = read({"data": long, "includes": {"users": [X_USER]}})
    assert (post.text, post.parent_id, post.url) == (
        "whole & long",
        "1",
        "https://x.com/i/status/2",
    )
    assert post.author == {
        "description_words": 3,
        "followers": 5,
        "following": 2,
        "posts": 9,
        "verified": True,
    }
    assert read(long | {"author": X_USER}) == [post]


def test_on_x_a_repost_is_nothing_and_a_quote_starts_its_own_thread():
    page = [
        x_post(id, kind, referenced_tweets=[{"type": kind, "id": "1"}])
        for id, kind in (("2", "retweeted"), ("3", "quoted"))
    ]
    assert threads({"data": page, "includes": {"tweets": [x_post("1", "claim")]}, "meta": {}}) == {
        "1": [("1", "claim")],
        "3": [("3", "quoted")],
    }


def test_an_edited_x_post_stays_one_thread_with_the_replies_to_each_version():
    first, second = x_post("1", "first, longer"), x_post("5", "second")
    second["edit_history_tweet_ids"] = ["1", "5"]
    replies = [x_post("2", "early", "1"), x_post("6", "late", "5")]
    expected = {"1": [("1", "second"), ("2", "early"), ("6", "late")]}
    assert threads(first, *replies, second) == threads(second, *replies) == expected


@pytest.mark.parametrize(
    ("payload", "reports"),
    [
        ({"id": "1", "action": "delete", "reason": "suspended"}, [Post.deletion("x", "1")]),
        ({"id": "1", "action": "delete", "reason": "scrub_geo"}, []),
        ({"data": {"delete": {"tweet": {"id": "1"}}}}, [Post.deletion("x", "1")]),
        ({"data": {"user_delete": {"user": {"id": "7"}}}}, [AccountDeletion("x", "7")]),
        ({"delete": {"status": {"id": 1.2e18, "id_str": BIG}}}, [Post.deletion("x", BIG)]),
        ({"meta": {"result_count": 0}}, []),
        ({"limit": {"track": 3}}, []),
        (jetstream("a", operation="delete"), [Post.deletion("bluesky", uri("a"))]),
        (jetstream_account("a", "deleted"), [AccountDeletion("bluesky", "did:plc:a")]),
        ({"event": "delete", "payload": "4"}, [Post.deletion("mastodon", "4")]),
    ],
)
def test_deletions_and_notices(payload, reports):
    assert read(payload) == reports


@pytest.mark.parametrize("state", ["takendown", "suspended", "deactivated"])
def test_a_bluesky_account_that_is_not_active_hides_its_posts_until_it_returns(state):
    away, back = jetstream_account("a", state), jetstream_account("a", None)
    away["account"]["time"] = "2026-03-01T12:00:00Z"
    back["account"]["active"] = True
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    assert read(away) == [AccountStatus("bluesky", "did:plc:a", False, noon)]
    claim = read(jetstream("a", "claim"))
    [hidden], [shown] = build_threads(claim + read(away)), build_threads(read([back, away]) + claim)
    assert (hidden.source, shown.source.text) == (None, "claim")


def test_twitter_v1_1():
    reply = tweet("2", "cut…", BIG, extended_tweet={"full_text": "a &lt; b"})
    repost = tweet("3", "RT", retweeted_status=tweet(BIG, full_text="claim"))
    assert threads({"statuses": [reply, repost]}) == {BIG: [(BIG, "claim"), ("2", "a < b")]}
    assert read(reply)[0].author == {"account_days": 28, "followers": 5}


def test_bluesky_in_both_wire_formats_and_as_a_thread_view():
    event = jetstream("r", "reply", "s")
    frame = {"did": event["did"], "time": "2026-03-01T12:00:00Z", **event["commit"]}
    [post] = read(event)
    assert read({"$type": "message", "payload": frame}) == [post]
    assert (post.parent_id, post.url) == (uri("s"), "https://bsky.app/profile/did:plc:r/post/r")
    replies = [{"post": post_view("r2", "below", "r", "s")}, {"blocked": True, "uri": uri("b")}]
    view = {"post": post_view("r", "reply", "s"), "parent": {"post": post_view("s", "claim")}}
    [timeline] = threads({"thread": view | {"replies": replies}}).values()
    assert sorted(text for _, text in timeline) == ["below", "claim", "reply"]


def test_a_bluesky_update_is_an_edit_and_a_false_date_gives_way_to_jetstreams():
    update = jetstream("s", "new", operation="update", time_us=1772366400 * 10**6)
    update["commit"]["record"]["createdAt"] = "yesterday"
    assert threads(update, jetstream("s", "old and longer")) == {uri("s"): [(uri("s"), "new")]}
    assert read(update)[0].created_at.isoformat() == "2026-03-01T12:00:00+00:00"


def test_mastodon_html_becomes_text_and_a_boost_is_its_original():
    link = '<a href="https://e.org/ab"><span class="invisible">https://</span>e.org/ab</a>'
    original = status("1", f"a &lt;b&gt; &amp;amp;<br>c</p><p>{link}", spoiler_text="Warning")
    [post] = read(status("2", "", reblog=original))
    assert (post.id, post.text) == ("1", "Warning\n\na <b> &amp;\nc\n\nhttps://e.org/ab")
    assert post.author == {"description_words": 2, "followers": 5}


def test_a_date_in_nanoseconds_is_refused_and_stops_nothing():
    [refusal] = read_value(comment("a", created_utc=1772366400 * 10**9))
    assert "wrong type or form" in str(refusal)


def test_a_mastodon_context_keeps_edits_and_refuses_what_is_private():
    edited = status("2", "new", "1", edited_at="2099-01-01T00:00:00Z")
    private = status("3", "secret", "1", visibility="private")
    *reports, refusal = read_value({"ancestors": [status("1")], "descendants": [edited, private]})
    [thread] = build_threads([*reports, *read(status("2", "old and longer", "1"))])
    assert [post.text for post in thread.timeline] == ["a status", "new"]
    assert "private" in str(refusal)


def test_reddit_listings_and_dumps_give_the_same_thread():
    source = {"id": "s", "title": "Q &amp; A", "selftext": "[removed]", "created_utc": 1772366000}
    removed, below = comment("a", "[deleted]"), comment("b", "still here", "t1_a")
    nested = removed | {"replies": listing(("t1", below), ("more", {"children": ["c"]}))}
    expected = {"s": [("s", "Q & A"), ("b", "still here")]}
    assert threads([listing(("t3", source)), listing(("t1", nested))]) == expected
    assert threads(below, removed, source) == expected
    assert read(below)[0].url == "https://www.reddit.com/comments/s/_/b"


def test_a_bad_post_in_a_page_costs_only_itself_and_is_not_quoted():
    page = {"data": [x_post("1", created_at="SECRET"), x_post("2"), {"id": "3", "text": "bare"}]}
    broken, good, bare = read_value(page)
    assert str(broken) == "in this payload of X, a field has the wrong type or form"
    assert (good.id, "tweet.fields=created_at" in str(bare)) == ("2", True)


SAMPLES = [
    {"data": [x_post("2", parent="1")], "includes": {"users": [X_USER]}},
    tweet("2", parent="1"),
    jetstream("r", parent="s"),
    {"thread": {"post": post_view("s"), "replies": []}},
    {"ancestors": [], "descendants": [status("2", parent="1")]},
    listing(("t1", comment("a"))),
]
odd_values = st.sampled_from(
    [None, True, -1, 1e300, 10**18, 10**30, "", "\0\ud800", "<![ x", [], [1], {}]
)


@settings(max_examples=600)
@given(st.sampled_from(SAMPLES), odd_values, st.randoms())
def test_any_damage_to_a_payload_is_refused_or_gives_valid_events(sample, odd, rng):
    payload = holder = copy.deepcopy(sample)
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key]) or rng.random() < 0.2:
            break
        holder = holder[key]
    holder[key] = odd
    for found in read_record(json.dumps(payload).encode(), MAX_RECORD_BYTES):
        if not isinstance(found, InvalidRecord):
            assert list(read_record(format_event(found), MAX_RECORD_BYTES)) == [found]


@pytest.mark.parametrize(
    ("name", "n_posts", "refusal"),
    [
        ("bluesky/getPostThread_atproto_dart.json", 58, None),
        ("bluesky/getPostThread_embed_media.json", 1, None),
        ("bluesky/jetstream_golden_v1.jsonl", 1, None),
        ("bluesky/jetstream_production_v1.jsonl", 17, None),
        ("mastodon/context_large.json", 59, None),
        ("mastodon/status_edit_history_testserver.json", 0, "edit history"),
        ("mastodon/status_testserver.json", 1, None),
        ("mastodon/timeline_public.json", 20, None),
        ("reddit/api_comment_stream_listing.json", 100, None),
        ("reddit/api_morechildren.json", 11, None),
        ("reddit/api_submission_comments_small.json", 3, None),
        ("twitter-v1.1/search_tweets.json", 15, None),
        ("twitter-v1.1/user_timeline.json", 4, None),
        ("x-v2/twarc_edited_after.jsonl", 1, None),
        ("x-v2/twarc_edited_before.jsonl", 1, None),
        ("x-v2/twarc_flat_first20.jsonl", 25, None),
        ("x-v2/twarc_mentions_tweet.jsonl", 1, None),
        ("x-v2/twarc_streaming_output_with_error.jsonl", 11, ":8: not JSON"),
        ("x-v2/twarc_tweets_compliance.jsonl", 0, None),
        ("x-v2/twarc_two_tweets.jsonl", 1, None),
        ("x-v2/tweepy_quote_tweets.json", 0, "ask X for tweet.fields"),
        ("x-v2/tweepy_search_recent.json", 0, "ask X for tweet.fields"),
    ],
)
def test_real_payloads(public_data, name, n_posts, refusal):
    problems = []
    found = build_threads(Files([public_data / "payloads" / name]).read(problems.append))
    posts = [post for thread in found for post in thread.timeline]
    assert len(posts) == n_posts
    assert all(post.url and post.author_id for post in posts)
    assert not [post.text for post in posts if "<p>" in post.text or post.text.startswith("RT @")]
    assert {refusal in problem for problem in problems} == ({True} if refusal else set())
