"""The one optimiser of the streaming model's parts."""

import math
from collections.abc import Mapping

from torch import Tensor, nn, optim


class Descent:
    """AdamW, with a linear warm-up over the first tenth of the steps and a linear decay."""

    def __init__(self, rates: Mapping[nn.Module, float], n_steps: int, decay: float) -> None:
        groups = [{"params": list(part.parameters()), "lr": rate} for part, rate in rates.items()]
        self.parameters = [parameter for part in rates for parameter in part.parameters()]
        self.optimizer = optim.AdamW(groups, weight_decay=decay, fused=True)
        warm_up = math.ceil(n_steps / 10)
        self.schedule = optim.lr_scheduler.LambdaLR(
            self.optimizer,
            lambda step: min((step + 1) / warm_up, (n_steps - step) / max(n_steps - warm_up, 1)),
        )

    def step(self, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
