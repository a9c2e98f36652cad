# Each target does its own set-up. PYTHON picks the interpreter, and VENV the folder to install in.
PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test
BIN := $(VENV)/bin

.PHONY: demo test test-all lint

demo: $(VENV)/installed
	run="runs/cartpole-$$(date +%Y%m%d-%H%M%S)" && \
	$(BIN)/paceline train CartPole-v1 --out "$$run" && \
	$(BIN)/paceline eval "$$run" --episodes 100

test: MARKS = not thorough
test test-all: $(VENV)/installed-$(EXTRAS)
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "$(MARKS)" $(TESTS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]" --editable clients/python
	touch $@
