# Needs only Python 3.11 or later. Each target builds .venv itself.
PYTHON ?= python3
BIN := .venv/bin
TOO_OLD := pgsched needs Python 3.11 or later. Name one: make PYTHON=python3.13

.PHONY: test quick demo lint schema chaos bench

test: .venv/.with-test
	$(BIN)/python -m pytest -n 2 $(ARGS)

# Every test that is not marked slow.
quick: .venv/.with-test
	$(BIN)/python -m pytest -n 2 -m "not slow" $(ARGS)

demo: .venv/.with-postgres
	$(BIN)/python examples/shop/demo.py

lint: .venv/.with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin pgsched pgsched_pytest.py
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 pgsched pgsched_pytest.py
	$(BIN)/lint-imports

# Writes the changes under sql/schema/ into the newest migration.
schema: .venv/.with-test
	$(BIN)/python -m tools.update_migration

chaos: .venv/.with-test
	$(BIN)/python -m chaos $(ARGS)

bench: .venv/.with-test
	$(BIN)/python -m benchmarks $(ARGS)

# A mark that the package is installed with one of its extras.
.venv/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("$(TOO_OLD)")'
	$(PYTHON) -m venv .venv
