"""A network with its vocabulary and classes, and the form in which that is saved."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

from models.architectures import TREE_BASELINES
from models.khoo.config import Sizes
from models.khoo.network import ThreadNetwork
from models.khoo.plan import Plan
from models.khoo.rvnn import RecursiveNetwork
from models.khoo.words import Vocabulary
from models.saved_model import SavedModel


@dataclass(frozen=True)
class ThreadClassifier:
    network: ThreadNetwork
    vocabulary: Vocabulary
    # The veracities and, if it was trained on any, non-rumor.
    classes: Sequence[str]

    @classmethod
    def untrained(
        cls, sizes: Sizes, words: Sequence[str], word_width: int, classes: Sequence[str]
    ) -> Self:
        kind = RecursiveNetwork if sizes.arch in TREE_BASELINES else Plan
        return cls(kind(sizes, len(words), word_width, len(classes)), Vocabulary(words), classes)

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        sizes, word_width = Sizes(**saved.config["sizes"]), saved.tensors["words.weight"].shape[1]
        model = cls.untrained(sizes, saved.vocabulary, word_width, saved.config["classes"])
        model.network.eval().load_state_dict(saved.tensors)
        return model

    def saved(self) -> SavedModel:
        sizes = self.network.sizes
        config = {"sizes": asdict(sizes), "classes": list(self.classes)}
        return SavedModel(sizes.arch, config, self.network.state_dict(), self.vocabulary.words)
