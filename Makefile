PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test test-servers lint pin

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev,cluster,postgres,s3,serve]'
	$(BIN)/python -m compileall -q reviewrank_dagster
	touch $@

demo: install
	$(BIN)/reviewrank run --name synthetic-sample

test: install
	$(BIN)/pytest --numprocesses auto --dist loadfile

# Needs Chromium, Postgres, Redis and MinIO on this machine.
test-servers: install
	$(BIN)/pytest -m 'browser or cluster or servers'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/sqlfluff lint --processes 0 sql
	PATH="$(abspath $(BIN)):$$PATH" DAGSTER_DISABLE_TELEMETRY=1 $(BIN)/dg check defs --no-check-yaml

# Needs uv.
pin:
	uv pip compile pyproject.toml --quiet --all-extras --upgrade --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate -o constraints.txt
