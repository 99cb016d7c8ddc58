PYTHON ?= python3
BIN := .venv/bin
UV_VERSION := 0.14.0

.PHONY: install demo test test-fleet lint lock benchmark

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv==$(UV_VERSION)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirements requirements.lock --editable .
	touch $@

demo: install
	$(BIN)/ripemap demo

test: install
	$(BIN)/pytest -m "not fleet"

test-fleet: install
	$(BIN)/pytest -m fleet

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv-peers/installed: benchmarks/peers/requirements.txt .venv/installed
	$(BIN)/uv venv --quiet --clear .venv-peers
	$(BIN)/uv pip install --quiet --python .venv-peers --requirements $<
	touch $@

benchmark: .venv-peers/installed
	$(BIN)/python -m benchmarks $(ONLY)

lock:
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock
