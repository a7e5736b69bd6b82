import json
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.conversation.scores import STANCES, Point, Probabilities
from models.conversation.thread import Thread
from models.errors import RumorwatchError
from stream.alerts.backtest import backtest
from stream.alerts.config import load_receivers, load_rules
from stream.alerts.crowd import Crowd
from stream.alerts.rule_state import RuleState, Surroundings
from stream.alerts.rules import DEFAULT_RULES, Rule
from tests.builders import post
from tests.cookbook import DOCS
from tests.servers import SECRET

HOUR = timedelta(hours=1)
DISPUTED = DEFAULT_RULES[0]


def history(replies):
    """A thread and its curve, from each reply's (minute, author, stance, p_rumor)."""
    rows = [(0, "source", "support", 0.5), *replies]
    posts = [
        post(f"{i:03}", "000" if i else None, minute=row[0], author_id=row[1])
        for i, row in enumerate(rows)
    ]
    curve = [
        Point(p.id, n, p.created_at, Probabilities(p_rumor, 0.3, 0.3, 0.4), "uncertain", stance, n)
        for n, (p, (_, _, stance, p_rumor)) in enumerate(zip(posts, rows, strict=True), 1)
    ]
    return Thread("test", "000", posts), curve


def scores(*p_rumors):
    return history([(minute, None, "comment", p) for minute, p in enumerate(p_rumors, 1)])


def transitions(rule, thread, curve):
    return [(t.status, point.n_posts - 1) for _, point, t in backtest([rule], thread, curve)]


def rule(**fields):
    return Rule.model_validate({"name": "r", "when": ["p_rumor >= 0.70"], **fields})


def one_by_one(rule, thread, curve):
    """As a scorer would that is restarted after every post."""
    crowd, stored, seen = Crowd(), "{}", []
    for position, point in enumerate(curve):
        crowd.extend(thread, [point])
        state = RuleState(rule, json.loads(stored), 24 * HOUR, Surroundings())
        seen += [(transition.status, position) for transition in state.run(crowd, position)]
        stored = json.dumps(state.state)
    return seen


def test_a_score_that_hovers_at_the_threshold_alerts_once_even_across_restarts():
    assert one_by_one(rule(), *scores(0.69, 0.71, 0.69, 0.72)) == [("firing", 2)]


@given(
    st.lists(st.sampled_from([0.5, 0.69, 0.8, 0.8]), max_size=14),
    st.sampled_from(["0s", "1m", "3m"]),
)
def test_batching_and_restarts_do_not_change_the_alerts(p_rumors, hold):
    past = scores(*p_rumors)
    assert one_by_one(rule(hold=hold), *past) == transitions(rule(hold=hold), *past)


def test_a_rule_on_a_share_below_a_high_threshold_can_resolve():
    assert transitions(rule(when=["p_rumor < 0.95"]), *scores(0.96, 0.99)) == [
        ("firing", 0),
        ("resolved", 2),
    ]


def test_it_resolves_past_the_recovery_threshold_and_can_fire_again():
    past = scores(0.8, 0.64, 0.62, 0.4, 0.9)
    assert transitions(rule(), *past) == [("firing", 1), ("resolved", 3), ("firing", 5)]
    assert transitions(rule(until=["p_rumor < 0.5"]), *past) == [
        ("firing", 1),
        ("resolved", 4),
        ("firing", 5),
    ]


def test_the_hold_time_runs_on_event_time_and_starts_again_after_a_dip():
    assert transitions(rule(hold="2m"), *scores(0.8, 0.8, 0.69, 0.8, 0.8, 0.8)) == [("firing", 6)]


def test_five_accounts_posting_200_denials_count_as_five():
    thread, curve = history([(i / 10, f"a{i % 5}", "deny", 0.9) for i in range(200)])
    crowd = Crowd()
    crowd.extend(thread, curve)
    metrics = crowd.metrics(curve[-1], HOUR)
    assert [metrics[name] for name in ("posts", "authors", "deny_authors", "growth")] == [
        201,
        5,
        5,
        5,
    ]
    assert crowd.best_denials(curve[-1]) == ["200", "199", "198"]
    assert transitions(DISPUTED, thread, curve) == []


@pytest.mark.parametrize(("minutes_apart", "expected"), [(1, [("firing", 8)]), (30, [])])
def test_the_default_rule_needs_the_thread_to_be_growing(minutes_apart, expected):
    past = history([(i * minutes_apart, f"a{i}", "deny", 0.9) for i in range(12)])
    assert transitions(DISPUTED, *past) == expected


def test_the_models_opinion_cannot_silence_the_default_rule():
    past = history([(i, f"a{i}", "deny", 0.01) for i in range(12)])
    assert transitions(DISPUTED, *past) == [("firing", 8)]


def test_a_long_silence_ends_an_alert_and_the_next_burst_is_a_new_one():
    past = history([(minute, None, "comment", 0.9) for minute in (1, 2, 3000, 3001)])
    expected = [("firing", 1), ("resolved", 3), ("firing", 3)]
    assert one_by_one(rule(), *past) == transitions(rule(), *past) == expected
    assert transitions(rule(silence="9d"), *past) == [("firing", 1)]


@pytest.mark.parametrize(
    ("limit", "applies"),
    [
        ({"platforms": ["X", "Test"]}, True),
        ({"platforms": ["x"]}, False),
        ({"languages": ["es"]}, True),
        ({"languages": ["fr", "de"]}, False),
        ({"words": ["ballot", "LA PRESA"]}, True),
        ({"words": ["pres"]}, False),
        ({"platforms": ["test"], "words": ["ballot"]}, False),
    ],
    ids=str,
)
def test_a_rule_can_be_limited_to_some_sources(limit, applies):
    source = post("s", text="La presa se ha roto y el pueblo está inundado", lang="en-US")
    assert rule(**limit).applies_to(source) == applies


