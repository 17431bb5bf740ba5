PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint install

run: .venv/.serving
	$(BIN)/dyme serve --concepts dyme/demo/concepts.csv

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.testing

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.serving: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[semantic]'
	touch $@

.venv/.testing: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test]'
	touch .venv/.serving $@
