from collections import Counter

import pytest

from models.conversation.structure import locate
from models.conversation.thread import build_threads
from stream.formats.datasets.reading import read_corpus
from tests.labelled import twitter15_record, write_fold, write_table


def test_twitter15_gives_its_tree_order_and_delays(tmp_path):
    record = {
        "id_": "7",
        "label": 3,
        "tweets": ["a &amp; b", "first", "second", "orphan"],
        "time_delay": [0, 2, 2, 99],
        # With a row and a column for a tweet that is not there. Only the row of "first" says
        # that "second" answers it.
        "structure": [
            [4, 1, 3, 5, 1],
            [0, 4, 1, 5, 3],
            [2, 5, 4, 5, 3],
            [5, 5, 5, 4, 0],
            [0, 2, 2, 1, 4],
        ],
    }
    write_fold(tmp_path, 3, [record], "twitter16")
    corpus = read_corpus([tmp_path], pytest.fail)
    [thread] = build_threads(corpus.posts)
    assert [post.text for post in thread.timeline] == ["a & b", "first", "second", "orphan"]
    assert [part.tolist() for part in locate(thread, range(4))] == [[-1, 0, 1, -1], [0, 2, 2, 99]]
    assert (corpus.veracity, corpus.folds) == ({"twitter16-7": None}, {"twitter16-7": 3})


def test_label_0_is_false_in_twitter15_true_in_pheme_and_refused_elsewhere(tmp_path):
    for data_set in ("twitter15", "pheme", "renamed"):
        write_fold(tmp_path, 0, [twitter15_record("1", 0, ["a claim"])], data_set)
    problems = []
    assert read_corpus([tmp_path], problems.append).veracity == {
        "twitter15-1": "false",
        "pheme-1": "true",
    }
    assert ["folder named twitter15" in problem for problem in problems] == [True]


def test_a_bad_line_costs_only_itself(tmp_path):
    good = twitter15_record("1", 0, ["a claim", "a reply"])
    path = write_fold(tmp_path, 0, [good | {"label": 9}, good | {"time_delay": [0]}, {}, good])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b'\r\n{"id_')
    problems = []
    assert len(read_corpus([tmp_path], problems.append).posts) == 2
    assert [problem.split(":")[1] for problem in problems] == ["1", "2", "3", "6"]


def test_the_covid_set_with_its_quirks(tmp_path):
    folder, time = tmp_path / "twitter", "Sun Mar 01 10:0{}:00 +0000 2020".format
    claims = [[1, "F", "garlic cures it", 55], [2, "T", "same source", 55], [3, "?", "odd", 56]]
    write_table(folder / "Twitter.csv", [["No.", "label", "content", "source"], *claims])
    replies = [
        ["misspelt", time(2), "suppoet"],
        ["no stance", time(1), ""],
        ["misspelt", time(2), "support"],
        [f"lost its comma?{time(3)}", "0", "query"],
        ["a scrap", "", ""],
    ]
    for name in ("55.csv", "99.csv"):
        write_table(folder / name, [["comment", "time", "Unnamed: 8"], *replies])
    problems = []
    corpus = read_corpus([tmp_path], problems.append)
    answered, alone = build_threads(corpus.posts)
    assert [(post.text, corpus.stances.get(post.id)) for post in answered.timeline] == [
        ("garlic cures it", None),
        ("no stance", None),
        ("misspelt", "support"),
        ("lost its comma?", "query"),
    ]
    assert (len(alone.timeline), list(corpus.veracity.values())) == (1, ["false", "true"])
    assert problems == [f"{folder}/Twitter.csv:4: the label is not T, F or U"]


def test_the_published_twitter15_16_and_covid_sets(public_data):
    paths = [public_data / f"{name}.tar.xz" for name in ("twitter15-16-plan", "covid19-rumor")]
    corpus = read_corpus(paths, pytest.fail)
    threads = build_threads(corpus.posts)
    assert Counter(corpus.events[thread.id] for thread in threads if thread.source) == {
        "twitter15": 1403,
        "twitter16": 754,
        "pheme": 238,
        "covid": 2705,
    }
    sizes = Counter(corpus.events[post.root_id] for post in corpus.posts)
    assert (sizes["twitter15"], sizes["twitter16"]) == (43_511, 20_247)
    assert sum(t.id.startswith("covid") and len(t.timeline) > 1 for t in threads) <= 1342
    assert len(corpus.stances) == 32_876
