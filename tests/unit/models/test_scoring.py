import random
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from models.conversation.language import is_english
from models.conversation.scores import Probabilities, assess
from models.conversation.thread import Thread
from models.errors import RumorwatchError
from tests.builders import (
    NOON,
    TEXTS,
    assert_same_scores,
    chain,
    conversation,
    post,
    predictor_of,
    scored_from_scratch,
)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 45), st.floats(0, 1))
def test_incremental_scoring_equals_scoring_from_scratch(predictor, seed, n_posts, disorder):
    rng, posts = random.Random(seed), conversation("s", n_posts, seed)
    posts = [replace(post, author_id=rng.choice(["a", "b", post.author_id])) for post in posts]
    arrivals = sorted(posts, key=lambda p: posts.index(p) + disorder * rng.uniform(0, n_posts))
    edits = [replace(rng.choice(posts), text=rng.choice(TEXTS)) for _ in range(2)]
    deletes = [replace(rng.choice(posts[1:]), deleted=True, text="") for _ in range(2)]
    state = predictor.new_state(Thread("test", "s"))
    for change in arrivals + edits + deletes:
        state.thread.update([change])
        if rng.random() < 0.7:
            predictor.catch_up([state])
    predictor.catch_up([state])
    assert_same_scores(state, scored_from_scratch(predictor, state.thread.posts.values())["s"])


def test_each_point_of_the_curve_is_the_score_of_that_prefix_alone(predictor):
    # Post "early" answers one that is dated after it.
    posts = [*conversation("s", 24), post("early", "s-20", "s", minute=2.5, text=TEXTS[2])]
    whole = scored_from_scratch(predictor, posts)["s"]
    for point in whole.curve()[::3]:
        prefix = scored_from_scratch(predictor, whole.thread.timeline[: point.n_posts])["s"]
        assert prefix.score().latest.probabilities == pytest.approx(point.probabilities, abs=1e-5)


def test_other_threads_in_the_batch_do_not_move_a_score(predictor):
    mine = conversation("s", 20)
    others = (
        conversation("a", 30, seed=1) + conversation("z", 3) + [post("long", text="word " * 500)]
    )
    assert_same_scores(
        scored_from_scratch(predictor, mine + others)["s"],
        scored_from_scratch(predictor, mine)["s"],
    )


def test_a_chain_5000_deep_scores_the_same_in_steps(predictor):
    posts = chain(5000)
    whole = scored_from_scratch(predictor, posts)["0"]
    stepwise = predictor.new_state(Thread("test", "0"))
    stepwise.as_read = whole.as_read
    for model, memory in stepwise.memories.items():
        memory.readings = whole.memories[model].readings
    for start in range(0, 5000, 333):
        stepwise.thread.update(posts[start : start + 333])
        predictor.catch_up([stepwise])
    assert_same_scores(stepwise, whole)


def test_a_reply_costs_one_encoding_and_one_row(predictor):
    *earlier, newest = conversation("s", 40)
    state = scored_from_scratch(predictor, earlier)["s"]
    sizes = []
    with (
        predictor.models.veracity.network.reader.narrow.register_forward_pre_hook(
            lambda _, args: sizes.append(len(args[0]))
        ),
        predictor.models.veracity.network.thread.register_forward_pre_hook(
            lambda _, args: sizes.append(len(args[0].roles))
        ),
    ):
        state.thread.update([newest])
        predictor.catch_up([state])
    assert sizes == [1, 1]


def test_evidence_is_the_three_replies_with_most_attention(predictor):
    state = scored_from_scratch(predictor, conversation("s", 12))["s"]
    replies = sorted(state.curve()[1:], key=lambda point: -point.salience)
    score = state.score()
    assert [evidence.post_id for evidence in score.evidence] == [p.post_id for p in replies[:3]]
    assert score.total_salience == pytest.approx(sum(point.salience for point in state.curve()))
    assert sum(score.latest.probabilities[1:]) == pytest.approx(1)


def test_words_point_into_the_text_as_it_was_written(predictor):
    text = "@some_one 😀 Unbelievably fake https://example.org/a?b=c"
    state = scored_from_scratch(predictor, [post("s"), post("r", "s", text=text)])["s"]
    [evidence] = state.score().evidence
    words = {text[word.start : word.end] for word in evidence.words}
    assert words == {"😀", "Unbelievably", "fake", "https://example.org/a?b=c"}
    assert sum(word.weight for word in evidence.words) == pytest.approx(1, abs=1e-5)


def test_the_shipped_model_reads_plain_stances(predictor):
    posts = [post("s", text=TEXTS[0]), post("q", "s", text=TEXTS[1]), post("r", "s", text=TEXTS[2])]
    curve = scored_from_scratch(predictor, posts)["s"].curve()
    assert [point.stance for point in curve] == ["support", "query", "deny"]


