"""A streaming model as it is stored: its network, and the settings of its stories."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import torch
from torch import Tensor

from models.claims.settings import StorySettings
from models.saved_model import SavedModel
from models.streaming.config import StreamConfig
from models.streaming.network import StreamNetwork


@dataclass(frozen=True)
class Trained:
    network: StreamNetwork
    # None if the data had no stories to learn them from.
    stories: StorySettings | None

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        config = dict(saved.config)
        stories = config.pop("stories", None)
        if "own_layers" not in config:
            return cls(_from_format_1(config, dict(saved.tensors)).eval(), None)
        network = StreamNetwork(StreamConfig(**config))
        network.load_state_dict(saved.tensors)
        return cls(network.eval(), stories and StorySettings.parse(stories))

    def saved(self) -> SavedModel:
        """The reader's own layers, which are nearly all of the file, go in float16."""
        tensors = {
            name: tensor.half() if name.startswith("reader.layers.") else tensor
            for name, tensor in self.network.state_dict().items()
        }
        stories = {"stories": asdict(self.stories)} if self.stories else {}
        return SavedModel("stream", asdict(self.network.config) | stories, tensors)


def _from_format_1(config: dict[str, Any], tensors: dict[str, Tensor]) -> StreamNetwork:
    """The same function in today's network, with zeros for the inputs that it lacked."""
    sizes = {"reader_width": config.pop("encoder_width"), "stance_width": config["width"]}
    config |= sizes | {"once_per_account": False, "sees_text": True}
    network = StreamNetwork(StreamConfig(**config, shared_layers=6, own_layers=0))
    temperatures = tensors.pop("temperatures")
    tensors["heads.weight"] = tensors["heads.weight"] / temperatures[:, None]
    tensors["heads.bias"] = tensors["heads.bias"] / temperatures
    moved = {
        name: torch.zeros_like(tensor)
        for name, tensor in network.state_dict().items()
        if name.startswith(("claim.", "tally.", "thread.cues.", "reader.stance.context."))
    }
    for name, tensor in tensors.items():
        if not name.startswith("reader."):
            name = f"thread.{name.replace('text.1', 'text')}"
        elif not name.startswith("reader.word_attention."):
            name = name.replace("reader.", "reader.stance.")
        moved[name] = tensor
    network.load_state_dict(moved)
    return network
