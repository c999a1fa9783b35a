PYTHON ?= python3
# The control plane that tests run against: 1.30, 1.32 or 1.34.
export KUBERNETES_VERSION ?= 1.34
IMAGE ?= podfit:0.1.0
KIND_CLUSTER ?= podfit-test

BIN := .venv/bin
VENV := .venv/installed

.DEFAULT_GOAL := help
.PHONY: help demo test soak bench lint format docs manifests image cluster-test kind-test tools constraints clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: tools ## Start a control plane and podfit, and show pods before and after
	@$(BIN)/python -m tests.demo

test: tools ## Run the unit and end-to-end tests; ARGS go to pytest
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

soak: tools ## Compare random pods with and without podfit, at length; takes ARGS
	$(BIN)/python -m tests.soak $(ARGS)

bench: tools ## Measure speed and memory; takes ARGS
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m tests.bench $(ARGS)

lint: $(VENV) ## Check style, types and layers
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV) ## Fix style
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(VENV) ## Write the generated pages
	$(BIN)/python -m tests.policy_reference

tools: $(VENV) ## Install the control plane, kubectl and Helm into .tools
	@$(BIN)/python -m tests.harness.tools

constraints: ## Pin the newest versions of all dependencies in constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

clean: ## Remove everything that make has installed
	rm -rf .venv .tools .hypothesis .*_cache

$(VENV): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "podfit needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
