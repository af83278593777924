PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RANGE ?= --max-count=5 HEAD
BENCH ?= Calls|Start
# Compiled kernels are keyed by their source, so all commits can share one folder.
ASV_CACHE := NUMBA_CACHE_DIR=$(CURDIR)/.asv/kernels

.PHONY: demo test test-bounds test-install lint integrations rivals bench bench-limits \
	bench-check bench-coverage bench-history bench-answers

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.test
	$(BIN)/pytest -q

test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q tests/kernels tests/counts tests/metrics \
		tests/streaming tests/inference

test-install: $(VENV)/.test
	$(BIN)/pytest -q tests/install.py

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

integrations: $(VENV)/.integrations

rivals: $(VENV)/.rivals

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.side_by_side $(if $(CHART),--chart $(CHART))

bench-limits: $(VENV)/.bench
	$(BIN)/python -m benchmarks.hold_limits $(ONLY)

bench-coverage: $(VENV)/.bench
	$(BIN)/python -m benchmarks.coverage

bench-check: $(VENV)/.asv-machine
	$(if $(BASE),,$(error Name the revision to compare with: make bench-check BASE=main))
	$(ASV_CACHE) $(BIN)/python -m benchmarks.check '$(BASE)'

# asv exits with 2 if a benchmark fails on some commit, which leaves a gap in its graph.
bench-history: $(VENV)/.asv-machine
	$(ASV_CACHE) $(BIN)/asv run --skip-existing-successful --bench '$(BENCH)' -- '$(RANGE)' \
		|| [ $$? -eq 2 ]
	$(BIN)/asv publish
	$(BIN)/python -m benchmarks.bundle_site .asv/html
	@echo "To view the site: $(BIN)/asv preview"

bench-answers: export TPFP_BENCH_MAX_ROWS = 3000
bench-answers: $(VENV)/.asv-machine
	$(BIN)/pytest -q benchmarks --benchmark-disable
	$(BIN)/python -m benchmarks.side_by_side
	$(BIN)/python -m benchmarks.coverage
	TPFP_BENCH_BASE=$(CURDIR)/src $(BIN)/asv run --python=same --quick --dry-run --show-stderr

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.asv-machine: $(VENV)/.bench
	$(BIN)/asv machine --yes > /dev/null
	touch $@

$(addprefix $(VENV)/.,demo test lint bench integrations rivals): $(VENV)/.%: pyproject.toml requirements/%.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[cli]' --requirement requirements/$*.txt
	touch $@
