PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: run test lint bench

run: $(VENV)/installed
	$(BIN)/voptim compare $(ARGS)

test: $(VENV)/installed-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/installed-test $(VENV)/installed-lint $(VENV)/installed-bridges
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

bench: $(VENV)/installed-peers
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
