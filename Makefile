PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench tutorial test-slow test-browser test-rows test-kernels test-rules bench-rules functions fuzz corpus

demo: $(VENV)/.run
	$(BIN)/s2s gen examples/lecture.py

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -rs

test-slow: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -rs -m slow

test-browser: $(VENV)/.dev
	$(BIN)/pytest -q -rs -m browser tests/teach

test-rows: $(VENV)/.dev
	RULES_SHARE=1 RULES_CHECKS=first_order,numba $(BIN)/pytest -q -n auto tests/rules/test_rule_samples.py

test-kernels: $(VENV)/.dev
	$(BIN)/python tests/fuzz/hunt.py --target emulated --count 500 --no-shrink

test-rules: $(VENV)/.dev
	RULES_SHARE=1 $(BIN)/pytest -q -n auto tests/rules

bench-rules: $(VENV)/.dev
	$(BIN)/python -m benchmarks.rules

functions: $(VENV)/.dev
	$(BIN)/s2s rules --markdown > docs/functions.md

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

tutorial: $(VENV)/.dev
	$(BIN)/python docs/tutorial.py

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.speed core --sync-jax --run default jax model
	$(BIN)/python -m benchmarks.speed applications --sync-jax --run default jax
	$(BIN)/python -m benchmarks.speed core --run numpy model autograd torch
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.default_backend
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.conductivity
	$(BIN)/python -m benchmarks.derivatives
	$(BIN)/python -m benchmarks.derivatives sparse
	$(BIN)/python -m benchmarks.batches
	$(BIN)/python benchmarks/derivatives_checkpoint.py
	$(BIN)/python benchmarks/ode_parameters.py

fuzz: $(VENV)/.dev
	$(BIN)/python tests/fuzz/hunt.py --count 20800
	$(BIN)/python tests/fuzz/hunt.py --count 6000 --agreed 5000 --target emulated
	$(BIN)/python tests/fuzz/hunt.py --count 650 --target numba
	$(BIN)/python tests/fuzz/hunt.py --count 500 --target second
	$(BIN)/python tests/fuzz/hunt.py --count 500 --target objects

corpus: $(VENV)/.dev
	$(BIN)/python tests/fuzz/corpus.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Numba comes late to a new Python, and s2s works without it.
$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[fast]" || $(BIN)/pip install -q -e .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
