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
# The operators that are recorded in the older releases too, since a verdict differs between two of those.
CHANGED := abs,argmax,argmin,astype,atan2,clip,cos,divide,floor_divide,isinf,logaddexp,logsumexp,matmul,max,maximum
CHANGED := $(CHANGED),mean,min,minimum,nextafter,pow,prod,sgn,sin,std,sum,tensordot,trunc_divide,var,vector_norm
ENVIRONMENTS := $(BUILDS:%=.builds/%/installed)

.PHONY: run test pytest test-long test-cuda test-frameworks results lint serve install

run: install  ## Run the RFCs, check spec_impl against their clauses in one dtype of each kind, and build the site
	$(BIN)/opspec test
	$(BIN)/opspec check --dtype bool,int32,float32,complex64
	$(BIN)/mkdocs build --strict

test: lint pytest  ## Lint, types and tests

pytest: install
	$(BIN)/pytest -n 2 --dist worksteal

test-long: install  ## The tests that `make test` has no time for. CI runs both
	$(BIN)/pytest -n 2 --dist worksteal -m long

# A GPU machine has its own build of torch, so this installs nothing.
test-cuda:  ## All the work that needs a GPU, in 25 minutes. PART=kernels, torch or bench takes under ten
	$(PYTHON) -m tools.gpu_run $(PART:%=--part %)

test-frameworks: install $(ENVIRONMENTS)  ## Test the adapters on real builds
	$(BIN)/pytest -m frameworks tests/frameworks

results: install $(ENVIRONMENTS)  ## Check every build, and record its results for the site
	$(BIN)/python tools/record_results.py spec_impl torch numpy $(LATEST) $(RECORD)
	$(BIN)/python tools/record_results.py $(filter-out $(LATEST),$(BUILDS)) $(or $(RECORD),--op $(CHANGED))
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
