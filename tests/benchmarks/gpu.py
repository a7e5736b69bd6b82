"""Check and time the CUDA path, on a machine with only torch, tokenizers and this checkout.

    python -m tests.benchmarks.gpu [--data PHEME] [--encoder FOLDER] [--device cuda]

Without the encoder's folder, one of its size gets random weights and a vocabulary from the posts.
"""

import argparse
import importlib.util
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer
from tokenizers.processors import TemplateProcessing

from models.architectures import SHIPPED_MODEL
from models.conversation.text import words_of
from models.conversation.thread import Thread, build_threads
from models.nn.encoder import EMBEDDING_PARTS, ENCODER_WIDTH, LAYER_PARTS, token_layer
from models.nn.tokenizer import MAX_TOKENS
from models.progress import untracked
from models.saved_model import read_model
from models.serving import state
from models.serving.loading import Models
from models.serving.predictor import Predictor
from models.streaming.model import Trained
from models.streaming.serving import StreamModel
from rumorwatch.bench.rates import Rates
from rumorwatch.bench.workload import in_time_order, made_up_threads, sample
from stream.formats.datasets.reading import read_corpus

N_LAYERS = 6
TOLERANCE = 1e-4
SPARE_BYTES = 96 * 2**20


def write_random_encoder(folder, threads):
    layer = token_layer(ENCODER_WIDTH).state_dict()
    weights = {
        f"encoder.layer.{depth}.{part}.{kind}": piece.clone()
        for depth in range(N_LAYERS)
        for name, parts in LAYER_PARTS.items()
        for kind in ("weight", "bias")
        for part, piece in zip(parts, layer[name + kind].chunk(len(parts)), strict=True)
    }
    counts = Counter(word for post in in_time_order(threads) for word in words_of(post.text))
    vocabulary = ["[UNK]", "[CLS]", "[SEP]", *dict(counts.most_common(30_000))]
    shapes = [len(vocabulary)], [MAX_TOKENS], [2], [], []
    for name, shape in zip(EMBEDDING_PARTS, shapes, strict=True):
        weights[f"embeddings.{name}"] = torch.randn(*shape, ENCODER_WIDTH)
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"num_hidden_layers": N_LAYERS}))

    tokenizer = Tokenizer(WordPiece({word: id for id, word in enumerate(vocabulary)}))
    tokenizer.normalizer, tokenizer.pre_tokenizer = BertNormalizer(), BertPreTokenizer()
    tokenizer.post_processor = TemplateProcessing([{"ids": [1]}, {"seq": "A"}, {"ids": [2]}])
    tokenizer.save(folder / "tokenizer.json")


def predictor_on(device, encoder):
    saved = read_model(SHIPPED_MODEL)
    saved.config["encoder"] = str(encoder.resolve())
    model = StreamModel(Trained.restore(saved), device)
    return Predictor(Models("the default model", model, model, device))


def scores(predictor, threads):
    states = [predictor.new_state(Thread(t.platform, t.id, t.timeline)) for t in threads]
    predictor.catch_up(states)
    return np.array([point.probabilities for each in states for point in each.curve()])


def check(predictor, encoder, threads):
    expected = scores(predictor_on(torch.device("cpu"), encoder), threads)

    def compare(name):
        difference = abs(scores(predictor, threads) - expected).max()
        print(f"{name}: batches of {predictor.batch_size:,}, at most {difference:.1e} from the CPU")
        assert difference < TOLERANCE

    compare("As it is")
    if predictor.models.device.type == "cuda":
        batch_size, total = predictor.batch_size, torch.cuda.mem_get_info()[1]
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + SPARE_BYTES
        torch.cuda.set_per_process_memory_fraction(allowed / total)
        compare("Short of memory")
        torch.cuda.set_per_process_memory_fraction(1.0)
        predictor.batch_size = batch_size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--encoder", type=Path)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--posts", type=int, default=100_000)
    given = parser.parse_args()
    if not importlib.util.find_spec("py3langid"):
        print("There is no py3langid, so telling the sources' language is left out.")
        state.is_english = lambda source: True
    if given.data:
        posts = read_corpus([given.data], print, untracked).posts
        threads = sample([t for t in build_threads(posts) if t.source], given.posts)
    else:
        threads = made_up_threads(given.posts)
    with TemporaryDirectory() as folder:
        encoder = given.encoder or Path(folder)
        if not given.encoder:
            write_random_encoder(encoder, threads)
        predictor = predictor_on(given.device, encoder)
        check(predictor, encoder, sample(threads, 5000))
        for figure in Rates(threads, predictor).figures():
            print(figure)


if __name__ == "__main__":
    main()
