PYTHON ?= python3
DYME_CONCEPTS ?= dyme/demo/concepts.csv
DYME_DATA ?= .dyme
BIN := .venv/bin

.PHONY: run test lint install
.DELETE_ON_ERROR:

run: .venv/.serving $(DYME_DATA)/demo.key
	$(BIN)/dyme serve --data $(DYME_DATA) --concepts $(DYME_CONCEPTS)

# For the README's curl line. It can only generate.
$(DYME_DATA)/demo.key: | .venv/.serving
	mkdir -p $(@D)
	umask 077 && $(BIN)/dyme keys create --data $(@D) --role generator --name demo > $@

# The tests' tensors are too small to keep a second thread busy.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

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
