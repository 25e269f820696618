VENV ?= .venv
VERSION = $(shell cat .python-version)
ifeq ($(OS),Windows_NT)
PYTHON ?= py -$(VERSION)
BIN = $(VENV)/Scripts
else
PYTHON ?= python$(VERSION)
BIN = $(VENV)/bin
endif

.PHONY: run test lint bench

run: $(VENV)/installed
	$(BIN)/voptim compare $(ARGS)

test: $(VENV)/installed-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/installed-test $(VENV)/installed-lint $(VENV)/installed-bridges
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

bench: $(VENV)/installed-peers
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: setup.cfg | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
