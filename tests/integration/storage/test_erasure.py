import gc
import json
from dataclasses import replace
from itertools import count, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import inspect

from models.conversation.post import AccountDeletion, Post
from storage.alerts.deliveries import route_notices
from storage.database import transact
from storage.schema.tables import SCHEMA
from storage.upkeep.dead_letters import Record, store_dead_letters
from storage.upkeep.erasure import erase
from storage.upkeep.mentions import Mention
from tests import payloads
from tests.builders import (
    NOON,
    conversation,
    delete,
    deliveries,
    disputed,
    post,
    recently,
    tangled_reports,
)
from tests.sql import assert_stored_as_from_scratch, column, query

WORDS = "zebra"
AUTHOR = "quagga"
FOLLOWERS = 987654321
platform_numbers = count()


def marked(original):
    """With text, a link and a profile that nothing else has."""
    details = {"author_id": AUTHOR, "author": {"followers": FOLLOWERS}}
    link = f"https://example.org/{WORDS}/{original.id}"
    return replace(original, text=f"{original.text} {WORDS}", url=link, **details)


def tables_holding(engine, word):
    holds = "SELECT 1 FROM rumorwatch.%s t WHERE t::text LIKE ANY (:patterns)"
    patterns = [f"%{word}%", f"%{word.encode().hex()}%"]
    tables = inspect(engine).get_table_names(SCHEMA)
    return {table for table in tables if query(engine, holds % table, patterns=patterns)}


def refuse(engine, fields, offset=0):
    record = Record("topic", 0, offset, 0, json.dumps(fields).encode()[:-1])
    transact(engine, store_dead_letters, [(record, "cut off")])


def payloads_held(engine):
    return column(
        engine, 'SELECT n_bytes IS NOT NULL FROM analytics.dead_letters ORDER BY "offset"'
    )


def shown(engine, platform):
    return set(
        column(engine, "SELECT post_id FROM analytics.posts WHERE platform = :p", p=platform)
    )


@pytest.fixture
def posts(pipeline):
    """The source and one denial are marked, and are in messages at each step of their way."""
    source, denial, *rest = disputed("s", start=recently())
    posts = [marked(source), marked(denial), *rest]
    pipeline.feed(*posts)
    transact(pipeline.engine, route_notices, lambda _: ["receiver"])
    query(
        pipeline.engine,
        "INSERT INTO rumorwatch.notices (message) SELECT message FROM rumorwatch.deliveries",
    )
    refuse(pipeline.engine, {"platform": "test", "id": "s", "author_id": AUTHOR, "text": WORDS})
    holding = {"posts", "outbox", "notices", "deliveries", "dead_letters"}
    assert tables_holding(pipeline.engine, WORDS) == holding
    return posts


@pytest.mark.parametrize(
    "how",
    [
        [delete("s"), delete("s-1")],
        [AccountDeletion("test", AUTHOR)],
        ["--author", AUTHOR],
        ["--thread", "s"],
    ],
    ids=["deletes", "a deleted account", "erase --author", "erase --thread"],
)
def test_nothing_is_left_and_a_replay_brings_nothing_back(pipeline, command, posts, how):
    engine = pipeline.engine
    if isinstance(how[0], str):
        command("erase", "--platform", "Test", *how, "--yes")
        pipeline.score()
    else:
        pipeline.feed(*how)
    for _ in range(2):
        assert tables_holding(engine, WORDS) == tables_holding(engine, str(FOLLOWERS)) == set()
        assert tables_holding(engine, AUTHOR) <= {"deleted_accounts"}
        assert query(engine, "SELECT * FROM rumorwatch.claims") == []
        words = "SELECT tokens FROM analytics.explanations WHERE post_id = 's-1' AND tokens <> '[]'"
        assert query(engine, words) == []
        pipeline.feed(*posts)
        refuse(engine, {"platform": "test", "id": "s", "text": WORDS}, offset=1)


@pytest.mark.parametrize("id", ["s", "s-3", "s-7"])
def test_a_scorer_keeps_neither_the_post_nor_its_vectors(pipeline, command, id):
    pipeline.feed(*(marked(p) if p.id == id else p for p in conversation("s", 8)))
    pipeline.feed(*conversation("t", 2))
    [cached, _] = [entry.cached for entry in pipeline.updater.cache.small.threads.values()]
    [memory] = cached.state.memories.values()
    vector = memory.readings[id].vector.tobytes()

    command("erase", "--platform", "test", "--post", id, "--yes")
    pipeline.score()
    pipeline.updater.keeper.forget_dropped_claims()
    [memory] = cached.state.memories.values()
    assert id not in memory.readings
    assert vector not in memory.rows.tobytes()
    index = pipeline.updater.keeper.index
    assert index.vectors[index.keys == cached.head.key].any() == (id != "s")
    gc.collect()
    held = (each for each in gc.get_objects() if type(each) is Post and each.received_at)
    assert not any(WORDS in each.text for each in held)


def test_erasing_a_reply_leaves_the_rest_as_a_delete_would(pipeline, command):
    posts = conversation("s", 6)
    pipeline.feed(*posts)
    command("erase", "--platform", "test", "--post", "s-2", "--yes")
    pipeline.score()
    assert_stored_as_from_scratch(pipeline.engine, pipeline.predictor, [*posts, delete("s-2")])


