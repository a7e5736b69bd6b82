from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.claims.claim import Claim
from models.claims.copies import fingerprint, quoted_spans, wording
from models.claims.grouping import ClaimIndex, choose_story
from models.claims.pooling import Member, pool
from models.claims.settings import Grouping, StorySettings
from models.conversation.scores import Probabilities
from models.streaming.training.card.report import Answers
from tests.builders import NOON

SETTINGS = StorySettings(Grouping([], 0.5), rumor=[1, 0], veracity=[1, 0])
EVEN = Probabilities(0.5, 1 / 3, 1 / 3, 1 / 3)


def claim(text):
    return Claim.of(text, NOON, np.array([1, 0], np.float32))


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
    once, often = (pool([*[loud] * n, quiet], [], SETTINGS) for n in (1, 50))
    assert often == pytest.approx(once)
    assert once.p_rumor == pytest.approx(0.75)


def test_verdicts_move_the_figures_of_their_story():
    def p_false(*verdicts):
        return pool([Member("a", EVEN)], verdicts, SETTINGS).p_false

    assert p_false("false") > p_false("false", "true") > p_false() == 1 / 3 > p_false("true")


@pytest.mark.parametrize(
    ("other", "is_word_for_word", "is_copy"),
    [
        ("the BRIDGE has  collapsed!!", True, True),
        ("RT @someone: The bridge has collapsed.", True, True),
        ("The bridge has collapsed?", False, True),
        ("\N{CROSS MARK} The bridge has collapsed", False, True),
        ("The bridge has collapsed https://example.org/another-picture #news", False, True),
        ("The bridge has not collapsed", False, False),
        ("The tunnel has collapsed", False, False),
    ],
)
def test_which_posts_are_copies(other, is_word_for_word, is_copy):
    original = "The bridge has collapsed"
    assert (fingerprint(other) == fingerprint(original)) == is_word_for_word
    assert (wording(other) == wording(original)) == is_copy


def test_a_few_words_have_no_copies_in_any_script():
    assert [wording(text) for text in ("", "Look at this", "看这个", "यह देखो जल्दी")] == [None] * 4
    assert wording("大坝已经垮塌请大家撤离")


@given(st.text() | st.sampled_from(["RT @a: It is so, #b https://c.test/D @e 大坝 ok?"]))
def test_the_migration_digests_claims_as_the_pipeline_does(text):
    migration = import_module("migrations.versions.0007_verdicts_cover_threads")
    bare = migration.RETWEET.sub("", text)
    assert migration._fingerprint(bare) == fingerprint(text)
    assert migration._wording(bare) == wording(text)


def test_a_quotation_is_a_whole_post_or_a_long_run_of_its_words():
    long = "one two three four five six seven eight nine ten"
    assert quoted_spans("They say: the DAM has burst, run", "The dam has burst!") == [(10, 27)]
    assert quoted_spans("So two three four five six seven eight nine, no", long) == [(3, 43)]
    assert quoted_spans("two three four", long) == quoted_spans("two", "") == []


def test_calibration_figures_by_hand():
    shares = np.array([[0.75, 0.25]] * 4)
    answers = Answers("ab", shares, shares * 0 + 0.5, np.array([0, 0, 1, 1]), np.array(["e"] * 4))
    figures = answers.full()
    assert [figures[n] for n in ("calibration_error", "brier", "prior_brier")] == [0.25, 0.625, 0.5]
