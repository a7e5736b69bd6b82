"""Threads in the form that the networks train on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from models.conversation.structure import locate, parents_among
from models.conversation.thread import Thread
from models.khoo.config import Sizes
from models.khoo.network import Shapes
from models.khoo.words import Texts, Token, Vocabulary, tokenize
from models.nn.attention import starts_of

WORD_DROPOUT = 0.3


class Example(NamedTuple):
    texts: Texts
    shapes: Shapes


def tokens_of(thread: Thread, sizes: Sizes) -> list[list[Token]]:
    return [tokenize(post.text, sizes.max_tokens) for post in thread.timeline[: sizes.max_posts]]


def make_example(vocabulary: Vocabulary, thread: Thread, posts: list[list[Token]]) -> Example:
    shapes = Shapes(*locate(thread, range(len(posts))), np.array([len(posts)]))
    return Example(vocabulary.encode(posts), shapes)


def joined(examples: Sequence[Example]) -> Example:
    texts, shapes = zip(*examples, strict=True)
    return Example(
        Texts(*map(np.concatenate, zip(*texts, strict=True))),
        Shapes(*map(np.concatenate, zip(*shapes, strict=True))),
    )


def thinned(example: Example) -> Example:
    """One thread with a random part of its replies and words, so that none is learnt by heart.

    The number of posts is about uniform on a log scale, so short threads and long ones both occur.
    """
    (ids, lengths), (parents, time_bins, _) = example
    posts = (torch.rand(len(lengths)) < len(lengths) ** (float(torch.rand(())) - 1)).numpy()
    posts[0] = True
    ids, lengths = ids[np.repeat(posts, lengths)], lengths[posts]
    starts = starts_of(lengths)
    words = (torch.rand(len(ids)) >= WORD_DROPOUT).numpy()
    # No post is left without a word.
    words[starts] |= ~np.logical_or.reduceat(words, starts)
    return Example(
        Texts(ids[words], np.add.reduceat(words, starts)),
        Shapes(parents_among(parents, posts), time_bins[posts], np.array([len(lengths)])),
    )
