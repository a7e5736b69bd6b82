"""The frozen language model that turns a post's text into one vector per token."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import Tensor, nn

from models.errors import RumorwatchError
from models.nn.matmul import linear, pack, padded_rows
from models.nn.tokenizer import PostTokenizer, Tokens

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# The trained layers fit these weights and no others.
REVISIONS = {ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}
ENCODER_WIDTH = 384
HEAD_WIDTH = 32
# Attention takes this many keys at once, and any that are left over slowly, one by one.
KEYS_PER_STEP = 16
HUB_FILES = ("config.json", "tokenizer.json", "model.safetensors")
EMBEDDING_PARTS = (
    *(f"{table}_embeddings.weight" for table in ("word", "position", "token_type")),
    "LayerNorm.weight",
    "LayerNorm.bias",
)
# The parts of torch's layer, and those of BERT's that make them up.
LAYER_PARTS = {
    "self_attn.in_proj_": [f"attention.self.{part}" for part in ("query", "key", "value")],
    "self_attn.out_proj.": ["attention.output.dense"],
    "norm1.": ["attention.output.LayerNorm"],
    "linear1.": ["intermediate.dense"],
    "linear2.": ["output.dense"],
    "norm2.": ["output.LayerNorm"],
}


class Encoder:
    """BERT in torch's own layers, so that a post can stop part of the way through it."""

    def __init__(self, name: str, device: torch.device) -> None:
        folder = _fetch(name)
        config = json.loads((folder / "config.json").read_bytes())
        self.device = device
        weights = load_file(folder / "model.safetensors", device=str(device))
        self.layers = [_layer(weights, depth) for depth in range(config["num_hidden_layers"])]
        # Copies, or the whole file would stay in memory beside the layers made from it.
        self.embeddings = [weights[f"embeddings.{name}"].clone() for name in EMBEDDING_PARTS]
        self.tokenizer = PostTokenizer(folder / "tokenizer.json")

    def encode(self, batch: Sequence[Tokens], depth: int) -> tuple[Tensor, Tensor]:
        """The padded [posts, tokens, width] states after so many layers, and their mask."""
        lengths = np.array([len(post) for post in batch])
        real = np.arange(lengths.max()) < lengths[:, None]
        padded = np.zeros(real.shape, np.int64)
        padded[real] = list(chain.from_iterable(batch))
        ids, mask = (torch.from_numpy(part).to(self.device) for part in (padded, real))
        words, places, kinds, *norm = self.embeddings
        states = F.embedding(ids, words).add_(places[: ids.shape[1]] + kinds[0])
        states = F.layer_norm(states, (ENCODER_WIDTH,), norm[0], norm[1], eps=1e-12)
        return through(self.layers[:depth], states, mask), mask

    def claims(self, states: Tensor, mask: Tensor, depth: int) -> Tensor:
        """Finish encoding posts, and return what each is about as a vector of length 1."""
        states = through(self.layers[depth:], states, mask)
        return F.normalize((states * word_mask(mask)[..., None]).sum(1))


def _layer(bert: dict[str, Tensor], depth: int) -> nn.TransformerEncoderLayer:
    with torch.device("meta"):
        layer = token_layer(ENCODER_WIDTH)
    weights = {
        name + kind: torch.cat([bert[f"encoder.layer.{depth}.{part}.{kind}"] for part in parts])
        for name, parts in LAYER_PARTS.items()
        for kind in ("weight", "bias")
    }
    layer.load_state_dict(weights, assign=True)
    return layer.requires_grad_(False).eval()


def token_layer(width: int) -> nn.TransformerEncoderLayer:
    return nn.TransformerEncoderLayer(
        width, width // HEAD_WIDTH, 4 * width, 0, "gelu", 1e-12, batch_first=True
    )


def pack_token_layers(layers: Iterable[nn.Module]) -> None:
    for layer, part in product(layers, LAYER_PARTS):
        pack(layer, part + "weight")


def through(layers: Iterable[Any], states: Tensor, mask: Tensor) -> Tensor:
    """What these token layers make of padded states. Only attention sees the padding."""
    layers = list(layers)
    if not layers:
        return states
    [real] = mask.flatten().nonzero(as_tuple=True)
    if layers[0].linear1.weight.is_mkldnn:
        # Once here, to save a copy for each product.
        real = padded_rows(real)
    rows = F.embedding(real, states.flatten(0, 1))
    n_tokens = mask.shape[1]
    visible = F.pad(mask, (0, -n_tokens % KEYS_PER_STEP))
    # Padding repeats the token before it.
    places = visible.flatten().cumsum(0).view_as(visible) - 1
    bias = torch.where(visible, 0, -torch.inf)[:, None, None]
    for layer in layers:
        attention, widen, narrow = layer.self_attn, layer.linear1, layer.linear2
        parts = F.embedding(places, linear(rows, attention.in_proj_weight, attention.in_proj_bias))
        query, key, value = parts.view(*places.shape, 3, -1, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(query[:, :, :n_tokens], key, value, bias)
        mixed = F.embedding(real, mixed.transpose(1, 2).reshape(mask.numel(), -1))
        mixed = linear(mixed, attention.out_proj.weight, attention.out_proj.bias)
        rows = layer.norm1(mixed.add_(rows))
        wide = linear(rows, widen.weight, widen.bias, gelu=True)
        rows = layer.norm2(linear(wide, narrow.weight, narrow.bias).add_(rows))
    return F.embedding(places[:, :n_tokens], rows)


def word_mask(mask: Tensor) -> Tensor:
    """The mask without each post's start and end marks. A post with no words keeps its end."""
    places = torch.arange(mask.shape[1], device=mask.device)
    return (places > 0) & (places < (mask.sum(1, keepdim=True) - 1).clamp(min=2))


def pad(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Stack tensors of different lengths, and mark the places that are not padding."""
    padded = torch.nn.utils.rnn.pad_sequence(list(rows), batch_first=True)
    lengths = torch.tensor([len(row) for row in rows])
    return padded, (torch.arange(padded.shape[1]) < lengths[:, None]).to(padded.device)


def batches_by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Indices of the posts, longest first, in batches that waste little on padding."""
    order, start = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while start < len(order):
        longest = lengths[order[start]]
        batch = order[start : start + max(max_tokens // longest, 1)]
        batch = [index for index in batch if lengths[index] >= 0.5 * longest - 2]
        start += len(batch)
        yield batch


def known_words(name: str) -> set[str]:
    """The whole words in an encoder's vocabulary."""
    return PostTokenizer(_fetch(name) / "tokenizer.json").whole_words()


def _fetch(name: str) -> Path:
    """Download the encoder once. Later starts do not touch the network."""
    if Path(name).is_absolute():
        return Path(name)
    revision = REVISIONS.get(name)
    for file in HUB_FILES:
        path = try_to_load_from_cache(name, file, revision=revision)
        if not isinstance(path, str):
            try:
                path = hf_hub_download(name, file, revision=revision)
            except Exception as error:  # The hub client lets its HTTP library's errors through.
                raise RumorwatchError(
                    f"Could not download the encoder {name} from Hugging Face "
                    f"({type(error).__name__}); check the network and HF_ENDPOINT."
                ) from error
    return Path(str(path)).parent
