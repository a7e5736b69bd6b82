"""A model on disk: a folder with model.json, weights.safetensors and perhaps vocabulary.json."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from models.architectures import ARCHITECTURES
from models.errors import RumorwatchError

FORMAT = 2


@dataclass(frozen=True)
class SavedModel:
    arch: str
    config: dict[str, Any]
    tensors: Mapping[str, Tensor]
    vocabulary: Sequence[str] = ()

    @property
    def name(self) -> str:
        """The architecture and a hash of the model, which changes whenever its scores can."""
        digest = hashlib.sha256(json.dumps(self.config, sort_keys=True).encode())
        digest.update(safetensors.torch.save(dict(self.tensors)))
        digest.update("\n".join(self.vocabulary).encode())
        return f"{self.arch}-{digest.hexdigest()[:6]}"


def save_model(model: SavedModel, folder: Path, report: dict[str, Any]) -> None:
    card = {"format": FORMAT, "arch": model.arch, "config": model.config, "report": report}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.safetensors").write_bytes(safetensors.torch.save(dict(model.tensors)))
    if model.vocabulary:
        (folder / "vocabulary.json").write_text(json.dumps(model.vocabulary))
    (folder / "model.json").write_text(json.dumps(card, indent=2) + "\n")


def read_card(folder: Path) -> Any:
    return json.loads((folder / "model.json").read_bytes())


def read_model(folder: Path) -> SavedModel:
    with damage_explained(folder):
        card = read_card(folder)
        if card["format"] > FORMAT or card["arch"] not in ARCHITECTURES:
            raise RumorwatchError(f"The model in {folder} needs a newer version of rumorwatch.")
        if card["format"] < FORMAT:
            raise RumorwatchError(
                f"The model in {folder} has format {card['format']}, which this version cannot "
                "read; train it again."
            )
        tensors = safetensors.torch.load((folder / "weights.safetensors").read_bytes())
        if card["arch"] == "stream":
            return SavedModel(card["arch"], card["config"], tensors)
        vocabulary = json.loads((folder / "vocabulary.json").read_bytes())
        return SavedModel(card["arch"], card["config"], tensors, vocabulary)


@contextmanager
def damage_explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RumorwatchError(
            f"Cannot read the model file {error.filename}: {error.strerror}."
        ) from error
    except (ValueError, LookupError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise RumorwatchError(
            f"The model in {folder} is damaged or not a rumorwatch model."
        ) from error
