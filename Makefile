# Each target makes the environment that it needs. PYTHON picks the interpreter: 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := -m pip install --disable-pip-version-check --quiet

# The libraries that benchmarks compare with need older dependencies, so they live apart.
PEERS ?= .venv-peers
PEER_LIST := simulations/hushtally/simulations/benchmarks/peers/requirements.txt

# The TypeScript client is checked where Node 20 or later is present.
TYPESCRIPT := client/typescript
HAS_NODE := $(shell node -e 'process.exit(+(parseInt(process.versions.node) < 20))' 2>/dev/null && command -v npm)
NODE_MODULES := $(if $(HAS_NODE),$(TYPESCRIPT)/node_modules/.package-lock.json)
npm-run = $(if $(HAS_NODE),npm --prefix $(TYPESCRIPT) run $1,@echo "Node 20 and npm are absent, so the TypeScript client's $1 step is skipped.")

.PHONY: demo test docs lint bench

demo: $(VENV)/.aggregator
	$(BIN)/hushtally-sim demo

test: $(VENV)/.dev $(NODE_MODULES)
	$(call npm-run,test)
	$(BIN)/pytest -n auto

# Generates docs/reference/, and builds the manual into site/.
docs: $(VENV)/.dev
	$(BIN)/python -m tools.reference
	$(BIN)/mkdocs build --strict

lint: $(VENV)/.dev $(NODE_MODULES)
	$(call npm-run,lint)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 client shared

# make bench [TOPICS="tally decoding"] [REFERENCE=folder]: see docs/benchmarks.md.
bench: $(VENV)/.dev $(PEERS)/.peers $(NODE_MODULES)
	$(BIN)/hushtally-sim bench $(TOPICS) --peers $(PEERS)/bin/python $(REFERENCE:%=--reference %)

$(VENV)/.aggregator $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/python $(INSTALL) --editable '.[$*]'
	@touch $@

$(TYPESCRIPT)/node_modules/.package-lock.json: $(TYPESCRIPT)/package-lock.json
	npm --prefix $(TYPESCRIPT) ci --ignore-scripts --no-audit --no-fund

$(PEERS)/.peers: $(PEER_LIST) | $(PEERS)/bin/pip
	$(PEERS)/bin/python $(INSTALL) --requirement $<
	@touch $@

$(BIN)/pip $(PEERS)/bin/pip: %/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Hushtally needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
