"""The frozen language model that turns a post's text into one vector per token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer
from torch import Tensor

from models.errors import RumorwatchError
from models.text import LINK, MAX_CHARACTERS, MENTION

MAX_TOKENS = 128
HUB_FILES = ("config.json", "tokenizer.json", "model.safetensors")


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    # For each token, the character span of the word that it is part of.
    words: list[tuple[int, int]]


class Encoder:
    def __init__(self, name: str, device: torch.device) -> None:
        folder = _fetch(name)
        transformers.logging.disable_progress_bar()
        self.device = device
        self.network = transformers.AutoModel.from_pretrained(folder, use_safetensors=True)
        self.network.to(device).eval()
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        # A post that says "[SEP]" is only saying it.
        self.tokenizer.encode_special_tokens = True

    def tokenize(self, text: str) -> Tokens:
        text = text[:MAX_CHARACTERS]
        link_ends = {link.start(): link.end() for link in LINK.finditer(text)}
        # Handles and addresses say nothing that carries to other events. Padding keeps offsets.
        text = LINK.sub(lambda link: "link".ljust(len(link[0])), text)
        text = MENTION.sub(lambda mention: " " * len(mention[0]), text)
        encoding = self.tokenizer.encode(text)
        words = [word for word in encoding.word_ids if word is not None]
        spans = (encoding.word_to_chars(word) or (0, 0) for word in words)
        return Tokens(encoding.ids, [(start, link_ends.get(start, end)) for start, end in spans])

    @torch.no_grad()
    def encode(self, batch: Sequence[Tokens]) -> list[Tensor]:
        """Return a [tokens, width] tensor for each post. One with no words gets a single row."""
        ids, mask = pad([torch.tensor(tokens.ids) for tokens in batch])
        output = self.network(ids.to(self.device), attention_mask=mask.to(self.device))
        return [
            vectors[1 : 1 + max(len(tokens.words), 1)]
            for vectors, tokens in zip(output.last_hidden_state, batch, strict=True)
        ]


def pad(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Stack tensors of different lengths, and mark the places that are not padding."""
    padded = torch.nn.utils.rnn.pad_sequence(list(rows), batch_first=True)
    lengths = torch.tensor([len(row) for row in rows])
    return padded, (torch.arange(padded.shape[1]) < lengths[:, None]).to(padded.device)


def batches_by_length(posts: Sequence[Tokens], max_tokens: int) -> Iterator[list[int]]:
    """Indices of the posts, longest first, in batches that waste little on padding."""
    waiting = sorted(range(len(posts)), key=lambda index: -len(posts[index].ids))
    while waiting:
        longest = len(posts[waiting[0]].ids)
        batch = waiting[: max(max_tokens // longest, 1)]
        batch = [index for index in batch if len(posts[index].ids) >= 0.75 * longest - 2]
        del waiting[: len(batch)]
        yield batch


def known_words(name: str) -> set[str]:
    """The whole words in an encoder's vocabulary."""
    pieces = Tokenizer.from_file(str(_fetch(name) / "tokenizer.json")).get_vocab()
    return {piece for piece in pieces if not piece.startswith(("##", "["))}


def _fetch(name: str) -> Path:
    """Download the encoder once. Later starts do not touch the network."""
    for file in HUB_FILES:
        path = try_to_load_from_cache(name, file)
        if not isinstance(path, str):
            try:
                path = hf_hub_download(name, file)
            except Exception as error:  # The hub client lets its HTTP library's errors through.
                raise RumorwatchError(
                    f"Could not download the encoder {name} from Hugging Face "
                    f"({type(error).__name__}); check the network and HF_ENDPOINT."
                ) from error
    return Path(str(path)).parent
