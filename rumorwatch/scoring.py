"""The scorer that the settings ask for."""

from typing import TYPE_CHECKING

from rumorwatch.settings import Settings

if TYPE_CHECKING:
    from models.serving.scorer import Scorer


def configured_scorer(settings: Settings) -> "Scorer":
    # Imported late, so that a wrong path is refused before torch has loaded.
    from models.device import choose_device
    from models.serving.loading import load_models
    from models.serving.scorer import Scorer

    device = choose_device(settings.device)
    return Scorer(load_models(device, settings.model, settings.stance_model))
