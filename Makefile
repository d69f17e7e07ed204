PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint setup lock

run: .venv/installed  ## Serve on http://127.0.0.1:8000, with SQLite
	$(BIN)/rankwise serve

# Many tests start processes and wait for them, so bytecode is kept, and there are more runners than cores.
# The runners fill the cores, so threads of BLAS would only spin.
test: setup  ## PostgreSQL is tested too if RANKWISE_TEST_POSTGRESQL_URL is set
	OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder --durations 15

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed-dev

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) '.[dev]'
	touch $@

lock:  ## Pin the newest versions that pyproject.toml allows; needs uv
	uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --output-file constraints.txt pyproject.toml
