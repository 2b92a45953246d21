PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Paths reach the shell through the environment, so that quotes, spaces and dollar signs in them stay text.
unexport DATA OUT
export BUSTLE_MAKE_DATA := $(value DATA)
export BUSTLE_MAKE_OUT := $(value OUT)
PLACES = $(if $(value DATA),--data "$$BUSTLE_MAKE_DATA") $(if $(value OUT),--out "$$BUSTLE_MAKE_OUT")

.PHONY: reproduce-table2 reproduce-all test test-slow setup lock

reproduce-table2: $(READY)
	@$(BIN)/bustle reproduce aim/table2 $(PLACES) $(ARGS)

reproduce-all: $(READY)
	@$(BIN)/bustle reproduce all $(PLACES) $(ARGS)

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

test-slow: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info[:2] == (3, 14) else "Bustle needs Python 3.14. Pass PYTHON=python3.14, say.")'
	@echo "Installing into .venv. PyTorch is several gigabytes, so this takes a few minutes."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Record the versions in .venv as the tested ones.
lock:
	{ echo "# The tested versions. Written by 'make lock'."; $(BIN)/python -m pip freeze --exclude-editable; } > constraints.txt
