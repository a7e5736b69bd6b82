"""The names of the models. The command line reads them without loading any library."""

from pathlib import Path

SHIPPED_MODEL = Path(__file__).parent / "shipped"
MODEL_FILES = ("model.json", "weights.safetensors", "vocabulary.json")

PLAN_VARIANTS = ("plan", "sta-plan", "sta-hitplan")
TREE_BASELINES = ("bu-rvnn", "td-rvnn")
KHOO_ARCHITECTURES = (*TREE_BASELINES, *PLAN_VARIANTS)
VERACITY_ARCHITECTURES = ("stream", *KHOO_ARCHITECTURES)
STANCE_ARCHITECTURES = ("stream", "aker")
ARCHITECTURES = (*VERACITY_ARCHITECTURES, "aker")

PRESETS = ("small", "large", "paper")
CLASSIFIERS = ("svm", "forest", "neighbors", "bayes", "tree")
