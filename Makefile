PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1
PYTEST_WORKERS := -n auto --maxprocesses 4 --dist worksteal

.PHONY: repro test test-fast test-lowest lint benchmark lock

repro: .venv/installed
	.venv/bin/dvc repro

# Tests copy src/ with its bytecode, which Python may have been told not to write.
test: .venv/installed
	.venv/bin/python -m compileall -q src
	.venv/bin/pytest $(PYTEST_WORKERS)

test-fast: .venv/installed
	.venv/bin/pytest $(PYTEST_WORKERS) -m "not slow and not browser"

# The tests, with each direct dependency at its lower bound. Needs uv. The project is installed
# last, since mypy and import-linter would raise pathspec and rich above their bounds.
test-lowest:
	uv venv --clear --python 3.11 .venv-lowest
	uv pip install --python .venv-lowest --group dev
	uv pip compile pyproject.toml --python .venv-lowest --extra dask --resolution lowest-direct \
		--quiet | uv pip install --python .venv-lowest --compile-bytecode --requirements - --editable .
	.venv-lowest/bin/python -m compileall -q src
	.venv-lowest/bin/pytest $(PYTEST_WORKERS) -m "not browser"

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

benchmark: .venv/installed
	.venv/bin/python benchmarks/speed.py

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra dask --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --requirement requirements.lock
	.venv/bin/python -m pip install --quiet --no-deps --editable .
	.venv/bin/python -m compileall -q src
	touch $@
