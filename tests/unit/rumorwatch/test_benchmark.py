import pytest

from models.conversation.thread import build_threads
from rumorwatch.bench.feeding import Feed
from rumorwatch.bench.paper_way import paper_model, prefixes, rescore_each
from rumorwatch.bench.workload import copies, in_time_order, made_up_threads, sample
from tests.builders import assert_same_scores, conversation, scored_from_scratch


def test_the_baseline_encodes_35_tokens_of_every_post_for_every_reply():
    posts, n_rows = conversation("s", 4), []
    model = paper_model(posts)
    model.network.tokens.register_forward_pre_hook(lambda _, args: n_rows.append(len(args[0])))
    rescore_each(model, prefixes(build_threads(posts)))
    assert n_rows == [2 * 35, 3 * 35, 4 * 35]
    assert (model.network.sizes.width, len(model.network.posts.layers)) == (300, 12)


def test_what_is_timed_gives_the_real_scores(predictor):
    posts, feed = in_time_order(made_up_threads(100)), Feed(predictor)
    for start in range(0, len(posts), 7):
        feed.take(posts[start : start + 7])
    for id, expected in scored_from_scratch(predictor, posts).items():
        assert_same_scores(feed.states["bench", id], expected)


def test_a_sample_keeps_the_work_of_a_reply_and_a_copy_shares_no_id():
    def mean_prefix(threads):
        return sum(n for _, n in prefixes(threads)) / len(prefixes(threads))

    threads = made_up_threads(10_000)
    assert mean_prefix(sample(threads, 3000)) == pytest.approx(mean_prefix(threads), rel=0.2)
    more = copies(in_time_order(threads[:5]), "c")
    assert len(build_threads(next(more) + next(more))) == 10
