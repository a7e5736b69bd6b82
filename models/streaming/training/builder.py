"""Building one size of the streaming model from any part of the material."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from models.architectures import SHIPPED_MODEL
from models.saved_model import read_model
from models.streaming.config import STUDENT, StreamConfig
from models.streaming.model import Trained
from models.streaming.reader import PostReader
from models.streaming.training.examples import Example
from models.streaming.training.heads import Heads
from models.streaming.training.material import Material
from models.streaming.training.readers import Readers, Recipe
from models.streaming.training.threads import Heard, hear


@dataclass
class Builder:
    """Trains the parts of a streaming model. Given a teacher, it trains the small reader."""

    material: Material
    recipe: Recipe
    teacher: Builder | None = None
    # Takes the shipped reader as it is.
    is_borrowing: bool = False

    @property
    def config(self) -> StreamConfig:
        return STUDENT if self.teacher or self.is_borrowing else StreamConfig()

    @cached_property
    def readers(self) -> Readers:
        return Readers(self.config, self.material.threads, self.recipe)

    @cached_property
    def claims(self) -> dict[Example, Tensor]:
        if self.teacher:
            return self.teacher.claims
        parts = self.material.threads, self.material.written_claims
        return {e: claim for part in parts for e, claim in self.readers.claims(part).items()}

    def reader(self, known: Material, scope: str) -> PostReader:
        if self.teacher:
            rows = self.teacher.rows(self.teacher.reader(known, scope))
            tested = {example.thread.id for example in known.held_out_stance}
            opinions = {
                e: rows[e]["stance_shares"] for e in known.threads if e.thread.id not in tested
            }
            return self.readers.train(
                known.stance + known.written, f"{scope}, from the teacher", opinions
            )
        if self.is_borrowing:
            shipped = Trained.restore(read_model(SHIPPED_MODEL))
            return shipped.network.reader.to(self.recipe.device)
        return self.readers.train(known.stance + known.written, scope)

    def rows(self, reader: PostReader) -> dict[Example, NDArray[np.void]]:
        return self.readers.rows(reader, self.material.threads)

    def heard(self, reader: PostReader) -> dict[Example, Heard]:
        rows = self.rows(reader)
        return {e: hear(e, self.claims[e], rows[e], self.config) for e in self.material.threads}

    def model(self, reader: PostReader, heard: list[Heard], scope: str, repeat: int = 0) -> Trained:
        written = {example: self.claims[example] for example in self.material.written_claims}
        recipe = replace(self.recipe, seed=self.recipe.seed + repeat)
        return Heads(self.config, written, recipe).fit(reader, heard, scope)
