"""The baseline: StA-HiTPLAN at the paper's size, run over the whole thread for every reply."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from models.conversation.post import Post
from models.conversation.scores import NON_RUMOR, VERACITIES
from models.conversation.structure import locate
from models.conversation.thread import Thread
from models.khoo.config import preset
from models.khoo.model import ThreadClassifier
from models.khoo.network import Shapes
from models.khoo.words import UNKNOWN, Texts, tokenize

WORD_WIDTH = 300
MAX_WORDS = 20_000


def paper_model(posts: Iterable[Post]) -> ThreadClassifier:
    """Build the paper's model, untrained, since the weights make no difference to the time."""
    sizes, _ = preset("paper", "sta-hitplan", time_delay=True, epochs=None)
    words = dict.fromkeys(t.word for post in posts for t in tokenize(post.text, sizes.max_tokens))
    vocabulary = [UNKNOWN, *words][:MAX_WORDS]
    model = ThreadClassifier.untrained(sizes, vocabulary, WORD_WIDTH, [*VERACITIES, NON_RUMOR])
    model.network.eval()
    return model


def prefixes(threads: Iterable[Thread]) -> list[tuple[Thread, int]]:
    """Pair each reply's thread with its length up to that reply, in order of length."""
    every = ((thread, n) for thread in threads for n in range(2, len(thread.timeline) + 1))
    return sorted(every, key=lambda prefix: prefix[1])


@torch.inference_mode()
def rescore_each(model: ThreadClassifier, replies: Sequence[tuple[Thread, int]]) -> None:
    """Score the whole thread anew for each reply, in float32 with posts padded to 35 tokens."""
    sizes, network = model.network.sizes, model.network
    for thread, n_posts in replies:
        posts = thread.timeline[: min(n_posts, sizes.max_posts)]
        words = model.vocabulary.encode([tokenize(post.text, sizes.max_tokens) for post in posts])
        ids = np.zeros((len(posts), sizes.max_tokens), np.int64)
        ids[np.arange(sizes.max_tokens) < words.lengths[:, None]] = words.ids
        vectors, _ = network.read(Texts(ids.flatten(), np.full(len(posts), sizes.max_tokens)))
        shapes = Shapes(*locate(thread, range(len(posts))), np.array([len(posts)]))
        network(vectors, shapes).logits.softmax(1).tolist()
