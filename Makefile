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

.PHONY: run test pytest test-long test-cuda cuda-ready test-cuda-docs test-cuda-tests test-frameworks results lint serve install

run: install  ## Run the RFCs, check spec_impl against their clauses in one dtype of each kind, and build the site
	$(BIN)/opspec test
	$(BIN)/opspec check --dtype bool,int32,float32,complex64
	$(BIN)/mkdocs build --strict

test: lint pytest  ## Lint, types and tests

pytest: install
	$(BIN)/pytest -n 2 --dist worksteal

test-long: install  ## The tests that `make test` has no time for. CI runs both
	$(BIN)/pytest -n 2 --dist worksteal -m long

# A GPU machine has its own build of torch, so these install nothing. Each part is a target that may run alone. It fails
# after ten minutes, and leaves its output in $(CUDA_OUT). The operators of the first RFCs are checked first.
CUDA_OUT ?= .builds/cuda
CUDA_FIRST := sgn copysign floor_divide remainder isinf tensordot
CUDA_SHARES := $(shell seq 16)
CUDA_PARTS := docs tests check-0 $(CUDA_SHARES:%=check-%) bench-headline bench-layouts bench-operators bench-rows
ON_GPU = timeout 590 $(PYTHON) -m $(2) >$(CUDA_OUT)/$(1).log 2>&1; status=$$?; tail -n 40 $(CUDA_OUT)/$(1).log; \
	echo "$(1): status $$status" | tee -a $(CUDA_OUT)/statuses.txt; exit $$status
CUDA_SHARE = $(if $(filter 0,$(1)),$(CUDA_FIRST),$$($(PYTHON) -c 'from spec_impl.spec.catalog import Catalog; \
	print(*[name for name in Catalog.load().operators if name not in "$(CUDA_FIRST)".split()][$(1) - 1 :: $(words $(CUDA_SHARES))])'))

test-cuda: cuda-ready  ## Doctests, tests, clauses and the benchmark on a GPU, with the packages that $(PYTHON) has
	@rm -f $(CUDA_OUT)/statuses.txt
	@$(MAKE) --no-print-directory --keep-going $(CUDA_PARTS:%=test-cuda-%)

cuda-ready:
	@$(PYTHON) -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch sees no CUDA device")'
	@mkdir -p $(CUDA_OUT)
	@$(PYTHON) -c 'import torch; print(torch.cuda.get_device_name(), "with torch", torch.__version__)' >$(CUDA_OUT)/gpu.txt

test-cuda-docs: cuda-ready
	@$(call ON_GPU,docs,spec_impl test specs docs/kernels.md)

test-cuda-tests: cuda-ready
	@$(call ON_GPU,tests,pytest -m gpu tests/kernels tests/targets/test_gpu.py --junitxml $(CUDA_OUT)/tests.xml)
	@! grep -q '<skipped' $(CUDA_OUT)/tests.xml || { echo "tests: some were skipped" | tee -a $(CUDA_OUT)/statuses.txt; exit 1; }

test-cuda-check-%: cuda-ready
	@$(call ON_GPU,check-$*,spec_impl check $(call CUDA_SHARE,$*) --device cuda --json $(CUDA_OUT)/check-$*.json)

test-cuda-bench-%: cuda-ready
	@$(call ON_GPU,bench-$*,spec_impl bench --device cuda --size 10 --size 26 --suite $* --json $(CUDA_OUT)/bench-$*.json)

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