replies = st.lists(
    st.tuples(st.sampled_from(["a", "b", "c", None]), st.sampled_from(STANCES)), max_size=12
)


@given(replies, replies, replies)
def test_a_crowd_that_is_cut_back_and_extended_counts_as_one_built_anew(kept, dropped, added):
    def past(rows):
        return history([(20 * i, *row, 0.5) for i, row in enumerate(rows)])

    crowd, (thread, curve) = Crowd(), past(kept + added)
    crowd.extend(*past(kept + dropped))
    crowd.truncate(1 + len(kept))
    crowd.extend(thread, curve[1 + len(kept) :])
    for point in curve:
        first_seen, deniers = {}, set()
        for earlier in curve[1 : point.n_posts]:
            author = thread.posts[earlier.post_id].author_id or earlier.post_id
            first_seen.setdefault(author, earlier.event_time)
            deniers |= {author} if earlier.stance == "deny" else set()
        growth = sum(point.event_time - time < HOUR for time in first_seen.values())
        metrics = crowd.metrics(point, HOUR)
        assert (metrics["authors"], metrics["deny_authors"], metrics["growth"]) == (
            len(first_seen),
            len(deniers),
            growth,
        )


def test_the_example_file_loads_and_repeats_the_default_rules(monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", "https://hooks.slack.com/services/token")
    monkeypatch.setenv("TICKETS_SECRET", SECRET)
    path = DOCS / "examples" / "alerts.toml"
    for given_rule, default in zip(load_rules(path), DEFAULT_RULES, strict=False):
        for name in Rule.model_fields:
            assert getattr(given_rule, name) == getattr(default, name)
    receivers = load_receivers(path, {"url": "https://hooks.slack.com/services/token"})
    assert [(r.name, r.is_slack, r.wants("fast-rumor")) for r in receivers] == [
        ("newsroom", True, False),
        ("tickets", False, True),
        ("default", True, True),
    ]
    assert "token" not in repr(receivers)


RULE = '[[rule]]\nname = "mine"\n'
RECEIVER = '[[receiver]]\nname = "desk"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[rule]\n", "is not TOML in UTF-8: .* line 1"),
        ('[rule]\nname = "mine"', r"must start with \[\[rule\]\]"),
        ("# nothing", r"has no \[\[rule\]\]"),
        (RULE + 'when = ["p_rumor >= 0.7", "p_rumor < 0.5"]', "can never hold"),
        (RULE + 'when = ["p_rumor > 1"]', "can never hold"),
        (RULE + 'when = ["posts > 1 and growth > 2"]', "its own item"),
        (RULE + 'when = ["posts > 1"]\nfor = "5m"', "the settings are .* hold"),
        (RECEIVER + 'url = "https://a.example"\nsecret = "whsec_$(openssl rand 32)"', "not base64"),
        (
            RECEIVER + 'url = "https://hooks.slack.com/${unset_part}"',
            "unset_part, which is not set",
        ),
        ("[[rules]]", '"rules" is neither'),
        (RULE, 'rule "mine": when is missing'),
        (RULE + "when = []", 'rule "mine": when must not be empty'),
        (RULE + 'when = "posts > 1"', "when must be a list"),
        (RULE + 'when = ["p_fake > 0.5"]', 'rule "mine": when: there is no metric p_fake'),
        (RULE + 'when = ["p_false = 0.5"]', "is not a condition"),
        (RULE + 'when = ["p_false > 70"]', "p_false lies between 0 and 1"),
        (RULE + 'when = ["p_false > 0,7"]', "0,7 is not a number"),
        (RULE + 'when = ["assessment in false"]', "the assessments are"),
        (RULE + 'when = ["assessment > 3"]', "assessment goes with `in`"),
        (RULE + 'when = ["posts > 1"]\nhold = 5', 'rule "mine": hold must be a duration'),
        (RULE + 'when = ["posts > 1"]\nhodl = "5m"', "hodl is not a known setting"),
        (RULE + 'when = ["p_false > 0.7"]\nuntil = ["p_false < 0.8"]', "would resolve it while"),
        (RULE + 'when = ["copies > 9"]\nhold = "5m"', "hold is counted along a thread"),
        (RULE + 'when = ["posts > 1"]\nsilence = "0s"', "silence must be longer"),
        (RULE + 'when = ["posts > 1"]\nlanguages = ["English"]', "a code of two letters"),
        (RULE + 'when = ["posts > 1"]\nwords = "dam"', "words must be a list"),
        (2 * (RULE + 'when = ["posts > 1"]\n'), 'rule "mine" is defined twice'),
        (RECEIVER + 'url = "example.org/token"', 'receiver "desk": the URL must be'),
        (RECEIVER + 'url = "https://example.org/token"', "a secret is needed"),
        (RECEIVER + 'url = "https://example.org/token"\nsecret = "token"', "not base64"),
        (RECEIVER + 'url = "$UNSET_URL"', "UNSET_URL, which is not set"),
        (RECEIVER + 'url = "https://hooks.slack.com/token"\nrules = ["typo"]', 'no rule "typo"'),
    ],
    ids=lambda value: "" if "[" in value else value,
)
def test_a_wrong_file_is_refused_with_the_rule_and_the_cause(tmp_path, text, message):
    (tmp_path / "alerts.toml").write_text(text)
    with pytest.raises(RumorwatchError, match=message) as refusal:
        load_receivers(tmp_path / "alerts.toml", None)
    assert "token" not in str(refusal.value)
