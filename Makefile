PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
RANGE ?= --max-count=5 HEAD
BENCH ?= Calls|Start
PYTEST := $(BIN)/pytest -q --numprocesses auto --dist worksteal
WHEEL := $(CURDIR)/build/wheel
# Import tpfp as installed from the wheel, instead of from src.
FROM_WHEEL := PYTHONPATH=$(WHEEL)/site
# These tests make kernels of their own, which no wheel has.
COMPILING := tests/runtime/% tests/kernels/test_words.py
TESTS := $(wildcard tests/test_*.py tests/*/test_*.py)
# The wheel gets the tests that `make test` may have skipped, or with ALL=1 the others too.
OPTIONAL = $(sort $(wildcard tests/integrations/test_*.py) $(shell grep -lE 'importorskip|skipif' $(TESTS)))
WHEEL_TESTS = $(if $(ALL),$(TESTS),$(OPTIONAL))
# Compiled kernels are keyed by their source, so all commits can share one folder.
ASV_CACHE := NUMBA_CACHE_DIR=$(CURDIR)/.asv/kernels

.PHONY: demo test test-wheel test-platforms wheel dist lint docs integrations browser rivals bench bench-limits \
	bench-check bench-coverage bench-history bench-answers

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(PYTEST)

# A kernel that the wheel lacks would be compiled into the empty folder.
test-wheel: $(VENV)/.test wheel
	rm -rf $(WHEEL)/lacking
	$(FROM_WHEEL) NUMBA_CACHE_DIR=$(WHEEL)/lacking $(PYTEST) $(WHEEL)/site/tpfp README.md docs \
		$(filter-out $(COMPILING),$(WHEEL_TESTS)) tests/runtime/test_process.py
	@! ls $(WHEEL)/lacking/tpfp 2> /dev/null || ! echo "Add these to precompile/rehearsal.py."
	$(PYTEST) tests/install.py

test-platforms: $(VENV)/.platforms
	BIN=$(abspath $(BIN)) .ci/platforms $(ONLY)

wheel: $(WHEEL)/site

# What a release uploads. The wheel is built from the sdist, which shows that this is whole.
dist: $(VENV)/.dist
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/twine check --strict dist/*
	$(BIN)/python tests/released.py dist/*.whl

# Built from a git URL, of a snapshot of the working tree, so that one build tests that route too.
$(WHEEL)/site: SNAPSHOT := git --git-dir=$(WHEEL)/snapshot.git --work-tree=.
$(WHEEL)/site: pyproject.toml $(shell find src precompile -name '*.py' -o -name '*.css') | $(BIN)/python
	rm -rf $(WHEEL)
	git init --quiet --bare $(WHEEL)/snapshot.git
	$(SNAPSHOT) add --all
	$(SNAPSHOT) -c user.name=make -c user.email= commit --quiet --no-gpg-sign --message snapshot
	$(BIN)/python -m pip wheel --quiet --no-deps -w $(WHEEL) git+file://$(WHEEL)/snapshot.git
	$(BIN)/python -m pip install --quiet --no-deps --target $@ $(WHEEL)/*.whl

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# A broken link is a warning, and every warning fails. The API's pages are written to docs/api.
docs: $(VENV)/.docs
	rm -rf docs/api build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs
	@echo "The site is at build/docs/index.html"

integrations: $(VENV)/.integrations

# Only root can install Debian's package. Without a browser, the tests that need one skip.
browser:
	@if command -v chromium > /dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get > /dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends chromium > /dev/null; \
	else echo "Install Chromium or Chrome to test the pages in a browser."; fi

rivals: $(VENV)/.rivals

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.side_by_side $(if $(CHART),--chart $(CHART))

bench-limits: $(VENV)/.bench wheel
	$(FROM_WHEEL) $(BIN)/python -m benchmarks.hold_limits $(ONLY)

bench-coverage: $(VENV)/.bench
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.alerts

bench-check: $(VENV)/.asv-machine
	$(if $(BASE),,$(error Name the revision to compare with: make bench-check BASE=main))
	$(ASV_CACHE) $(BIN)/python -m benchmarks.check '$(BASE)'

# asv exits with 2 if a benchmark fails on some commit, which leaves a gap in its graph.
bench-history: $(VENV)/.asv-machine
	$(ASV_CACHE) $(BIN)/asv run --skip-existing-successful --bench '$(BENCH)' -- '$(RANGE)' \
		|| [ $$? -eq 2 ]
	$(BIN)/asv publish
	@echo "To view the site: $(BIN)/asv preview"

bench-answers: export TPFP_BENCH_MAX_ROWS = 3000
bench-answers: $(VENV)/.asv-machine $(VENV)/.rivals wheel
	$(FROM_WHEEL) TPFP_BENCH_BASE=$(WHEEL)/site $(PYTEST) benchmarks --benchmark-disable
	$(FROM_WHEEL) $(BIN)/python -m benchmarks.side_by_side
	$(FROM_WHEEL) $(BIN)/python -m benchmarks.coverage
	$(FROM_WHEEL) $(BIN)/python -m benchmarks.alerts
	$(FROM_WHEEL) $(BIN)/python -m benchmarks.engines polars
	$(BIN)/asv run --python=same --quick --dry-run --show-stderr --bench "Calls.*'AUC 256'"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.asv-machine: $(VENV)/.bench
	$(BIN)/asv machine --yes > /dev/null
	touch $@

$(addprefix $(VENV)/.,demo test lint docs dist platforms bench integrations rivals): $(VENV)/.%: pyproject.toml requirements/%.txt | $(BIN)/python
	TPFP_PRECOMPILE=0 $(BIN)/python -m pip install --quiet --no-compile --editable '.[cli]' \
		--requirement requirements/$*.txt
	touch $@
