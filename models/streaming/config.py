"""The sizes of the streaming model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StreamConfig:
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    encoder_width: int = 384
    width: int = 128
    n_layers: int = 2
    n_heads: int = 4
    # A post attends to the source and to this many posts, ending with itself.
    window: int = 16
    dropout: float = 0.2
