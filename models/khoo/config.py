"""The sizes of the paper's models, and how they are trained."""

import math
from dataclasses import dataclass, replace

from models.architectures import TREE_BASELINES


@dataclass(frozen=True)
class Sizes:
    arch: str
    time_delay: bool = False
    width: int = 128
    n_layers: int = 2
    # Only StA-HiTPLAN has these.
    n_token_layers: int = 1
    n_heads: int = 2
    dropout: float = 0.3
    # Later posts and words are not read. The longest thread of Twitter15 has 339 posts.
    max_posts: int = 339
    max_tokens: int = 35


@dataclass(frozen=True)
class Schedule:
    epochs: int = 20
    batch_size: int = 16
    learning_rate: float = 1e-3
    # For the word vectors. At 0, those that were given stay as they are.
    word_learning_rate: float = 1e-2
    # Whether each step sees only some of a thread's replies and words.
    thinning: bool = True
    # Given these, the rate follows Vaswani et al. 2017. Without, it falls to 0 by the last step.
    warm_up_steps: int | None = None

    def rate_factor(self, step: int, n_steps: int) -> float:
        """What multiplies the learning rates at this step, counted from 1."""
        if self.warm_up_steps:
            return math.sqrt(min(1 / step, step**2 / self.warm_up_steps**3))
        return min(step / math.ceil(n_steps / 10), 1 - (step - 1) / n_steps)


def preset(name: str, arch: str, time_delay: bool, epochs: int | None) -> tuple[Sizes, Schedule]:
    sizes, schedule = Sizes(arch, time_delay), Schedule()
    if arch in TREE_BASELINES:
        sizes, schedule = Sizes(arch, width=100), replace(schedule, learning_rate=3e-3)
    elif name != "small":
        sizes = replace(sizes, width=300, n_layers=12, n_token_layers=2)
        schedule = replace(schedule, learning_rate=3e-4)
        if name == "paper":
            batch_size = 16 if arch == "sta-hitplan" else 32
            schedule = Schedule(
                300, batch_size, 0.01, word_learning_rate=0, thinning=False, warm_up_steps=6000
            )
    return sizes, replace(schedule, epochs=epochs or schedule.epochs)