def test_an_erased_thread_takes_later_replies_too(pipeline, command):
    pipeline.feed(*conversation("s", 3), *conversation("t", 2), post("stray", "gap", text=WORDS))
    command("erase", "--platform", "test", "--thread", "s", "--yes")
    pipeline.feed(post("later", "s-1", text=WORDS), post("gap", "s", text=WORDS))
    assert column(pipeline.engine, "SELECT DISTINCT thread_id FROM analytics.posts") == ["t"]


def test_erasing_the_thread_of_a_reply_that_is_not_held_ends_the_same_in_any_order(pipeline):
    links = [("s", None, None), ("r", "s", "s"), ("child", "r", "s"), ("grandchild", "child", None)]
    for number, order in enumerate(permutations([*links, "erase"])):
        platform = f"p{number}"
        pipeline.store(post("sibling", "s", platform=platform))
        for step in order:
            if step == "erase":
                transact(pipeline.engine, erase, Mention("thread", platform, "r"))
            else:
                pipeline.store(post(*step, platform=platform))
        assert shown(pipeline.engine, platform) == {"s", "sibling"}, order


@settings(max_examples=100)
@given(st.data(), tangled_reports())
def test_an_erased_thread_takes_exactly_the_posts_that_lead_to_it(pipeline, data, reports):
    platform = f"p{next(platform_numbers)}"
    posts = {p.id: replace(p, platform=platform) for p in reports if p.arrived}
    subject = Mention("thread", platform, data.draw(st.sampled_from([*posts, "missing"])))
    batches = data.draw(deliveries(list(posts.values())))
    moment = data.draw(st.integers(0, len(batches)))
    for batch in batches[:moment]:
        pipeline.store(*batch)
    transact(pipeline.engine, erase, subject)
    for batch in batches[moment:]:
        pipeline.store(*batch)

    gone, replies = {subject.id}, [p for p in posts.values() if not p.is_source]
    for _ in replies:
        gone |= {p.id for p in replies if {p.parent_id, p.root_id} & gone}
    assert shown(pipeline.engine, platform) == posts.keys() - gone


def test_a_reply_that_joins_an_erased_thread_takes_its_dead_letters_along(pipeline, command):
    pipeline.feed(post("s"))
    refuse(pipeline.engine, {"platform": "test", "id": "cut", "parent_id": "late", "text": ""})
    command("erase", "--platform", "test", "--thread", "s", "--yes")
    assert payloads_held(pipeline.engine) == [True]
    pipeline.store(post("late", "s"))
    assert payloads_held(pipeline.engine) == [False]


def test_erase_asks_first_and_names_a_mistake(pipeline, command):
    pipeline.feed(*conversation("s", 3))
    erase = "erase", "--platform", "test"
    assert "with 3 posts held. Give --yes" in command(*erase, "--thread", "s", expect=1)
    assert "its thread is s" in command(*erase, "--thread", "s-1", "--yes", expect=1)
    assert "Give one of" in command(*erase, "--thread", "s", "--post", "s", expect=2)
    assert "was rounded" in command(*erase, "--post", "5.8E+17", "--yes", expect=1)
    assert column(pipeline.engine, "SELECT count(*) FROM analytics.posts") == [3]


def test_only_the_dead_letters_that_name_the_post_are_erased(pipeline):
    letters = [
        {"platform": "x", "id": 12, "text": ""},
        {"data": payloads.x_post("12", "")},
        {"platform": "x", "id": "120", "parent_id": "12", "text": "12"},
        {"platform": "reddit", "id": "12", "text": ""},
    ]
    for offset, fields in enumerate(letters):
        refuse(pipeline.engine, fields, offset)
    pipeline.store(delete("12", platform="x"))
    assert payloads_held(pipeline.engine) == [False, False, True, True]


def test_an_erased_thread_or_author_takes_their_dead_letters_however_they_are_spelt(
    pipeline, command
):
    letters = [
        {"platform": "test", "id": "new", "parent_id": "s-1", "text": ""},
        {"id": "new", "in_reply_to_id": "s-2", "visibility": "direct"},
        {"platform": "test", "id": "other", "author_id": "josé doe", "text": ""},
        {"id": "josé doe", "author_id": "somebody else", "parent_id": "t", "text": ""},
    ]
    pipeline.feed(*conversation("s", 3))
    for offset, fields in enumerate(letters):
        refuse(pipeline.engine, fields, offset)
    command("erase", "--platform", "test", "--thread", "s", "--yes")
    command("erase", "--platform", "test", "--author", "josé doe", "--yes")
    for offset, fields in enumerate(letters, 10):
        refuse(pipeline.engine, fields, offset)
    assert payloads_held(pipeline.engine) == [False, False, False, True] * 2


def test_erase_takes_the_ids_that_people_have_at_hand(pipeline, command):
    link, edited = "https://www.reddit.com/c", post("1", platform="x", edited_at=NOON)
    pipeline.store(
        post("a", platform="reddit"),
        post("b", platform="reddit", author_id="SomeOne"),
        post("c", platform="reddit", url=link),
        edited,
        post("2", "1", platform="x", deleted=True),
    )
    for how in (("--thread", "t3_a"), ("--author", "u/someone"), ("--post", link)):
        command("erase", "--platform", "reddit", *how, "--yes")
    assert "edited post 1" in command("erase", "--platform", "x", "--post", "2", "--yes", expect=1)
    assert column(pipeline.engine, "SELECT post_id FROM analytics.posts") == ["1"]
