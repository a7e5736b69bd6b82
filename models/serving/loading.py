"""From model folders to the pair of models that scores threads."""

from dataclasses import dataclass
from pathlib import Path

import torch

from models.architectures import SHIPPED_MODEL, STANCE_ARCHITECTURES, VERACITY_ARCHITECTURES
from models.claims.settings import StorySettings
from models.errors import RumorwatchError
from models.saved_model import SavedModel, damage_explained, read_card, read_model
from models.serving.model import Model
lazy from models.aker.serving import AkerModel
lazy from models.khoo.serving import WholeThreadModel
lazy from models.streaming.model import Trained
lazy from models.streaming.serving import StreamModel

# The architectures that can do each job, and the setting for a model that cannot.
JOBS = {
    "veracity": (VERACITY_ARCHITECTURES, "RUMORWATCH_STANCE_MODEL"),
    "stance": (STANCE_ARCHITECTURES, "RUMORWATCH_MODEL"),
}


@dataclass(frozen=True)
class Models:
    """The model that tells veracity and the one that tells stance, which may be the same."""

    name: str
    veracity: Model
    stance: Model
    device: torch.device

    @property
    def stories(self) -> StorySettings:
        """The settings for stories: the veracity model's own, or else the shipped model's."""
        own = self.veracity.stories
        return own or StorySettings.parse(read_card(SHIPPED_MODEL)["config"]["stories"])

    @property
    def distinct(self) -> list[Model]:
        return [self.veracity] if self.stance is self.veracity else [self.veracity, self.stance]


def load_models(device: torch.device, model: Path | None, stance_model: Path | None) -> Models:
    """Load the models in these folders. The shipped model does whichever job is left."""
    name, arch, veracity = _load(model, "veracity", device)
    if arch in STANCE_ARCHITECTURES and not stance_model:
        return Models(name, veracity, veracity, device)
    stance_name, _, stance = _load(stance_model, "stance", device)
    return Models(f"{name}+{stance_name}", veracity, stance, device)


def _load(folder: Path | None, job: str, device: torch.device) -> tuple[str, str, Model]:
    """Load a folder's model for one job, and return its name, its architecture and itself."""
    folder = folder or SHIPPED_MODEL
    saved, (able, other_setting) = read_model(folder), JOBS[job]
    if saved.arch not in able:
        raise RumorwatchError(
            f"The model in {folder} does not tell {job}; name it in {other_setting}."
        )
    with damage_explained(folder):
        return saved.name, saved.arch, _serve(saved, device)


def _serve(saved: SavedModel, device: torch.device) -> Model:
    if saved.arch == "stream":
        return StreamModel(Trained.restore(saved), device)
    if saved.arch == "aker":
        return AkerModel(saved)
    return WholeThreadModel(saved, device)
