"""The trained layers above the frozen encoder. Training and serving run this same code."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.conversation.scores import STANCES, VERACITIES
from models.conversation.structure import N_TIME_BINS
from models.nn.attention import AttentionLayer, sinusoids
from models.nn.encoder import ENCODER_WIDTH
from models.streaming.config import StreamConfig
from models.streaming.cues import N_CUES, Role
from models.streaming.layout import Batch, Relation
from models.streaming.reader import PostReader
from models.streaming.tally import N_TALLIES

# The rumor logit, then one for each veracity.
N_LOGITS = 1 + len(VERACITIES)
# Bounds the pooling logits, so that the running softmax is two plain sums that cannot overflow.
MAX_SALIENCE_LOGIT = 4.0


class StreamNetwork(nn.Module):
    """A thread's logits are a sum of three: of its claim, its tallies and its posts' votes."""

    def __init__(self, config: StreamConfig) -> None:
        super().__init__()
        self.config = config
        self.reader = PostReader(config)
        self.claim = nn.Linear(ENCODER_WIDTH, N_LOGITS)
        self.tally = nn.Linear(N_TALLIES, N_LOGITS)
        self.thread = ThreadLayers(config)


class Step(NamedTuple):
    """The thread layers' output, with one row per post of the batch."""

    # [posts, layers, 2 * width], for later posts to attend to.
    keys_values: Tensor
    # [posts, 1 + N_LOGITS]: the post's salience, then its logits weighted by that.
    votes: Tensor


class ThreadLayers(nn.Module):
    """Attention from post to post. It sees stances and cues, as wording would be memorised."""

    def __init__(self, config: StreamConfig) -> None:
        super().__init__()
        self.stance = nn.Linear(len(STANCES), config.width)
        self.cues = nn.Linear(N_CUES, config.width, bias=False)
        self.role = nn.Embedding(len(Role), config.width)
        self.time = nn.Embedding.from_pretrained(sinusoids(N_TIME_BINS, config.width))
        self.layers = nn.ModuleList(
            AttentionLayer(config.width, config.n_heads, len(Relation), config.dropout, nn.GELU())
            for _ in range(config.n_layers)
        )
        self.norm = nn.LayerNorm(config.width)
        self.salience = nn.Linear(config.width, 1)
        self.heads = nn.Linear(config.width, N_LOGITS)
        for table in (self.role, self.cues):
            nn.init.normal_(table.weight, std=0.3)
        # Stance has to be heard above the time's embedding, which is about 1 in size.
        nn.init.normal_(self.stance.weight, std=2)

    def forward(self, batch: Batch, context: Tensor | None = None) -> Step:
        """Compute each post's vote. `context` is the cached `keys_values` of earlier posts."""
        posts = (
            self.stance(batch.stance_shares)
            + self.cues(batch.cues)
            + self.role(batch.roles)
            + self.time(batch.time_bins)
        )
        keys_values, layout = [], batch.layout
        for depth, layer in enumerate(self.layers):
            posts, layer_keys_values, _ = layer(
                posts, layout, None if context is None else context[:, depth]
            )
            keys_values.append(layer_keys_values)
        posts = self.norm(posts)
        salience = torch.exp(
            MAX_SALIENCE_LOGIT * torch.tanh(self.salience(posts) / MAX_SALIENCE_LOGIT)
        )
        # The heads are linear, so pooling their outputs equals applying them to the pooled post.
        votes = torch.cat([salience, salience * self.heads(posts)], dim=1)
        return Step(torch.stack(keys_values, dim=1), votes)


def pooled_logits(vote_totals: Tensor) -> Tensor:
    """Attention pooling, given the sums of the votes over each prefix of a thread."""
    return vote_totals[..., 1:] / vote_totals[..., :1]


def probabilities(logits: Tensor) -> Tensor:
    return torch.cat([logits[..., :1].sigmoid(), logits[..., 1:].softmax(-1)], dim=-1)
