PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FUZZ ?= responses structure names syntax headers mail
FUZZ_SECONDS ?= 300

# Tests and benchmarks start the program hundreds of times, and it should be compiled only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test sweeps lint soak fuzz bench bench-accuracy bench-prompts check-image

# $(VENV)/.EXTRA stands for the project installed with that extra.
.PRECIOUS: $(VENV)/.%
$(VENV)/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	touch $@

demo: $(VENV)/.demo
	@$(BIN)/envoyd demo

# Tests often wait for a server, so four workers pay even on two cores.
test: $(VENV)/.test
	$(BIN)/pytest -q -n 4 --dist worksteal -m 'not sweep'

sweeps: $(VENV)/.test
	$(BIN)/pytest -q -n 4 --dist worksteal -m sweep

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

soak: $(VENV)/.test
	ENVOYD_SOAK=1 $(BIN)/pytest -q -n auto --maxschedchunk 1 tests/reliability tests/privacy/test_lives.py

fuzz: $(VENV)/.fuzz
	for target in $(FUZZ); do \
	    $(BIN)/python scripts/fuzz.py $$target -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

bench: $(VENV)/.bench $(VENV)/.test
	$(BIN)/python -m benchmarks.speed

bench-accuracy: $(VENV)/.bench $(VENV)/.test
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.backlog
	$(BIN)/python -m benchmarks.mask
	$(BIN)/python -m benchmarks.forgery

bench-prompts: $(VENV)/.test
	$(BIN)/python -m benchmarks.prompts

check-image: $(VENV)/.test
	$(BIN)/python scripts/check_image.py
