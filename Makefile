# Every target sets up what it needs. docs/development.md describes them.
PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/installed
CACHE = $(shell $(BIN)/python -c 'from rayfix_codegen.mpy.headers import cache_folder; print(cache_folder())')
STUBS := .venv/micropython-stubs
BIOME := npx --yes @biomejs/biome@2.6.12

ifneq ($(wildcard ../shared/sites),)
export RAYFIX_SITES ?= $(abspath ../shared/sites)
endif

# Four test processes on two cores, as many tests wait on a clock. More threads in each would only slow them all.
# Containers often forbid .pyc files, and then every command that a test starts would compile rayfix again.
PYTEST = PATH="$(abspath $(BIN)):$$PATH:$(CACHE)/micropython/bin:/usr/sbin" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest
AT_ONCE := -n 4 --dist worksteal

.PHONY: demo test test-slow lint lint-firmware lint-page lint-integration home-assistant format tools bench-device bench-accuracy constraints

demo: $(VENV)
	-@$(BIN)/python scripts/get_micropython.py
	$(BIN)/rayfix demo

test: tools
	$(MAKE) --no-print-directory --jobs=2 --output-sync lint
	$(PYTEST) $(AT_ONCE)

test-slow: tools
	$(PYTEST) $(AT_ONCE) -m slow

lint: $(VENV) lint-firmware lint-page lint-integration
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

lint-firmware: $(STUBS)
	$(BIN)/mypy --config-file firmware/mypy.ini

lint-page:
	$(BIOME) ci --error-on-warnings

lint-integration: home-assistant
	"$(CACHE)/home-assistant/bin/python" -I -m mypy --config-file= --cache-dir .mypy_cache/integration --strict custom_components/rayfix

format: $(VENV)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(BIOME) check --write

bench-device: tools
	$(BIN)/python benchmarks/device.py

bench-accuracy: $(VENV)
	$(BIN)/python benchmarks/accuracy.py

home-assistant: $(VENV)
	@$(BIN)/python scripts/get_home_assistant.py

tools: $(VENV) home-assistant
	@scripts/get_system_packages.sh
	@$(BIN)/python scripts/get_micropython.py
	@$(BIN)/rayfix compile --fetch
	@scripts/get_pico.sh "$(CACHE)/pico" $(abspath $(BIN))/python

constraints: $(VENV)
	(echo "# The versions that the tests run with. Rewrite with \`make constraints\`."; \
	 $(BIN)/pip freeze --exclude-editable) > constraints.txt

$(VENV): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# The ESP32's stubs cover all that the firmware uses on the other boards, and ESP-NOW besides.
$(STUBS): | $(VENV)
	$(BIN)/pip install --quiet --target $@ 'micropython-esp32-stubs==1.29.*'