@pytest.mark.parametrize(
    ("dated", "believed"),
    [
        ([0, -(10**9), 2], [0, 0, 2]),
        ([0, 2, 60], [0, 2, 5]),
        ([0, 2, 10**9], [0, 2, 2]),
        ([10**9, 1, 2], [5, 1, 2]),
    ],
    ids=["before the source", "a fast clock", "a far-off reply", "a far-off source"],
)
def test_false_dates_are_clamped_in_event_time(predictor, dated, believed):
    received = NOON + timedelta(minutes=5)
    posts = [
        post(str(i), "0" if i else None, minute=m, received_at=received)
        for i, m in enumerate(dated)
    ]
    curve = scored_from_scratch(predictor, posts)["0"].curve()
    assert [(point.event_time - NOON) / timedelta(minutes=1) for point in curve] == believed


def test_a_flood_from_five_accounts_counts_as_five_replies(predictor):
    def score(n_replies, n_accounts):
        replies = [
            post(f"r{i}", "s", "s", i, "fake!", author_id=f"a{i % n_accounts}")
            for i in range(n_replies)
        ]
        last = post("last", "s", "s", 999, TEXTS[1], author_id="other")
        posts = [post("s", text=TEXTS[0]), *replies, last]
        return scored_from_scratch(predictor, posts)["s"].score()

    flood, five, crowd = score(200, 5), score(5, 5), score(200, 200)
    assert flood.latest.probabilities == pytest.approx(five.latest.probabilities, abs=1e-5)
    assert flood.latest.probabilities != pytest.approx(crowd.latest.probabilities, abs=0.01)
    alone = score(200, 1)
    assert (alone.latest.assessment, len(alone.evidence)) == ("too_early", 2)


@pytest.mark.parametrize(
    "text",
    [
        "Sat in the garden all afternoon with a good book",
        "Does anybody have a decent recipe for flapjacks?",
        "my knees after that hike... never again",
        "So proud of the under-nines today, what a match",
    ],
)
def test_everyday_chatter_is_not_a_rumor(predictor, text):
    answers = ["Sounds lovely", "Ha, same here", "Good for you!"]
    replies = [post(f"r{i}", "s", "s", i, answer) for i, answer in enumerate(answers)]
    state = scored_from_scratch(predictor, [post("s", text=text), *replies])["s"]
    assert state.score().latest.assessment == "not_rumor"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (('"format": 2', '"format": 1'), "has format 1, which this version cannot read"),
        (('"format": 2', '"format": 3'), "needs a newer version"),
        (('"once_per_account": true', '"once_per_account": false'), "is damaged"),
    ],
)
def test_a_model_that_would_score_wrongly_is_refused(tmp_path, change, complaint):
    released = Path(__file__).parents[2] / "stored" / "0006" / "model"
    card = released.copy(tmp_path / "model") / "model.json"
    card.write_text(card.read_text().replace(*change))
    with pytest.raises(RumorwatchError, match=complaint):
        predictor_of(card.parent)


def test_running_out_of_memory_leads_to_smaller_batches(predictor, monkeypatch):
    posts = conversation("s", 40)
    expected = scored_from_scratch(predictor, posts)["s"]

    def limit(rows, most):
        if rows > most:
            raise torch.OutOfMemoryError

    full_size = predictor.batch_size
    with (
        predictor.models.veracity.network.reader.narrow.register_forward_pre_hook(
            lambda _, args: limit(args[0][..., 0].numel(), 64)
        ),
        predictor.models.veracity.network.thread.register_forward_pre_hook(
            lambda _, args: limit(len(args[0].roles), 8)
        ),
    ):
        assert_same_scores(scored_from_scratch(predictor, posts)["s"], expected)
    assert predictor.batch_size <= 8
    monkeypatch.setattr("models.serving.predictor.CALLS_BEFORE_GROWING", 0)
    for _ in range(10):
        predictor.warm_up()
    assert predictor.batch_size == full_size


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_agrees_with_the_cpu(predictor):
    posts, on_gpu = conversation("s", 60), predictor_of(device="cuda")
    assert_same_scores(
        scored_from_scratch(on_gpu, posts)["s"], scored_from_scratch(predictor, posts)["s"]
    )


@pytest.mark.parametrize(
    ("source", "n_posts", "probabilities", "assessment"),
    [
        (post("s", lang="fr"), 1, (0.9, 0.9, 0.05, 0.05), "unsupported_language"),
        (
            post("s", text="橋が崩れた https://example.org/news"),
            9,
            (0.1, 0.3, 0.3, 0.4),
            "unsupported_language",
        ),
        (
            post("s", text="El puente se ha derrumbado"),
            9,
            (0.9, 0.9, 0, 0.1),
            "unsupported_language",
        ),
        (post("s"), 4, (0.7, 0.7, 0.2, 0.1), "uncertain"),
        (post("s", lang="en-GB"), 3, (0.1, 0.9, 0.05, 0.05), "too_early"),
        (post("s", text=""), 4, (0.3, 0.9, 0.05, 0.05), "not_rumor"),
        (post("s", lang="und"), 4, (0.48, 0.4, 0.3, 0.3), "uncertain"),
        (post("s"), 4, (0.9, 0.7, 0.2, 0.1), "likely_true"),
        (post("s"), 4, (0.9, 0.2, 0.7, 0.1), "likely_false"),
        (post("s"), 4, (0.9, 0.2, 0.1, 0.7), "unverified"),
    ],
)
def test_the_first_assessment_that_applies(source, n_posts, probabilities, assessment):
    assert assess(is_english(source), n_posts, Probabilities(*probabilities)) == assessment
