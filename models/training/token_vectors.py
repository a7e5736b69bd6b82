"""The frozen encoder's output for a whole corpus, saved as it is made so that training resumes."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from models.atomic import replacing
from models.encoder import Encoder, batches_by_length
from models.progress import Track

TEXTS_PER_FILE = 2048
TOKENS_PER_BATCH = 2048


def token_vectors(
    encoder: Encoder, texts: Iterable[str], folder: Path, track: Track
) -> dict[str, Tensor]:
    """Map each text to its [tokens, width] vectors, in float16 on the CPU."""
    distinct = sorted(set(texts))
    vectors: dict[str, Tensor] = {}
    for start in track(range(0, len(distinct), TEXTS_PER_FILE), "Encoding posts"):
        chunk = distinct[start : start + TEXTS_PER_FILE]
        path = folder / f"{hashlib.sha256(json.dumps(chunk).encode()).hexdigest()[:16]}.safetensors"
        if not path.exists():
            with replacing(path) as draft:
                save_file(_encode(encoder, chunk), draft)
        saved = load_file(path)
        vectors.update(zip(chunk, saved["vectors"].split(saved["lengths"].tolist()), strict=True))
    return vectors


def _encode(encoder: Encoder, texts: list[str]) -> dict[str, Tensor]:
    posts = [encoder.tokenize(text) for text in texts]
    encoded: dict[int, Tensor] = {}
    for batch in batches_by_length(posts, TOKENS_PER_BATCH):
        encoded.update(zip(batch, encoder.encode([posts[index] for index in batch]), strict=True))
    rows = [encoded[index] for index in range(len(posts))]
    lengths = torch.tensor([len(row) for row in rows])
    return {"vectors": torch.cat(rows).half().cpu(), "lengths": lengths}
