"""The scorer that the settings ask for."""

from typing import TYPE_CHECKING

from rumorwatch.settings import Settings

if TYPE_CHECKING:
    from models.serving.predictor import Predictor


def configured_predictor(settings: Settings) -> Predictor:
    # Imported late, so that a wrong path is refused before torch has loaded.
    from models.nn.device import choose_device
    from models.serving.loading import load_models
    from models.serving.predictor import Predictor

    device = choose_device(settings.device)
    return Predictor(load_models(device, settings.model, settings.stance_model))
