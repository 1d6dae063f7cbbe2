PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo tutorial test test-spark java lint bench pins

demo: .venv/installed
	$(BIN)/legendre fit example:marathon "pace ~ year"

# Offline. FILMS may name a copy of the film table, if it is not in the cache.
tutorial: .venv/installed-dev .venv/kernels
	$(BIN)/python examples/build_tutorial.py

test: .venv/installed-dev .venv/kernels
	$(BIN)/python -m pytest

# Apart from `test`, since Spark is a large install and needs Java.
test-spark: .venv/installed-dev .venv/installed-spark .venv/kernels java
	$(BIN)/python -m pytest tests/spark

java:
	java -version 2>/dev/null || $(AS_ROOT) sh -c \
		'apt-get update -qq && apt-get install -qq --yes default-jre-headless'

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench .venv/installed-spark .venv/kernels java
	$(BIN)/python -m benchmarks $(ONLY)

pins: .venv/installed-dev .venv/installed-bench .venv/installed-spark
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@

# Numba's cache misses an edit to a function that a kernel calls in another file.
.venv/kernels: $(wildcard src/legendre/_kernels/*.py) | $(BIN)/python
	rm -f src/legendre/_kernels/__pycache__/*.nb[ci]
	touch $@
