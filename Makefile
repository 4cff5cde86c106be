PYTHON ?= python3
BIN := .venv/bin
# The tests' processes fill the cores, which idle BLAS threads would spin on.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --dist=loadfile

.PHONY: run test test-cluster lint bench generated sdk clients pins

run: .venv/.has-runtime
	$(BIN)/fitserve serve $(ARGS)

test: .venv/.has-test
	$(PYTEST) --maxprocesses=4 $(ARGS)

test-cluster: .venv/.has-test
	$(PYTEST) --maxprocesses=2 --cluster tests/app $(ARGS)

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The three variables slow NumPy or start-up, for us and the peers alike.
bench: .venv/.has-test .venv/.has-bench .venv/mlserver
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
		$(BIN)/python -m benchmarks $(ARGS)

.venv/mlserver: | $(BIN)/python
	$(BIN)/python -m venv $@
	$@/bin/pip install --quiet mlserver mlserver-sklearn scikit-learn==1.9.1

generated: .venv/.has-runtime
	$(BIN)/fitserve openapi > openapi/openapi.json
	$(BIN)/python -m docs.reference > docs/reference.md

sdk: .venv/clients/.has-generator openapi/node_modules
	rm -rf sdk && mkdir sdk
	PATH="$$PWD/.venv/clients/bin:$$PATH" openapi-python-client generate --fail-on-warning \
		--path openapi/openapi.json --config openapi/python.yaml --output-path sdk/python
	cd openapi && npx openapi-ts --no-log-file --input ./openapi.json --output ../sdk/typescript
	echo '{"name": "fitserve-client", "type": "module", "main": "index.ts"}' > sdk/typescript/package.json

# The clients that the tests run. They need other versions of our libraries, so they live apart.
clients: sdk
	.venv/clients/bin/pip install --quiet --requirement tests/clients/requirements.txt

.venv/clients/.has-generator: | $(BIN)/python
	$(BIN)/python -m venv .venv/clients
	.venv/clients/bin/pip install --quiet openapi-python-client==0.29.1
	touch $@

openapi/node_modules: openapi/package.json
	cd openapi && npm install --no-package-lock --no-audit --no-fund
	touch $@

pins: .venv/.has-lint
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --upgrade --quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt \
		--editable '.$(if $(filter runtime,$*),,[$*])'
	touch $@
