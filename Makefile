# Needs Python 3.11+ and make. Each target installs what it needs into .venv.
# Set-up writes only to standard error, so that a benchmark's output can be piped.

PYTHON ?= python3
BIN := .venv/bin
PACKAGES := language sampler classifier streams services tipcast
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help run test lint services bench chaos model dashboard constraints

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-12s %s\n", $$1, $$2 }'

run: .venv/has-tipcast ## Run the whole product, embedded, on the sample (ARGS= adds options)
	@$(BIN)/tipcast up --sample $(ARGS)

test: .venv/has-test ## Run the tests, on real Kafka and Redis too (ARGS= goes to pytest)
	@$(BIN)/tipcast compile
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/has-test ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

services: ## Run Kafka on 127.0.0.1:9092 and Redis on 127.0.0.1:6379, without Docker
	@$(PYTHON) -m deploy.local $(ARGS)

bench: .venv/has-bench ## Run one benchmark: NAME=sampler, pipeline and others in docs/results.md
	@$(BIN)/python -m benchmarks.$(or $(NAME),$(error name a benchmark: make bench NAME=sampler)) $(ARGS)

chaos: .venv/has-test ## Run the long fault tests
	TIPCAST_CHAOS=long $(BIN)/pytest tests/faults tests/deploy/test_dependencies.py $(ARGS)

model: .venv/has-train ## Rebuild the default models from their corpus (installs PyTorch)
	$(BIN)/python -m classifier.default
	$(BIN)/python -m classifier.annotations.default

dashboard: .venv/has-test ## Write Grafana's dashboard from deploy/grafana/dashboard.py
	$(BIN)/python -m deploy.grafana.dashboard

constraints: $(BIN)/python ## Pin what pyproject.toml needs (ARGS=--upgrade moves the pins forward)
	@$(INSTALL) uv >&2
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make constraints" -o constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "tipcast needs Python 3.11 or newer: make PYTHON=python3.12 ..." >&2; exit 1; }
	@$(PYTHON) -m venv --clear .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; this happens once." >&2
	@$(INSTALL) --editable '.$(if $(filter-out tipcast,$*),[$*])' >&2
	@$(BIN)/python -m compileall -q $(PACKAGES) >&2
	@touch $@
