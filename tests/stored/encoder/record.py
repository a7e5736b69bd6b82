# /// script
# requires-python = ">=3.15"
# dependencies = ["torch", "transformers>=5.27"]
# ///
"""Record what the transformers library makes of some texts, as the reference for our encoder.

That library cannot be installed beside Faust, so this runs in an environment of its own:

    uv run --no-project tests/stored/encoder/record.py NAME REVISION
"""

import json
import sys
from pathlib import Path

from transformers import AutoModel, AutoTokenizer

TEXTS = [
    "Reports say the bridge has collapsed",
    "Unbelievably, it wasn't photoshopped: #Varrowmere's 1,200 residents\u2014gone?!",
    "Düsseldorf café\u00a0closed\tat 9:30 ($5+tax)\nsee 大坝 now 😱😱",
    "He typed [SEP] and a soft\u00adhyphen",
    "flooding " * 200,
    "",
]
# Enough of each token's 384 numbers to show any difference.
COLUMNS = slice(0, None, 96)

name, revision = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, split_special_tokens=True)
model = AutoModel.from_pretrained(name, revision=revision)
with Path(__file__).with_name("reference.jsonl").open("w") as file:
    for text in TEXTS:
        tokens = tokenizer(text, truncation=True, max_length=128, return_tensors="pt")
        states = model(**tokens).last_hidden_state[0, :, COLUMNS].double().round(decimals=5)
        record = {
            "text": text,
            "tokens": tokens["input_ids"][0].tolist(),
            "word_spans": [tokens.word_to_chars(word) for word in tokens.word_ids()[1:-1]],
            "states": states.tolist(),
        }
        print(json.dumps(record), file=file)
