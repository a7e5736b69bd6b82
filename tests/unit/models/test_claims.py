from datetime import timedelta

import numpy as np
import pytest

from models.claims.claim import Claim
from models.claims.grouping import ClaimIndex, choose_story
from models.claims.pooling import NO_PRECEDENTS, Judged, Member, pool, precedents
from models.claims.settings import Grouping, StorySettings
from models.conversation.scores import Probabilities
from models.streaming.training.card.report import Answers
from tests.builders import NOON

SETTINGS = StorySettings(Grouping([], 0.5), rumor=[1, 0], veracity=[1, 0])
EVEN = Probabilities(0.5, 1 / 3, 1 / 3, 1 / 3)


def claim(text="The bridge has collapsed", vector=(1, 0), days=0):
    return Claim.of(text, NOON + timedelta(days=days), np.array(vector, np.float32))


@pytest.mark.parametrize(
    ("one", "other", "contradict"),
    [
        ("The bridge has collapsed", "The bridge has NOT collapsed", True),
        ("The bridge has collapsed", "The bridge didn\u2019t collapse", True),
        ("The bridge has collapsed", "Police deny that the bridge has collapsed", True),
        ("The bridge has collapsed", "Reports that the bridge collapsed are false", True),
        ("The singer has died", "The singer is alive and well", True),
        ("Hostages taken at the bank", "No hostages at the bank", True),
        ("The water is not safe to drink", "The water is safe to drink", True),
        ("The bridge collapsed, this is not a hoax", "The bridge collapse is a hoax", True),
        ("Fake ballots were found", "The story about fake ballots is a hoax", True),
        ("The hospital denied treatment", "False: the hospital did not deny treatment", True),
        ("The governor has resigned", "The governor has *not* resigned", True),
        ("Vaccines cause infertility", "Vaccines do not, in fact, cause infertility", True),
        ("The singer has died", "The singer is not dead", True),
        ("The singer has died", "It isn't true that the singer has died", True),
        ("The bridge has collapsed", "The bridge has collapsed, this is not a hoax", False),
        ("The town is flooding", "The town is flooding! Not sure the town can cope", False),
        ("The bridge has not collapsed", "The bridge collapse is a hoax", False),
        ("The bridge has collapsed", "Bridge collapsed, cause not known", False),
        ("The bridge has collapsed", "The bridge has collapsed https://example.org/fake", False),
    ],
)
def test_a_denial_is_told_from_its_claim(one, other, contradict):
    assert (
        claim(one).contradicts(claim(other)) == claim(other).contradicts(claim(one)) == contradict
    )


@pytest.mark.parametrize(
    ("neighbors", "story"),
    [
        ([], None),
        ([(1, 0.4)], None),
        ([(1, 0.9), (1, 0.1), (1, 0.1), (2, 0.6)], 2),
        ([(1, -0.95), (1, 0.9), (1, 0.9)], None),
    ],
    ids=["nothing near", "too unlike", "one loose member", "contradicts the closest"],
)
def test_which_story_a_claim_joins(neighbors, story):
    assert choose_story(neighbors, 0.5) == story


def test_the_index_keeps_the_latest_claims_and_finds_the_nearest_first():
    index = ClaimIndex(3)
    for key, vector in enumerate([(1, 0), (0.6, 0.8), (0, 1), (0.8, 0.6)]):
        index.add(key, np.array(vector))
    assert index.near(np.array([1, 0])) == [3, 1]


def test_an_account_that_repeats_a_claim_counts_once():
    loud, quiet = Member("a", Probabilities(0.9, 0.8, 0.1, 0.1)), Member("b", EVEN)
    once, often = (pool([*[loud] * n, quiet], NO_PRECEDENTS, SETTINGS) for n in (1, 50))
    assert often == pytest.approx(once)
    assert once.p_rumor == pytest.approx(0.75)


def test_a_verdict_weighs_less_with_distance_and_age_and_never_on_a_denial():
    def p_false(judged):
        counts = precedents([claim()], [Judged(judged, "false")])
        return pool([Member("a", EVEN)], counts, SETTINGS).p_false

    assert p_false(claim()) > p_false(claim(days=9)) > p_false(claim(vector=(0.6, 0.8))) > 0.34
    assert p_false(claim(vector=(0, 1))) == p_false(claim("It has not collapsed")) == 1 / 3


def test_calibration_figures_by_hand():
    shares = np.array([[0.75, 0.25]] * 4)
    answers = Answers("ab", shares, shares * 0 + 0.5, np.array([0, 0, 1, 1]), np.array(["e"] * 4))
    figures = answers.full()
    assert [figures[n] for n in ("calibration_error", "brier", "prior_brier")] == [0.25, 0.625, 0.5]
