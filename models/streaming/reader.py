"""Reading one post: its vector from its tokens alone, and its stance given what it answers."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.conversation.scores import STANCES
from models.nn.encoder import ENCODER_WIDTH, through, token_layer, word_mask
from models.nn.matmul import Linear
from models.streaming.config import StreamConfig
from models.streaming.cues import N_STANCE_CUES, Role


class Exchange(NamedTuple):
    """The stance head's inputs, a row per post. The source stands in for a missing parent."""

    vectors: Tensor
    parent_vectors: Tensor
    source_vectors: Tensor
    roles: Tensor
    cues: Tensor


class PostReader(nn.Module):
    def __init__(self, config: StreamConfig) -> None:
        super().__init__()
        width, hidden = config.reader_width, config.stance_width
        self.narrow = nn.Identity() if width == ENCODER_WIDTH else Linear(ENCODER_WIDTH, width)
        self.layers = nn.ModuleList(token_layer(width) for _ in range(config.own_layers))
        self.word_attention = nn.Sequential(nn.Linear(width, 32), nn.Tanh(), nn.Linear(32, 1))
        self.stance = StanceHead(width, hidden, config.dropout)

    def pool(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """From the shared layers' states to each post's vector, and the weight of each token."""
        states = through(self.layers, self.narrow(states), mask)
        scores = self.word_attention(states).squeeze(-1)
        weights = scores.masked_fill(~word_mask(mask), -torch.inf).softmax(-1)
        vectors = torch.einsum("pt,ptd->pd", weights, states)
        return F.layer_norm(vectors, vectors.shape[-1:]), weights


class StanceHead(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.own = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, hidden))
        self.likeness = nn.Linear(2, hidden)
        self.role = nn.Embedding(len(Role), hidden)
        self.context = nn.Linear(N_STANCE_CUES + 2 * len(STANCES), hidden, bias=False)
        self.head = nn.Sequential(nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, len(STANCES)))
        nn.init.normal_(self.role.weight, std=0.3)
        nn.init.normal_(self.context.weight, std=0.5)

    def forward(self, exchange: Exchange) -> Tensor:
        # Of the posts answered, only tone and likeness go in. Their topic would be learnt by heart.
        answered = torch.stack([exchange.parent_vectors, exchange.source_vectors], dim=1)
        likeness = F.cosine_similarity(exchange.vectors[:, None], answered, dim=-1)
        tones = self.head(self.own(answered)).softmax(-1).flatten(1).detach()
        logits: Tensor = self.head(
            self.own(exchange.vectors)
            + self.likeness(likeness)
            + self.role(exchange.roles)
            + self.context(torch.cat([exchange.cues[:, :N_STANCE_CUES], tones], dim=1))
        )
        return logits
