PYTHON ?= python3
BIN = .venv/bin
BACKENDS = numpy,strict,torch,jax,tensorflow,mlx

# Installing compiles nothing to bytecode, so each module must keep its own when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: conform quick test lint docs bench figures compatibility dist

conform: .venv/all.installed .venv/mlx.installed
	$(BIN)/fta-conform --backends $(BACKENDS)

# Each subject's definition and known answers, and the stored files. The slow rest is the compilers and the studies.
QUICK = $(addprefix tests/core/test_,$(addsuffix .py,activation tiling methods updates traces tile_coder imports)) \
	tests/layers/test_torch.py tests/optimizers/test_known_answers.py tests/optimizers/test_torch_optimizers.py \
	tests/streaming --ignore tests/streaming/test_streaming_study.py tests/porting/test_copy_weights.py \
	tests/released/test_released_signatures.py tests/released/test_released_learners.py \
	tests/released/test_released_optimizers.py

quick: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/pytest -n 2 --dist loadfile --quiet $(QUICK)

test: .venv/test.installed
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/test.installed
	PATH="$(CURDIR)/$(BIN):$$PATH" sphinx-build --fail-on-warning --fresh-env --quiet --doctree-dir build/doctrees docs site

bench: .venv/bench.installed
	$(BIN)/python -m benchmarks

figures: .venv/all.installed
	$(BIN)/python docs/figures/draw.py

compatibility:
	$(PYTHON) tools/compatibility.py $(VERSIONS)

# The wheel is built from the source archive, and checked in an environment that has nothing else of the project.
dist: | $(BIN)/python
	rm -rf dist build/wheel-check
	$(BIN)/python -m pip install --quiet build twine
	$(BIN)/python -m build
	$(BIN)/twine check --strict dist/*
	$(PYTHON) -m venv build/wheel-check
	build/wheel-check/bin/pip install --quiet dist/*.whl
	cd build && wheel-check/bin/fta-conform --backends numpy

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra of pyproject.toml.
.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[$*]"
	touch $@
