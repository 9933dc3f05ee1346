PYTHON ?= python3
BIN = .venv/bin
BACKENDS = numpy,strict,torch,jax,tensorflow,mlx

# Installing compiles nothing to bytecode, so each module must keep its own when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: conform test lint docs bench figures compatibility

conform: .venv/all.installed .venv/mlx.installed
	$(BIN)/fta-conform --backends $(BACKENDS)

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
	$(PYTHON) tools/compatibility.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra of pyproject.toml.
.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[$*]"
	touch $@
