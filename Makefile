PYTHON ?= python3
CREATE_ENVIRONMENT ?= micromamba create
BIN = .venv/bin
BACKENDS = numpy,strict,torch,jax,tensorflow,mlx

# Installing compiles nothing to bytecode, so each module must keep its own when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: conform quick test lint docs bench figures compatibility tf1 dist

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

# The whole conformance suite starts two processes of its own. Beside the two workers they would need too much memory.
test: .venv/test.installed
	$(BIN)/pytest -n 2 --dist loadfile --ignore tests/conformance/test_library.py
	$(BIN)/pytest tests/conformance/test_library.py

lint: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/test.installed
	PATH="$(CURDIR)/$(BIN):$$PATH" sphinx-build --fail-on-warning --fresh-env --quiet --doctree-dir build/doctrees docs site

bench: .venv/bench.installed .venv/mlx.installed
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

# Runs the tests' old programs on the real TensorFlow 1.15, and holds the stand-ins and `original` to what they gave.
# To keep that for the ordinary tests, copy build/tf1/real.tar.xz to tests/tf1/data.
tf1: .venv/test.installed .venv-tf1/installed
	rm -rf build/tf1 && mkdir -p build/tf1
	cd build/tf1 && for program in behaviour zoo; do ../../.venv-tf1/bin/python ../../tests/tf1/program/$$program.py || exit; done
	cd build/tf1 && tar --create --xz --owner=0 --group=0 --numeric-owner --file real.tar.xz behaviour.json */
	FTA_TF1_RECORDING=build/tf1/real.tar.xz $(BIN)/pytest tests/tf1/test_real_library.py

.venv-tf1/installed: porting/fta_tf1/environment.yml
	rm -rf .venv-tf1
	$(CREATE_ENVIRONMENT) --yes --quiet --prefix "$(CURDIR)/.venv-tf1" --file $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra of pyproject.toml.
.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[$*]"
	touch $@
