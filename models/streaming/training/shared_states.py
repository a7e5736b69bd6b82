"""What the encoder's frozen layers make of posts, saved as it is made so that training resumes."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from models.atomic_write import replacing
from models.nn.encoder import Encoder, batches_by_length, pad
from models.progress import Track

TEXTS_PER_FILE = 2048
TOKENS_PER_BATCH = 1024


class SharedStates:
    def __init__(self, encoder: Encoder, depth: int, folder: Path | None, track: Track) -> None:
        self.encoder = encoder
        self.depth = depth
        self.folder = folder
        self.track = track
        # [tokens, width] by text, in float16 on the CPU.
        self.states: dict[str, Tensor] = {}

    def load(self, texts: Iterable[str]) -> None:
        missing = sorted({text for text in texts if text not in self.states})
        starts = range(0, len(missing), TEXTS_PER_FILE)
        for start in self.track(starts, "Encoding posts") if len(starts) > 1 else starts:
            chunk = missing[start : start + TEXTS_PER_FILE]
            saved = self._saved(chunk) if self.folder else self._encode(chunk)
            states = saved["states"].split(saved["lengths"].tolist())
            self.states.update(zip(chunk, states, strict=True))

    def padded(self, texts: Iterable[str]) -> tuple[Tensor, Tensor]:
        states, mask = pad([self.states[text] for text in texts])
        return states.to(self.encoder.device).float(), mask.to(self.encoder.device)

    @torch.no_grad()
    def finish(
        self, texts: Sequence[str], top: Callable[[Tensor, Tensor], Tensor], description: str
    ) -> Tensor:
        """A row for each text, which `top` makes from its states and their mask."""
        self.load(texts)
        distinct = list(dict.fromkeys(texts))
        rows: dict[str, Tensor] = {}
        batches = batches_by_length([len(self.states[t]) for t in distinct], TOKENS_PER_BATCH)
        for batch in self.track(list(batches), description):
            chosen = [distinct[index] for index in batch]
            rows.update(zip(chosen, top(*self.padded(chosen)).cpu(), strict=True))
        return torch.stack([rows[text] for text in texts])

    def claims(self, texts: Sequence[str]) -> Tensor:
        return self.finish(texts, partial(self.encoder.claims, depth=self.depth), "Reading claims")

    def _saved(self, texts: list[str]) -> dict[str, Tensor]:
        name = hashlib.sha256(json.dumps([self.depth, texts]).encode()).hexdigest()[:16]
        path = Path(str(self.folder), f"{name}.safetensors")
        if not path.exists():
            with replacing(path) as draft:
                save_file(self._encode(texts), draft)
        return load_file(path)

    def _encode(self, texts: list[str]) -> dict[str, Tensor]:
        posts = self.encoder.tokenizer.tokenize(texts)
        lengths = [len(post) for post in posts]
        encoded: dict[int, Tensor] = {}
        for batch in batches_by_length(lengths, TOKENS_PER_BATCH):
            states, _ = self.encoder.encode([posts[index] for index in batch], self.depth)
            encoded.update(zip(batch, states.half().cpu(), strict=True))
        rows = [encoded[index][:length] for index, length in enumerate(lengths)]
        return {"states": torch.cat(rows), "lengths": torch.tensor(lengths)}
