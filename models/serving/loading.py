"""From model folders to the pair of models that scores threads."""

from dataclasses import dataclass
from pathlib import Path

import torch

from models.architectures import STANCE_ARCHITECTURES, VERACITY_ARCHITECTURES
from models.errors import RumorwatchError
from models.files import SHIPPED_MODEL, SavedModel, damage_explained, read_model
from models.serving.model import Model


@dataclass(frozen=True)
class Models:
    """One model may be both."""

    name: str
    veracity: Model
    stance: Model
    device: torch.device

    @property
    def distinct(self) -> list[Model]:
        return [self.veracity] if self.stance is self.veracity else [self.veracity, self.stance]


def load_models(device: torch.device, model: Path | None, stance_model: Path | None) -> Models:
    """The shipped model does whichever job is left to it."""
    model = model or SHIPPED_MODEL
    veracity = read_model(model)
    if veracity.arch not in VERACITY_ARCHITECTURES:
        raise RumorwatchError(
            f"The model in {model} tells only stance; name it in RUMORWATCH_STANCE_MODEL."
        )
    with damage_explained(model):
        name, served = veracity.name, serve(veracity, device)
    if veracity.arch in STANCE_ARCHITECTURES and not stance_model:
        return Models(name, served, served, device)

    stance_model = stance_model or SHIPPED_MODEL
    stance = read_model(stance_model)
    if stance.arch not in STANCE_ARCHITECTURES:
        raise RumorwatchError(
            f"The model in {stance_model} does not tell stance; name it in RUMORWATCH_MODEL."
        )
    with damage_explained(stance_model):
        return Models(f"{name}+{stance.name}", served, serve(stance, device), device)


def serve(saved: SavedModel, device: torch.device) -> Model:
    # Each kind of model has heavy libraries of its own.
    if saved.arch == "stream":
        from models.streaming.serving import StreamModel

        return StreamModel(saved, device)
    if saved.arch == "aker":
        from models.aker.serving import AkerModel

        return AkerModel(saved)
    from models.khoo.serving import WholeThreadModel

    return WholeThreadModel(saved, device)
