"""Made-up posts, and the score that they should get."""

import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import torch
from hypothesis import strategies as st

from models.conversation.post import Post
from models.conversation.thread import build_threads
from models.serving.loading import load_models
from models.serving.predictor import Predictor
from stream.formats.events import format_event

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
SIEGE = "Unconfirmed reports say that a gunman has taken hostages at the station"
TEXTS = [
    "Reports say the bridge has collapsed",
    "Is there a source for this?",
    "This is false, it never happened",
    "Police have confirmed it https://example.org/a",
    "@someone stay safe",
    "",
]


def post(id, parent=None, root=None, minute=0, text="a post", platform="test", **fields):
    return Post(platform, id, parent, root, NOON + timedelta(minutes=minute), text, **fields)


def edit(id, text, minute=0, platform="test"):
    return Post(platform, id, text=text, edited_at=NOON + timedelta(minutes=minute), arrived=False)


def delete(id, platform="test"):
    return Post(platform, id, deleted=True, arrived=False)


def conversation(name, n_posts, seed=0, hints=True):
    """A source called `name` and its replies, a minute apart."""
    rng, posts = random.Random(seed), [post(name, text=TEXTS[0])]
    for i in range(1, n_posts):
        text = f"{rng.choice(TEXTS)} {i}"
        root = name if hints else None
        posts.append(post(f"{name}-{i}", rng.choice(posts).id, root, i, text, author_id=f"a{i}"))
    return posts


def disputed(name, n_denials=10, n_authors=10, start=NOON, claim=SIEGE):
    """A rumor that the shipped model and the default rule both take for one."""
    posts = [post(name, text=claim, url=f"https://example.org/{name}")]
    for i in range(1, n_denials + 1):
        details = {"author_id": f"a{i % n_authors}", "url": f"https://example.org/{name}/{i}"}
        posts.append(post(f"{name}-{i}", name, name, i / 10, TEXTS[2], **details))
    return [replace(p, created_at=p.created_at - NOON + start) for p in posts]


def claim_thread(name, claim, answers=TEXTS[1:4], minute=0):
    """Each reply is by another account."""
    replies = [
        post(f"{name}-{i}", name, name, minute + i, text, author_id=f"{name}{i}")
        for i, text in enumerate(answers, 1)
    ]
    return [post(name, minute=minute, text=claim, author_id=name), *replies]


def recently():
    return datetime.now(UTC) - timedelta(minutes=30)


def chain(depth):
    return [post(str(i), str(i - 1) if i else None, minute=i, text="no") for i in range(depth)]


@st.composite
def tangled_reports(draw, max_posts=9):
    """Posts with every kind of bad link and clock, with edits, deletes and conflicting copies."""
    ids = [str(i) for i in range(draw(st.integers(2, max_posts)))]
    any_id, texts = st.sampled_from(ids), st.sampled_from(TEXTS)
    minutes = st.integers(-20, 40) | st.sampled_from([-(10**9), 10**9])
    link = st.sampled_from([*ids, "0", "0", "missing", None])
    reports = [post("0", text=TEXTS[0])]
    for id in ids[1:] + draw(st.lists(any_id, max_size=1)):
        reports.append(post(id, draw(link), draw(link), draw(minutes), draw(texts)))
    reports += draw(st.lists(st.builds(edit, any_id, texts, st.integers(0, 2)), max_size=3))
    return reports + draw(st.lists(st.builds(delete, any_id), max_size=2))


@st.composite
def deliveries(draw, reports):
    """The reports shuffled, some of them repeated, and cut into batches."""
    shuffled = draw(st.permutations(reports + draw(st.lists(st.sampled_from(reports), max_size=4))))
    batches = [[]]
    for report in shuffled:
        if batches[-1] and not draw(st.booleans()):
            batches.append([])
        batches[-1].append(report)
    return batches


def predictor_of(model=None, stance_model=None, device="cpu"):
    return Predictor(load_models(torch.device(device), model, stance_model))


def assert_same_scores(state, expected):
    def numbers(state):
        return np.array([[*point.probabilities, point.salience] for point in state.curve()], float)

    assert [(p.post_id, p.stance) for p in state.curve()] == [
        (p.post_id, p.stance) for p in expected.curve()
    ]
    np.testing.assert_allclose(numbers(state), numbers(expected), atol=1e-5, rtol=1e-4)


def scored_from_scratch(predictor, reports):
    states = [predictor.new_state(thread) for thread in build_threads(reports) if thread.source]
    predictor.catch_up(states)
    return {state.thread.id: state for state in states}


def write_events(path, reports):
    path.write_bytes(b"".join(format_event(report) + b"\n" for report in reports))
    return path


def write_tweet(folder, id, parent=None, text="a tweet", minute=0):
    folder.mkdir(parents=True, exist_ok=True)
    tweet = {
        "id": id,
        "in_reply_to_status_id": parent,
        "text": text,
        "created_at": f"{NOON + timedelta(minutes=minute):%a %b %d %H:%M:%S +0000 %Y}",
        "user": {"id": 7, "followers_count": 12},
        "lang": "en",
    }
    (folder / f"{id}.json").write_text(json.dumps(tweet))


def write_pheme_thread(root, event, id, annotation, replies=("Is it so?",), claim="a claim"):
    """A made-up thread in PHEME's layout. Replies get the ids after the source's."""
    kind = "rumours" if annotation["is_rumour"] == "rumour" else "non-rumours"
    folder = root / "all-rnr-annotated-threads" / f"{event}-all-rnr-threads" / kind / str(id)
    write_tweet(folder / "source-tweets", id, text=claim)
    for i, text in enumerate(replies, 1):
        write_tweet(folder / "reactions", id + i, id, text, minute=i)
    (folder / "annotation.json").write_text(json.dumps(annotation))
    return folder
