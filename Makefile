PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/with-demo
	@$(BIN)/rillrec demo

test: .venv/with-test
	$(BIN)/rillrec prepare
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-peers
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rillrec needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
