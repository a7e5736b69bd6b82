"""The trained layers above the frozen encoder. Training and serving run this same code."""

from dataclasses import asdict
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.attention import AttentionLayer, sinusoids
from models.files import SavedModel
from models.scores import STANCES, VERACITIES
from models.streaming.config import StreamConfig
from models.streaming.layout import Batch, Relation, Role
from models.structure import N_TIME_BINS

# The rumor logit, then one for each veracity.
N_LOGITS = 1 + len(VERACITIES)
# Bounds the pooling logits, so that the running softmax is two plain sums that cannot overflow.
MAX_SALIENCE_LOGIT = 4.0


class Step(NamedTuple):
    """One row per post of the batch."""

    stance_logits: Tensor
    # [posts, layers, 2 * width], for later posts to attend to.
    keys_values: Tensor
    # [posts, 1 + N_LOGITS]: the post's salience, then its logits weighted by that.
    votes: Tensor


class StreamNetwork(nn.Module):
    temperatures: Tensor

    def __init__(self, config: StreamConfig) -> None:
        super().__init__()
        self.config = config
        self.reader = PostReader(config)
        self.text = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(config.encoder_width, config.width)
        )
        self.stance = nn.Linear(len(STANCES), config.width)
        self.role = nn.Embedding(len(Role), config.width)
        self.time = nn.Embedding.from_pretrained(sinusoids(N_TIME_BINS, config.width))
        self.layers = nn.ModuleList(
            AttentionLayer(config.width, config.n_heads, len(Relation), config.dropout, nn.GELU())
            for _ in range(config.n_layers)
        )
        self.norm = nn.LayerNorm(config.width)
        self.salience = nn.Linear(config.width, 1)
        self.heads = nn.Linear(config.width, N_LOGITS)
        self.register_buffer("temperatures", torch.ones(N_LOGITS))
        nn.init.normal_(self.role.weight, std=0.2)

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        network = cls(StreamConfig(**saved.config))
        network.load_state_dict(saved.tensors)
        return network.eval()

    def saved(self) -> SavedModel:
        return SavedModel("stream", asdict(self.config), self.state_dict())

    def forward(self, batch: Batch, context: Tensor | None = None) -> Step:
        """`context` holds the cached `keys_values` of the spans' contexts, in order."""
        stance_logits = self.reader.stance(batch)
        posts = (
            self.text(batch.vectors)
            + self.stance(stance_logits.softmax(-1))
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
        votes = torch.cat([salience, salience * self.heads(posts) / self.temperatures], dim=1)
        return Step(stance_logits, torch.stack(keys_values, dim=1), votes)


def pooled_logits(vote_totals: Tensor) -> Tensor:
    """Attention pooling, given the sums of the votes over each prefix of a thread."""
    return vote_totals[..., 1:] / vote_totals[..., :1]


def probabilities(logits: Tensor) -> Tensor:
    return torch.cat([logits[..., :1].sigmoid(), logits[..., 1:].softmax(-1)], dim=-1)


class PostReader(nn.Module):
    """Pools a post's tokens by attention, and tells its stance from the pooled vectors."""

    def __init__(self, config: StreamConfig) -> None:
        super().__init__()
        self.word_attention = nn.Sequential(
            nn.Linear(config.encoder_width, 32), nn.Tanh(), nn.Linear(32, 1)
        )
        self.own = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(config.encoder_width, config.width)
        )
        self.likeness = nn.Linear(2, config.width)
        self.role = nn.Embedding(len(Role), config.width)
        self.head = nn.Sequential(
            nn.GELU(), nn.Dropout(config.dropout), nn.Linear(config.width, len(STANCES))
        )

    def pool(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return each post's vector, and the weight of each of its tokens."""
        weights = self.word_attention(tokens).squeeze(-1).masked_fill(~mask, -torch.inf).softmax(-1)
        vectors = torch.einsum("pt,ptd->pd", weights, tokens)
        return F.layer_norm(vectors, vectors.shape[-1:]), weights

    def stance(self, batch: Batch) -> Tensor:
        # Only the likeness to the context goes in. Its topic would be learnt by heart.
        context = torch.stack([batch.parent_vectors, batch.source_vectors], dim=1)
        likeness = F.cosine_similarity(batch.vectors[:, None], context, dim=-1)
        hidden = self.own(batch.vectors) + self.likeness(likeness) + self.role(batch.roles)
        logits: Tensor = self.head(hidden)
        return logits
