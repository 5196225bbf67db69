PYTHON ?= python3
HOST ?= 127.0.0.1
PORT ?= 8000
BIN := .venv/bin

.PHONY: demo run install test chaos medusa bench lint lock

demo: .venv/requirements.installed
	@exec $(BIN)/python manage.py up --demo --host $(HOST) --port $(PORT)

run: .venv/requirements.installed
	@exec $(BIN)/python manage.py up --host $(HOST) --port $(PORT)

install: .venv/requirements-dev.installed

test: install
	@$(BIN)/python -m tests.run $(ARGS)

chaos: install
	@$(BIN)/python -m tests.chaos $(ARGS)

medusa: install
	@$(BIN)/pytest tests/medusa/proof.py $(ARGS)

bench: install
	@$(BIN)/python -m benchmarks $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python manage.py makemigrations --check --dry-run

# Needs uv. Add ARGS=--upgrade to move to newer versions.
LOCK := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(LOCK) --extra dev -o requirements-dev.lock $(ARGS)
	$(LOCK) --extra stripe --constraint requirements-dev.lock -o requirements.lock

.venv/%.installed: %.lock | $(BIN)/pip
	@echo "Installing $< into .venv"
	@$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --requirement $<
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one with PYTHON=python3.x.")'
	@$(PYTHON) -m venv .venv
