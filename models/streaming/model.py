"""A streaming model as it is stored: its network, and the settings of its stories."""

from dataclasses import asdict, dataclass
from typing import Self

from models.claims.settings import StorySettings
from models.saved_model import SavedModel
from models.streaming.config import StreamConfig
from models.streaming.network import StreamNetwork

# Some stored models spell these out. They stay in the file, as a model's name is a hash of it.
FIXED_SWITCHES = {"once_per_account": True, "sees_text": False}


@dataclass(frozen=True)
class Trained:
    network: StreamNetwork
    # None if the data had no stories to learn them from.
    stories: StorySettings | None

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        config = dict(saved.config)
        stories = config.pop("stories", None)
        for switch, value in FIXED_SWITCHES.items():
            if config.pop(switch, value) != value:
                raise ValueError(f"{switch} must be {value}")
        network = StreamNetwork(StreamConfig(**config))
        network.load_state_dict(saved.tensors)
        return cls(network.eval(), stories and StorySettings.parse(stories))

    def saved(self) -> SavedModel:
        """The model as it is stored. The reader's layers, nearly all of it, go in float16."""
        tensors = {
            name: tensor.half() if name.startswith("reader.layers.") else tensor
            for name, tensor in self.network.state_dict().items()
        }
        stories = {"stories": asdict(self.stories)} if self.stories else {}
        return SavedModel("stream", asdict(self.network.config) | stories, tensors)
