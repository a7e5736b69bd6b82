"""The sizes of the streaming model."""

from dataclasses import dataclass

from models.nn.encoder import ENCODER, ENCODER_WIDTH


@dataclass(frozen=True)
class StreamConfig:
    encoder: str = ENCODER
    # A post goes through so many of the encoder's frozen layers, and then through the reader's own.
    shared_layers: int = 3
    own_layers: int = 3
    reader_width: int = ENCODER_WIDTH
    stance_width: int = 128
    # The rest describes the layers that attend from post to post.
    width: int = 32
    n_layers: int = 1
    n_heads: int = 2
    # A post attends to the source and to this many posts, ending with itself.
    window: int = 16
    dropout: float = 0.1


# The reader that ships. It learns from one of the full size.
STUDENT = StreamConfig(shared_layers=0, own_layers=2, reader_width=128)
