"""The slow half of training: readers and what they make of every post. All of it is resumable."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save, save_file
from torch import Tensor

from models.atomic_write import replacing
from models.nn.encoder import ENCODER, Encoder
from models.options import Options
from models.progress import Track
from models.resuming import work_key
from models.streaming.config import StreamConfig
from models.streaming.reader import PostReader
from models.streaming.training.examples import Example, post_vectors, read_rows
from models.streaming.training.shared_states import SharedStates
from models.streaming.training.stance import distil_reader, fit_reader

DEFAULT_EPOCHS = 2


@dataclass(frozen=True)
class Recipe:
    # Of the thread layers.
    epochs: int
    seed: int
    # Holds what is done so far. Running again with the same folder resumes.
    work: Path
    device: torch.device
    track: Track

    @classmethod
    def of(cls, options: Options, work: Path, device: torch.device, track: Track) -> Self:
        return cls(options.epochs or DEFAULT_EPOCHS, options.seed, work, device, track)


class Readers:
    """Trains and runs post readers of one size. `threads` are those to be read whole."""

    def __init__(self, config: StreamConfig, threads: Sequence[Example], recipe: Recipe) -> None:
        self.config = config
        self.recipe = recipe
        self.texts = [text for example in threads for text in example.texts]
        recipe.work.mkdir(parents=True, exist_ok=True)

    @cached_property
    def states(self) -> SharedStates:
        encoder, depth = Encoder(ENCODER, self.recipe.device), self.config.shared_layers
        # Embeddings alone are looked up sooner than they are read from a file.
        states = SharedStates(
            encoder, depth, self.recipe.work if depth else None, self.recipe.track
        )
        states.load(self.texts)
        return states

    def claims(self, examples: Sequence[Example]) -> dict[Example, Tensor]:
        texts = [example.text(0) for example in examples]
        if not texts:
            return {}
        saved = self._resumed("claims", texts, lambda: {"claims": self.states.claims(texts)})
        return dict(zip(examples, saved["claims"], strict=True))

    def train(
        self,
        known: Sequence[Example],
        scope: str,
        opinions: dict[Example, NDArray[np.float32]] | None = None,
    ) -> PostReader:
        """Train a reader on the known stances and, given a teacher's opinions, on those too."""

        def fit() -> dict[str, Tensor]:
            states = self.states
            torch.manual_seed(self.recipe.seed)
            if opinions is None:
                return fit_reader(known, states, scope).state_dict()
            return distil_reader(known, opinions, states, scope).state_dict()

        inputs = (
            part
            for example in known
            for part in (example.event, example.texts, example.parents, example.stances)
        )
        teacher = (opinions or {}).values()
        reader = PostReader(self.config)
        reader.load_state_dict(self._resumed("reader", [self.recipe.seed, *inputs, *teacher], fit))
        return reader.to(self.recipe.device).eval()

    def rows(
        self, reader: PostReader, examples: Sequence[Example]
    ) -> dict[Example, NDArray[np.void]]:
        texts = [text for example in examples for text in example.texts]
        saved = self._resumed(
            "vectors",
            [save(reader.state_dict()), texts],
            lambda: {"vectors": post_vectors(reader, self.states, texts)},
        )
        return dict(zip(examples, read_rows(reader, examples, saved["vectors"]), strict=True))

    def _resumed(
        self, kind: str, inputs: Iterable[object], make: Callable[[], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        digest = hashlib.sha256()
        for part in inputs:
            digest.update(
                bytes(part) if isinstance(part, bytes | np.ndarray) else repr(part).encode()
            )
        path = self.recipe.work / f"{kind}-{work_key(digest.hexdigest())}.safetensors"
        if not path.exists():
            tensors = make()
            with replacing(path) as draft:
                save_file(tensors, draft)
        return load_file(path)
