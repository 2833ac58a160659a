# Each target installs what it needs. docs/development.md explains them.
PYTHON ?= python3
VENV := .venv/bin
INSTALLED := .venv/installed
HACK := $(VENV)/python -m hack
PINS := requirements/build.txt requirements/runtime.txt requirements/dev.txt
COMPILE := $(VENV)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

# These reach hack/ through the environment, so no shell interprets them.
export MODEL_URL MODEL_KEY_FILE MODEL_ID REGISTRY SANDBOX_TARGET AGENTS PLATFORMS BUILDER
export CLUSTER_VERSION := $(KUBERNETES)

.NOTPARALLEL:
.PHONY: help demo up down deploy test test-litellm test-open-webui test-real-model test-upgrade soak lint unit bench push generate pins

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  make %-16s %s\n", $$1, $$2}' Makefile

demo: $(INSTALLED) ## Set everything up, and run an example with the real Claude Code
	@$(HACK) demo

up: $(INSTALLED) ## Start the local cluster and install the chart [MODEL_URL=URL MODEL_KEY_FILE=FILE MODEL_ID=ID]
	@$(HACK) up

down: $(INSTALLED) ## Remove the local cluster
	@$(HACK) down

deploy: $(INSTALLED) ## Rebuild the operator's image and upgrade the chart
	@$(HACK) deploy

test: lint ## Lint, then run all tests on the local cluster [ARGS="-k NAME" KUBERNETES=1.33]
	@$(HACK) test -- $(ARGS)

test-litellm: $(INSTALLED) ## Test with a real LiteLLM proxy, which `make test` leaves out
	@$(HACK) test -- tests/cluster/litellm $(ARGS)

test-open-webui: $(INSTALLED) ## Test with a real Open WebUI, which `make test` leaves out
	@$(HACK) test -- tests/cluster/open_webui $(ARGS)

test-real-model: $(INSTALLED) ## Test with llama.cpp and a small real model, which `make test` leaves out
	@$(HACK) test -- tests/cluster/real_model -rP $(ARGS)

test-upgrade: $(INSTALLED) ## Upgrade from the first release and roll back, which `make test` leaves out
	@$(HACK) test -- tests/cluster/upgrade --released-crds $(ARGS)

soak: $(INSTALLED) ## Put 300 real and 10,000 simulated runs through faults [ARGS="--soak-seed=2 --soak-real=60"]
	@$(HACK) test -- tests/cluster/test_soak.py -rP --soak-real=300 --soak-simulated=10000 $(ARGS)

lint: $(INSTALLED) ## Check style, types, layers and generated files
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(VENV)/lint-imports
	$(HACK) generate --check

unit: $(INSTALLED) ## Run the tests that need no cluster [ARGS="-k NAME"]
	@$(HACK) unit -- $(ARGS)

bench: $(INSTALLED) ## Run the benchmarks on the local cluster, with the scripted model
	@$(HACK) bench -- $(ARGS)

push: $(INSTALLED) ## Build the images and push them: REGISTRY=registry.example.com/team [SANDBOX_TARGET=slim AGENTS=codex,opencode PLATFORMS=linux/arm64]
	@$(HACK) push

generate: $(INSTALLED) ## Write crds/, docs/reference.md and manifests/install.yaml
	@$(HACK) generate

pins: ## Pin what pyproject.toml asks for [ARGS=--upgrade]
	@test -x $(VENV)/uv || $(MAKE) $(INSTALLED)
	$(COMPILE) $(ARGS) --group build -o requirements/build.txt
	$(COMPILE) $(ARGS) --all-extras pyproject.toml -c requirements/build.txt -o requirements/runtime.txt
	$(COMPILE) $(ARGS) --group dev -c requirements/build.txt -c requirements/runtime.txt -o requirements/dev.txt
	$(COMPILE) $(ARGS) requirements/mcp1.in -o requirements/mcp1.txt
	$(COMPILE) $(ARGS) requirements/litellm.in -o requirements/litellm.txt
	$(COMPILE) $(ARGS) requirements/open-webui.in --excludes requirements/open-webui.excludes -o requirements/open-webui.txt
	$(COMPILE) $(ARGS) requirements/real-model.in -o requirements/real-model.txt

$(INSTALLED): $(PINS) pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=...")'
	@echo "==> Installing the Python packages into .venv"
	@test -x $(VENV)/pip || $(PYTHON) -m venv .venv
	@$(VENV)/pip install -qq --disable-pip-version-check --require-hashes $(addprefix -r ,$(PINS))
	@$(VENV)/pip install -qq --disable-pip-version-check --no-index --no-build-isolation --editable . \
	  || { echo "If pyproject.toml asks for something new, run: make pins"; exit 1; }
	@touch $@
