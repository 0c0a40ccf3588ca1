PYTHON ?= python3
BIN = .venv/bin
LOWEST ?= .venv-lowest
LOWEST_TESTS = tests/data tests/imaging/test_masks.py tests/imaging/test_reading_images.py \
	tests/imaging/volumes tests/tracking/test_store.py

.PHONY: demo quick test docs package windows lowest

demo: .venv/installed
	$(BIN)/automed search --dataset wdbc

quick: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow" tests

test: .venv/installed-dev docs
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

docs: .venv/installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# The wheel and the source archive, each installed afresh and run outside this folder.
package: .venv/installed-dev
	.ci/package

# The tests with Windows' Python and wheels, under Wine.
windows: .venv/installed-dev
	.ci/windows -q -n 2 --dist loadfile

# A search, and the readers' tests, at the lowest versions that pyproject.toml allows.
lowest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct -e ".[dask,head,web]"
	$(BIN)/uv pip install --quiet --python $(LOWEST) httpx hypothesis nibabel pytest xlwt
	cd $(LOWEST) && bin/automed search --dataset wdbc --trials 30 --folds 2
	$(LOWEST)/bin/pytest -q $(LOWEST_TESTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
