# Each target makes the environment that it needs. PYTHON picks the interpreter: 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := -m pip install --disable-pip-version-check --quiet

# The libraries that benchmarks compare with need older dependencies, so they live apart.
PEERS ?= .venv-peers
PEER_LIST := simulations/hushtally/simulations/benchmarks/peers/requirements.txt

.PHONY: demo test docs lint bench

demo: $(VENV)/.aggregator
	$(BIN)/hushtally-sim demo

test: $(VENV)/.dev
	$(BIN)/pytest -n auto

# Generates docs/reference/, and builds the manual into site/.
docs: $(VENV)/.dev
	$(BIN)/python -m tools.reference
	$(BIN)/mkdocs build --strict

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 client shared

# make bench [TOPICS="tally decoding"] [REFERENCE=folder]: see docs/benchmarks.md.
bench: $(VENV)/.dev $(PEERS)/.peers
	$(BIN)/hushtally-sim bench $(TOPICS) --peers $(PEERS)/bin/python $(REFERENCE:%=--reference %)

$(VENV)/.aggregator $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/python $(INSTALL) --editable '.[$*]'
	@touch $@

$(PEERS)/.peers: $(PEER_LIST) | $(PEERS)/bin/pip
	$(PEERS)/bin/python $(INSTALL) --requirement $<
	@touch $@

$(BIN)/pip $(PEERS)/bin/pip: %/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Hushtally needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
