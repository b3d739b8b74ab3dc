PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench docs

run: .venv/.installed
	$(BIN)/terrarium-tui demo

test: lint
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/.installed

bench: .venv/.installed-dev
	$(BIN)/python benchmarks/run_all.py

docs: .venv/.installed-dev
	$(BIN)/python docs/generate.py
