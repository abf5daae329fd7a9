PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Or the theme announces its end of life, which docs/architecture.md records, at every build.
export NO_MKDOCS_2_WARNING := 1

# Checks and tests start many interpreters, which would each compile the same modules.
unexport PYTHONDONTWRITEBYTECODE

# Other frameworks' builds, each in an environment of its own. torch and NumPy are those of .venv.
BUILDS := jax-0.10.2 mlx-0.32.5 tensorflow-2.22.0 paddle-3.0.0 paddle-3.1.0 paddle-3.2.2 paddle-3.3.0 paddle-3.3.1
LATEST := $(filter-out paddle-%,$(BUILDS)) $(lastword $(filter paddle-%,$(BUILDS)))
ENVIRONMENTS := $(BUILDS:%=.builds/%/installed)

.PHONY: run test pytest test-cuda test-frameworks results lint serve install

run: install  ## Run the RFCs, check spec_impl against their clauses, and build the site
	$(BIN)/opspec test
	$(BIN)/opspec check
	$(BIN)/mkdocs build --strict

test: lint pytest  ## Lint, types and tests

pytest: install
	$(BIN)/pytest -n 2 --dist worksteal

# A GPU machine has its own build of torch, so this installs nothing. Each step runs even if an earlier one failed.
test-cuda:  ## Doctests, clauses, tests and the benchmark on a GPU, with the packages that $(PYTHON) has
	@$(PYTHON) -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch sees no CUDA device")'
	@status=0; \
	$(PYTHON) -m spec_impl test specs docs/kernels.md || status=1; \
	$(PYTHON) -m spec_impl check --device cuda || status=1; \
	if $(PYTHON) -c 'import gmpy2, hypothesis, pytest' 2>/dev/null; then $(PYTHON) -m pytest -m gpu tests/kernels || status=1; \
	else echo "Skipping tests/kernels, which need gmpy2, hypothesis and pytest."; fi; \
	$(PYTHON) -m spec_impl bench --device cuda --size 10 --size 26 --suite headline --suite layouts || status=1; \
	exit $$status

test-frameworks: install $(ENVIRONMENTS)  ## Test the adapters on real builds
	$(BIN)/pytest -m frameworks tests/frameworks

results: install $(ENVIRONMENTS)  ## Check every build, and record its results for the site
	$(BIN)/python tools/record_results.py spec_impl torch numpy $(BUILDS) $(RECORD)
	$(BIN)/python tools/record_results.py --mode compiled torch $(LATEST) $(RECORD)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

serve: install  ## Preview the site
	$(BIN)/mkdocs serve

install: $(INSTALLED)  ## Create .venv

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv, which can take a few minutes. The log is .venv/pip.log."
	@$(BIN)/pip install $(PIP_OPTIONS) -c constraints.txt -e ".[site,test]" >.venv/pip.log 2>&1 || { tail -n 30 .venv/pip.log; exit 1; }
	@touch $@

.builds/%/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install setuptools numpy '$(subst -,==,$(subst mlx,mlx[cpu],$(subst paddle,paddlepaddle,$*)))' >$(@D)/pip.log 2>&1 \
		|| { tail -n 30 $(@D)/pip.log; exit 1; }
	@touch $@
