"""Made-up data sets, in the layouts of the public ones, and small models to serve."""

import csv
import json
from dataclasses import replace

import torch
from click.testing import CliRunner

from models.conversation.scores import NON_RUMOR, VERACITIES
from models.khoo.config import Sizes
from models.khoo.model import ThreadClassifier
from models.khoo.words import UNKNOWN, tokenize
from models.saved_model import save_model
from rumorwatch.cli import main
from tests.builders import TEXTS, write_pheme_thread

# By Twitter15's label numbers: false, true, unverified and non-rumor. Only the replies tell.
REACTIONS = ["that is a hoax", "police have confirmed", "any source for it?", "lovely cake"]
ANNOTATIONS = [
    {"is_rumour": "rumour", "misinformation": 1},
    {"is_rumour": "rumour", "misinformation": 0, "true": 1},
    {"is_rumour": "rumour", "misinformation": 0},
    {"is_rumour": "nonrumour"},
]
STANCE_OF = dict(zip(REACTIONS, ["deny", "support", "query", "comment"], strict=True))


def run(*arguments, expect=0, **environment):
    arguments = [str(argument) for argument in arguments]
    environment = {f"RUMORWATCH_{name}": str(value) for name, value in environment.items()}
    result = CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result.stderr if expect else result.stdout


def evaluated_rows(out):
    """By table and model."""
    tables = (json.loads(path.read_text()) for path in out.glob("*.json"))
    return {(table["name"], row["model"]): row for table in tables for row in table.get("rows", [])}


def twitter15_record(id, label, tweets):
    """Every reply answers the source."""
    structure = [[4] + [1] * (len(tweets) - 1)]
    structure += [[0] + [4 if i == j else 2 + (j > i) for j in range(1, len(tweets))]
                  for i in range(1, len(tweets))]  # fmt: skip
    delays = list(range(len(tweets)))
    return {
        "id_": id,
        "label": label,
        "tweets": tweets,
        "time_delay": delays,
        "structure": structure,
    }


def write_fold(root, fold, records, data_set="twitter15"):
    path = root / data_set / f"split_{fold}" / "test_1_unique_w_structure_v2.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_twitter15(root, n_folds=2, n_threads=40):
    for fold in range(n_folds):
        records = [
            twitter15_record(f"{fold}{i:03}", i % 4, ["a claim", *[REACTIONS[i % 4]] * 2])
            for i in range(n_threads)
        ]
        write_fold(root, fold, records)
    return root


def write_pheme(root, events=("ferguson", "sydneysiege"), n_threads=16):
    """PHEME's layout, with RumourEval's stance key."""
    stances = {}
    for number, event in enumerate(events, 1):
        for i in range(n_threads):
            id, reaction = 10_000 * number + 10 * i, REACTIONS[i % 4]
            annotation = ANNOTATIONS[i % 4] | {"category": f"{event} {i}"}
            write_pheme_thread(root, event, id, annotation, [reaction] * 3)
            stances |= {id: "support"} | {id + j: STANCE_OF[reaction] for j in (1, 2, 3)}
    (root / "train-key.json").write_text(json.dumps(stances))
    return root


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)


def write_covid(root, n_claims=10):
    folder = root / "Data" / "twitter"
    claims = [[i, "TFU"[i % 3], "a cure is found", 900 + i] for i in range(1, n_claims + 1)]
    write_table(folder / "Twitter.csv", [["No.", "label", "content", "source"], *claims])
    for i in range(1, n_claims + 1):
        replies = [
            [text, f"Sun Mar {i:02} 10:0{j}:00 +0000 2020", STANCE_OF[text]]
            for j, text in enumerate(REACTIONS)
        ]
        write_table(folder / f"{900 + i}.csv", [["comment", "time", "stance"], *replies])
    return root


def untrained(arch, classes=(*VERACITIES, NON_RUMOR), **sizes):
    """Random weights are enough to check how a model is computed and served."""
    torch.manual_seed(0)
    words = [UNKNOWN, *sorted({token.word for text in TEXTS for token in tokenize(text, 35)})]
    chosen = replace(Sizes(arch, time_delay=True, width=8, n_layers=3), **sizes)
    model = ThreadClassifier.untrained(chosen, words, 8 if arch.endswith("rvnn") else 6, classes)
    if arch.endswith("rvnn"):
        model.network.idf.uniform_(1, 3)
    model.network.eval()
    return model


def save_untrained(folder, arch, **options):
    save_model(untrained(arch, **options).saved(), folder, report={})
    return folder
