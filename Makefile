PYTHON ?= python3
# The control plane that tests run against: 1.30, 1.32 or 1.34. kind-test also takes 1.35 to 1.37.
export KUBERNETES_VERSION ?= 1.34
IMAGE ?= podfit:0.3.0
# The commit that `make upgrade-test` upgrades from.
LAST_RELEASE ?= ec869ae
KIND_KUBECONFIG := .tools/kind.kubeconfig
# The newer node images need kind 0.33 or later.
KIND ?= kind
KIND_NODE_1.30 := kindest/node:v1.30.13@sha256:397209b3d947d154f6641f2d0ce8d473732bd91c87d9575ade99049aa33cd648
KIND_NODE_1.32 := kindest/node:v1.32.11@sha256:5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8
KIND_NODE_1.34 := kindest/node:v1.34.11@sha256:44e222ee2132dab25ff87301682f89eb82c7880ea3a1bf543bfe9708fd08d67d
KIND_NODE_1.35 := kindest/node:v1.35.8@sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0
KIND_NODE_1.36 := kindest/node:v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed
KIND_NODE_1.37 := kindest/node:v1.37.0@sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5

BIN := .venv/bin
VENV := .venv/installed
DEMO_VENV := .venv/installed-for-demo
tool = $(shell $(BIN)/python -m tests.harness.tools $(1))

.DEFAULT_GOAL := help
.PHONY: help demo test quick-test soak bench replay services lint format docs screenshot manifests image dist cluster-test upgrade-test kind-test tools constraints clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(or $(wildcard $(VENV)),$(DEMO_VENV)) ## Show podfit at work on a made-up cluster; KEEP=1 leaves it running
	@$(BIN)/python -m hack.demo $(if $(filter-out 0 no false,$(KEEP)),--keep)

test: tools ## Run the unit and end-to-end tests; ARGS go to pytest, and WORKLOADS=directory adds its manifests
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

quick-test: $(VENV) ## Run only the tests that need no control plane; ARGS go to pytest
	$(BIN)/pytest -n 2 tests/unit $(ARGS)

cluster-test: $(VENV) ## Run end-to-end tests in a cluster that has podfit; takes CLUSTER=kubeconfig
	$(if $(CLUSTER),,$(error name the cluster's kubeconfig: make cluster-test CLUSTER=FILE))
	E2E_KUBECONFIG='$(CLUSTER)' $(BIN)/pytest tests/e2e $(ARGS)

upgrade-test: tools ## Upgrade from the last release in a cluster without podfit; takes CLUSTER, OLD_IMAGE, IMAGE
	$(if $(and $(CLUSTER),$(OLD_IMAGE)),,$(error name the cluster and the last release's image: make upgrade-test CLUSTER=FILE OLD_IMAGE=NAME:TAG))
	UPGRADE_KUBECONFIG='$(CLUSTER)' UPGRADE_FROM='$(LAST_RELEASE)' UPGRADE_OLD_IMAGE='$(OLD_IMAGE)' UPGRADE_NEW_IMAGE='$(IMAGE)' \
		$(BIN)/pytest tests/upgrade $(ARGS)

kind-test: override IMAGE := podfit:kind
kind-test: $(VENV) image ## Install the image and chart in a new kind cluster, and test them there
	$(if $(KIND_NODE_$(KUBERNETES_VERSION)),,$(error there is no node image for Kubernetes $(KUBERNETES_VERSION)))
	$(KIND) delete cluster --name podfit-test --kubeconfig $(KIND_KUBECONFIG)
	$(KIND) create cluster --name podfit-test --kubeconfig $(KIND_KUBECONFIG) --image $(KIND_NODE_$(KUBERNETES_VERSION))
	$(KIND) load docker-image --name podfit-test $(IMAGE)
	$(call tool,helm) install podfit charts/podfit --kubeconfig $(KIND_KUBECONFIG) -n podfit --create-namespace --wait \
		--set image.tag=kind,controller.startupBoost.enabled=true,controller.spareCapacity.enabled=true
	$(MAKE) cluster-test CLUSTER=$(KIND_KUBECONFIG)
	$(call tool,helm) test podfit --kubeconfig $(KIND_KUBECONFIG) -n podfit
	$(KIND) delete cluster --name podfit-test --kubeconfig $(KIND_KUBECONFIG)

soak: tools ## Compare random pods with and without podfit, at length; takes ARGS
	$(BIN)/python -m hack.soak $(ARGS)

bench: tools ## Measure speed and memory; takes ARGS
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m hack.bench $(ARGS)

replay: $(VENV) ## Score right-size, VPA and KRR on usage traces; takes TRACES=directory and ARGS
	$(if $(TRACES),,$(error name the directory with the traces: make replay TRACES=DIR))
	$(BIN)/pip install --quiet --constraint constraints.txt matplotlib
	$(BIN)/python -m hack.replay '$(TRACES)' $(ARGS)

services: tools ## Size a made-up cluster of services; takes WORKLOADS=directory, SEED and KEEP=1
	$(if $(WORKLOADS),,$(error name the directory with services.py: make services WORKLOADS=DIR))
	$(BIN)/python -m hack.services '$(WORKLOADS)' $(if $(SEED),--seed '$(SEED)') $(if $(filter-out 0 no false,$(KEEP)),--keep) $(ARGS)

lint: $(VENV) ## Check style, types and layers
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV) ## Fix style
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(VENV) ## Write the generated pages
	$(BIN)/python -m hack.policy_reference

screenshot: tools ## Remake docs/report.png from a made-up cluster; needs chromium
	$(BIN)/python -m hack.report_picture

manifests: tools ## Render the kustomize base from the chart
	$(BIN)/python -m tests.harness.chart

image: ## Build the container image; takes IMAGE
	docker build --tag $(IMAGE) .

dist: $(VENV) ## Build the wheel and the chart into dist; takes VERSION and the image's REPOSITORY
	$(if $(and $(VERSION),$(REPOSITORY)),,$(error give both: make dist VERSION=1.2.3 REPOSITORY=registry.example/podfit))
	$(BIN)/python -m hack.dist --version '$(VERSION)' --repository '$(REPOSITORY)'

tools: $(VENV) ## Install the control plane, kubectl and Helm into .tools
	@$(BIN)/python -m tests.harness.tools

constraints: ## Pin the newest versions of all dependencies in constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[bench,dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

clean: ## Remove everything that make has installed
	rm -rf .venv .tools .hypothesis .*_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "podfit needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# With uv, since pip would take longer than all the rest of the demo.
$(DEMO_VENV): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet uv==0.13.15
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable . httpx py-rattler
	@touch $@

$(VENV): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
