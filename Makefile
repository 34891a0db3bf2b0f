PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
COMPILED := .venv/compiled
SOURCES := $(shell find genofill_core -name '*.py')

.PHONY: install demo test lint bench lock

install: $(INSTALLED) $(COMPILED)

$(INSTALLED): requirements.txt pyproject.toml client/pyproject.toml
	test -x $(BIN)/uv || ($(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e . -e client
	touch $@

# Only so that the first job or test doesn't wait for the compiler.
$(COMPILED): $(INSTALLED) $(SOURCES)
	@echo "Compiling the kernels, which takes up to a minute"
	$(BIN)/python -c "from genofill.imputation.steps import warm_up; warm_up()"
	touch $@

demo: install
	$(BIN)/genofill demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

# TensorFlow's wheels for different Pythons need different h5py, which a universal lock can't see.
lock: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--no-emit-package h5py pyproject.toml -o requirements.txt
