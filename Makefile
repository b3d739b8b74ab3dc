PYTHON ?= python3
BIN := .venv/bin

# Tests start hundreds of processes, and each would compile all that it imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-long pytest lint bench docs

run: .venv/.installed
	$(BIN)/terrarium-tui demo

test: .venv/.installed-dev
	$(MAKE) --no-print-directory --keep-going -j 2 lint pytest

test-long:
	LONG_TESTS=1 $(MAKE) --no-print-directory test

pytest: .venv/.installed-dev
	$(BIN)/pytest -q -n 4 --dist worksteal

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

# pip would take most of a minute over these, on one core.
.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check 'uv>=0.9,<1'
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@ .venv/.installed

bench: .venv/.installed-dev
	$(BIN)/python benchmarks/run_all.py

docs: .venv/.installed-dev
	$(BIN)/python docs/generate.py
