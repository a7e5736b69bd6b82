"""A Mastodon post is one post, whichever way and from whichever server it came."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.conversation.post import Post
from models.conversation.thread import ThreadRef, build_threads
from storage.database import transact
from storage.reading.reports import find_post
from storage.reading.unscored import count_unscored
from storage.sources.following import known_posts, undeleted_statuses
from storage.threads import ingest
from storage.upkeep.dead_letters import Record, store_dead_letters
from stream.formats.records import read_value
from stream.ingest.batch import parse, store
from tests.builders import NOON, SIEGE, deliveries
from tests.integration.storage.test_erased_fields import places_holding
from tests.payloads import status
from tests.sql import assert_stored_as_from_scratch, column, query

SOURCE, REPLY, DEEP = "1111@a.test", "2222@b.test", "https://c.test/notes/zz"
LINKS = "https://a.test/@ann/1111", "https://b.test/@bo/2222", DEEP
TEXTS = SIEGE, "This is false", "Is there a source?"
LOCAL_IDS = {"a.test": ("1111", "1112", "1113"), "b.test": ("2221", "2222", "2223")}
TREE = [(SOURCE, SOURCE, None), (SOURCE, REPLY, SOURCE), (SOURCE, DEEP, REPLY)]


def seen_on(server, is_live):
    """A source, a reply and a reply to that, as events from a live source or from a file."""
    ids = [f"{id}@{server}" if is_live else id for id in LOCAL_IDS[server]]
    posts = zip(ids, [None, *ids], TEXTS, LINKS, strict=False)
    return [
        Post("mastodon", id, parent, None, NOON + timedelta(minutes=n), text, url=url)
        for n, (id, parent, text, url) in enumerate(posts)
    ]


def tree(engine):
    sql = "SELECT thread_id, post_id, parent_id FROM analytics.posts ORDER BY created_at"
    return query(engine, sql)


def deletion(id):
    return Post.deletion("mastodon", id)


@settings(max_examples=40)
@given(st.data())
def test_copies_edits_and_deletes_end_the_same_in_any_order(pipeline, data):
    query(pipeline.engine, "TRUNCATE rumorwatch.posts, rumorwatch.aliases, rumorwatch.threads")
    ways = st.tuples(st.sampled_from([*LOCAL_IDS]), st.booleans())
    copies = [seen_on(*way) for way in data.draw(st.lists(ways, min_size=1, max_size=3))]
    source, _, deep = data.draw(st.sampled_from(copies))
    edit = Post("mastodon", source.id, text="edited", edited_at=NOON, arrived=False)
    reports = [*(post for copy in copies for post in copy), edit, deletion(deep.id)]
    for batch in data.draw(deliveries(reports)):
        pipeline.store(*batch)
    assert tree(pipeline.engine) == TREE[:2]
    texts = "SELECT text FROM rumorwatch.posts WHERE NOT deleted ORDER BY created_at"
    assert column(pipeline.engine, texts) == ["edited", TEXTS[1]]
    [thread] = build_threads(reports)
    assert [(p.id, p.text) for p in thread.timeline] == [(SOURCE, "edited"), (REPLY, TEXTS[1])]


@pytest.mark.parametrize("step", [1, -1])
def test_a_copy_whose_parent_its_server_never_gave_stays_in_its_thread(pipeline, step):
    reports = [*seen_on("b.test", is_live=True), seen_on("a.test", is_live=False)[2]]
    for report in reports[:2] + reports[2:][::step]:
        pipeline.feed(report)
    assert tree(pipeline.engine) == TREE
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, reports, "mastodon")


@pytest.mark.parametrize("is_one_batch", [False, True])
def test_two_servers_posts_with_the_same_local_id_stay_apart(pipeline, command, is_one_batch):
    statuses = [
        status(id, parent=parent, url=f"https://{server}/@a/{id}")
        for server in ("a.test", "b.test")
        for id, parent in (("1", None), ("2", "1"))
    ]
    for batch in [statuses] if is_one_batch else statuses:
        pipeline.store(*read_value(batch))
    assert {(thread_id, id) for thread_id, id, _ in tree(pipeline.engine)} == {
        (f"1@{server}", f"{id}@{server}") for server in ("a.test", "b.test") for id in "12"
    }
    said = command("erase", "--platform=mastodon", "--post=1", "--yes", expect=1)
    assert "name one of 1@a.test, 1@b.test" in said


def test_a_server_cannot_claim_another_servers_post(pipeline):
    forged = status("9", "forged " * 30, url=LINKS[0], uri="https://c.test/users/c/statuses/5")
    pipeline.store(seen_on("a.test", is_live=True)[0], *read_value(forged))
    texts = dict(query(pipeline.engine, "SELECT post_id, text FROM analytics.posts"))
    assert (texts.keys(), texts[SOURCE]) == ({SOURCE, "5@c.test"}, SIEGE)


def test_events_with_no_link_or_with_ids_of_their_own_keep_their_ids(pipeline):
    source, reply, deep = seen_on("a.test", is_live=False)
    pipeline.store(replace(source, url=None), replace(reply, id="my-2"))
    pipeline.store(source, replace(deep, parent_id="my-2", url=None))
    assert [id for _, id, _ in tree(pipeline.engine)] == ["1111", "my-2", "1113"]


def test_commands_and_sources_find_a_post_by_any_of_its_ids(pipeline):
    engine = pipeline.engine
    pipeline.store(*seen_on("a.test", is_live=True), *seen_on("b.test", is_live=True))
    for name in ("1112", "1112@a.test", "mastodon/1112", "mastodon/2222", REPLY, LINKS[1]):
        assert transact(engine, find_post, name) == (ThreadRef("mastodon", SOURCE), REPLY)
    assert transact(engine, known_posts, "mastodon", ["1113@a.test", "9@a.test"]) == {"1113@a.test"}
    held = transact(engine, undeleted_statuses, "mastodon:b.test", "2221@b.test")
    assert sorted(held) == ["2221@b.test", "2222@b.test", "2223@b.test"]


@pytest.mark.parametrize("is_early", [False, True], ids=["held", "yet to come"])
@pytest.mark.parametrize("name", [LINKS[0], "1111", SOURCE, "2221@b.test", "2221"])
@pytest.mark.parametrize(("kind", "n_left"), [("post", 2), ("thread", 0)])
def test_erasing_by_any_name_takes_every_copy(pipeline, command, kind, n_left, name, is_early):
    copies = seen_on("a.test", is_live=False), seen_on("b.test", is_live=True)
    for copy in () if is_early else copies:
        pipeline.store(*copy)
    command("erase", "--platform=mastodon", f"--{kind}={name}", "--yes")
    for copy in copies:
        pipeline.store(*copy)
    assert len(tree(pipeline.engine)) == n_left
    assert not column(pipeline.engine, "SELECT 1 FROM rumorwatch.posts WHERE text = :t", t=SIEGE)


def test_dead_letters_that_name_an_erased_post_by_an_alias_are_wiped(pipeline):
    payload = json.dumps(status("2221", SIEGE)).encode()[:-1]
    pipeline.store(*seen_on("b.test", is_live=True))
    for offset in range(2):
        letter = Record("topic", 0, offset, 0, payload), "cut off"
        transact(pipeline.engine, store_dead_letters, [letter])
        if not offset:
            pipeline.store(deletion(SOURCE))
        assert places_holding(pipeline.engine, "gunman") == set()


def test_a_full_thread_refuses_a_reply_under_its_alias(engine, monkeypatch):
    monkeypatch.setattr(ingest, "MAX_THREAD_POSTS", 1)
    statuses = status("1"), status("2", parent="1")
    batch = [parse(Record("topic", 0, 0, 0, json.dumps(each).encode())) for each in statuses]
    store(engine, batch)
    assert [bool(parsed.fault) for parsed in batch] == [False, True]


def test_a_replay_finds_its_posts_scored_under_their_aliases(pipeline):
    posts = seen_on("b.test", is_live=False)
    pipeline.feed(*posts)
    ids = [*(post.id for post in posts), "9"]
    assert transact(pipeline.engine, count_unscored, "mastodon", ids) == {"not stored": 1}
