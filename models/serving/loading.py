"""From model folders to the pair of models that scores threads."""

from dataclasses import dataclass
from pathlib import Path

import torch

from models.architectures import SHIPPED_MODEL, STANCE_ARCHITECTURES, VERACITY_ARCHITECTURES
from models.claims.settings import StorySettings
from models.errors import RumorwatchError
from models.saved_model import SavedModel, damage_explained, read_card, read_model
from models.serving.model import Model

# The architectures that can do each job, and the setting for a model that cannot.
JOBS = {
    "veracity": (VERACITY_ARCHITECTURES, "RUMORWATCH_STANCE_MODEL"),
    "stance": (STANCE_ARCHITECTURES, "RUMORWATCH_MODEL"),
}


@dataclass(frozen=True)
class Models:
    """One model may be both."""

    name: str
    veracity: Model
    stance: Model
    device: torch.device

    @property
    def stories(self) -> StorySettings:
        """A model that brings no settings for them borrows the shipped one's."""
        own = self.veracity.stories
        return own or StorySettings.parse(read_card(SHIPPED_MODEL)["config"]["stories"])

    @property
    def distinct(self) -> list[Model]:
        return [self.veracity] if self.stance is self.veracity else [self.veracity, self.stance]


def load_models(device: torch.device, model: Path | None, stance_model: Path | None) -> Models:
    """The shipped model does whichever job is left to it."""
    name, arch, veracity = _load(model, "veracity", device)
    if arch in STANCE_ARCHITECTURES and not stance_model:
        return Models(name, veracity, veracity, device)
    stance_name, _, stance = _load(stance_model, "stance", device)
    return Models(f"{name}+{stance_name}", veracity, stance, device)


def _load(folder: Path | None, job: str, device: torch.device) -> tuple[str, str, Model]:
    """Return the model's name and architecture too."""
    folder = folder or SHIPPED_MODEL
    saved, (able, other_setting) = read_model(folder), JOBS[job]
    if saved.arch not in able:
        raise RumorwatchError(
            f"The model in {folder} does not tell {job}; name it in {other_setting}."
        )
    with damage_explained(folder):
        return saved.name, saved.arch, _serve(saved, device)


def _serve(saved: SavedModel, device: torch.device) -> Model:
    # Each kind of model has heavy libraries of its own.
    if saved.arch == "stream":
        from models.streaming.model import Trained
        from models.streaming.serving import StreamModel

        return StreamModel(Trained.restore(saved), device)
    if saved.arch == "aker":
        from models.aker.serving import AkerModel

        return AkerModel(saved)
    from models.khoo.serving import WholeThreadModel

    return WholeThreadModel(saved, device)
