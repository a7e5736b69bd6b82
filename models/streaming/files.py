"""A model on disk: a folder with model.json and weights.safetensors."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch

from models.errors import RumorwatchError
from models.streaming.config import StreamConfig
from models.streaming.network import StreamNetwork

FORMAT = 1
SHIPPED_MODEL = Path(__file__).parent.parent / "shipped"


def save_model(network: StreamNetwork, folder: Path, report: dict[str, Any]) -> None:
    card = {"format": FORMAT, "arch": "stream", "config": asdict(network.config), "report": report}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.safetensors").write_bytes(safetensors.torch.save(network.state_dict()))
    (folder / "model.json").write_text(json.dumps(card, indent=2) + "\n")


def load_model(folder: Path | None = None) -> tuple[str, StreamNetwork]:
    """Return the model's name, which changes whenever its scores can, and its network."""
    folder = folder or SHIPPED_MODEL
    try:
        card = json.loads((folder / "model.json").read_bytes())
        if card["format"] > FORMAT:
            raise RumorwatchError(f"The model in {folder} needs a newer version of rumorwatch.")
        weights = (folder / "weights.safetensors").read_bytes()
        network = StreamNetwork(StreamConfig(**card["config"]))
        network.load_state_dict(safetensors.torch.load(weights))
    except OSError as error:
        raise RumorwatchError(
            f"Cannot read the model file {error.filename}: {error.strerror}."
        ) from error
    except (ValueError, LookupError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise RumorwatchError(
            f"The model in {folder} is damaged or not a rumorwatch model."
        ) from error
    digest = hashlib.sha256(json.dumps(card["config"], sort_keys=True).encode() + weights)
    return f"{card['arch']}-{digest.hexdigest()[:6]}", network.eval()
