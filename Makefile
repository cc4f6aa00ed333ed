PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test check benchmark figures

run: $(VENV)/.app
	$(BIN)/python -m streamlit run app.py

test: check $(VENV)/.browser
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(VENV)/.browser
	$(BIN)/python -m benchmarks.library
	$(BIN)/python -m benchmarks.page
	$(BIN)/python -m benchmarks.wide features
	$(BIN)/python -m benchmarks.classroom

# Every file in assets/ and every figure in the manual, or only some: make figures STEPS="scores screenshots"
figures: $(VENV)/.browser
	$(BIN)/python -m scripts.rebuild $(STEPS)

$(VENV)/.app: requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Doubtscope needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -r requirements.txt
	@touch $@

$(VENV)/.dev: $(VENV)/.app pyproject.toml
	$(BIN)/python -m pip install 'pip>=25.1'
	$(BIN)/python -m pip install --group dev
	@touch $@

$(VENV)/.browser: $(VENV)/.dev
	test -n "$$CHROMIUM" || command -v chromium || $(BIN)/python -m playwright install chromium
	@touch $@
