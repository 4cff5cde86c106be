PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench openapi pins

run: .venv/.has-runtime
	$(BIN)/fitserve serve $(ARGS)

test: .venv/.has-test
	$(BIN)/pytest $(ARGS)

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The three variables slow NumPy or start-up, for us and the peers alike.
bench: .venv/.has-test .venv/.has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
		$(BIN)/python -m benchmarks $(ARGS)

openapi: .venv/.has-runtime
	$(BIN)/fitserve openapi > openapi/openapi.json

pins: .venv/.has-lint
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --upgrade --quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt \
		--editable '.$(if $(filter runtime,$*),,[$*])'
	touch $@
