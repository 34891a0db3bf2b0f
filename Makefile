PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
COMPILED := .venv/compiled
KERNELS := $(shell grep -rlE '^@(kernel|inlined|intrinsic)' --include='*.py' genofill_core) genofill_core/data/calls.py genofill_core/data/reference.py

.PHONY: install demo test lint bench lock

install: $(INSTALLED) $(COMPILED)

$(INSTALLED): requirements.txt pyproject.toml client/pyproject.toml
	test -x $(BIN)/uv || ($(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e . -e client
	touch $@

# Numba's cache doesn't notice a change to a file that a kernel only imports, so it is rebuilt whole.
$(COMPILED): $(INSTALLED) $(KERNELS)
	@echo "Compiling the kernels, which takes about half a minute"
	find genofill_core -name '*.nb[ic]' -delete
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

lock: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements.txt
