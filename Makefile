PYTHON ?= python3
D ?= .data
BIN := .venv/bin

.PHONY: run test test-compose test-packaging lint bench soak churn stubs

run: .venv/runtime
	exec $(BIN)/apiplane serve --data-dir "$(D)" $(ARGS)

test: lint
	$(BIN)/pytest -n 2 --dist worksteal -m "not compose and not packaging" $(ARGS)

test-compose: .venv/dev
	$(BIN)/pytest -rs tests/deploy/test_compose.py $(ARGS)

test-packaging: .venv/dev
	$(BIN)/pytest -n 2 tests/packaging $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/dev
	$(BIN)/python -m tests.robustness.soak $(ARGS)

churn: .venv/dev
	$(BIN)/python -m tests.robustness.churn $(ARGS)

stubs: .venv/dev
	$(BIN)/python scripts/make_stubs.py .

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("apiplane needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/runtime: requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	@touch $@

.venv/dev: requirements-dev.txt .venv/runtime
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	@touch $@
