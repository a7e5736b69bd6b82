PYTHON ?= python3
BIN := .venv/bin

# Prints a Python's version, such as 3.15, if it is new enough.
version_of = $(shell $(1) -c 'import sys; sys.version_info >= (3, 15) and print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
VERSION := $(or $(call version_of,$(PYTHON)),$(call version_of,$(BIN)/python))
PACKAGES := .venv/lib/python$(VERSION)/site-packages
# A .venv of another Python lacks this file, and so is made anew.
VENV := $(PACKAGES)/uv/__init__.py

.PHONY: demo test test-install chaos lint install lock weights spacy-pipeline

demo: install
	$(BIN)/rumorwatch demo $(ARGS)

# Two at a time, as many tests only wait for servers.
test: install spacy-pipeline
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# Installs the wheel as a user would, with no lock, and runs the demo from it.
test-install: install
	$(BIN)/pytest -m install tests/acceptance/test_install.py

# DATA names real conversations, such as PHEME.
chaos: install
	$(BIN)/python -m tests.chaos $(addprefix --data ,$(DATA)) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

spacy-pipeline: .venv/spacy-pipeline

lock: $(VENV)
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.15 \
		--no-header --no-annotate --quiet --output-file requirements.lock $(ARGS)

# DATA names PHEME, RumourEval 2019's training archive and the COVID-19 set.
weights: install
	$(BIN)/rumorwatch train $(addprefix --data ,$(DATA)) --out models/shipped --repeats 3

$(VENV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("rumorwatch needs Python 3.15 or later; name one with make PYTHON=...")'
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml requirements.lock $(VENV)
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

# It is not on PyPI. conda-forge has it, and so has spaCy's own downloader.
# Only its data is copied. conda needs a Python to unpack it for, and cannot yet resolve 3.15.
.venv/spacy-pipeline: $(VENV) | .venv/installed
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --no-deps --prefix "$(CURDIR)/.venv/conda" \
			--channel conda-forge python=3.11 spacy-model-en_core_web_md=3.8.0 && \
		cp -R .venv/conda/lib/python3.11/site-packages/en_core_web_md* $(PACKAGES) && \
		rm -rf .venv/conda; \
	else $(BIN)/python -m spacy download en_core_web_md; fi
	touch $@
