"""Serving the feature classifier, which tells a post's stance from the post alone."""

from collections.abc import Sequence

import numpy as np

from models.aker.features import Describer
from models.aker.model import restore
from models.conversation.post import Post
from models.conversation.scores import STANCES
from models.saved_model import SavedModel
from models.serving.model import STANCE_COLUMNS, Model, Reading, Stretch


class AkerModel(Model):
    reading_width = len(STANCES)
    columns = STANCE_COLUMNS

    def __init__(self, saved: SavedModel) -> None:
        self.describer = Describer(saved.tensors["centres"].numpy())
        self.classifier = restore(saved)

    def read(self, posts: Sequence[Post], batch_size: int) -> list[Reading]:
        stances = self.classifier.predict(list(self.describer.describe(posts)))
        return [Reading(np.equal(STANCES, stance).astype(np.float32)) for stance in stances]

    def advance(self, stretches: Sequence[Stretch]) -> None:
        for memory, start, stop in stretches:
            rows = memory.rows
            rows["stance"][start:stop] = rows["vector"][start:stop].argmax(axis=1)
