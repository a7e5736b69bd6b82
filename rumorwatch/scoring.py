"""The predictor that the settings ask for."""

from rumorwatch.settings import Settings
lazy from models.nn.device import choose_device
lazy from models.serving.loading import load_models
lazy from models.serving.predictor import Predictor


def configured_predictor(settings: Settings) -> Predictor:
    device = choose_device(settings.device)
    return Predictor(load_models(device, settings.model, settings.stance_model))
