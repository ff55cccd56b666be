PYTHON ?= python3
BOARD ?= icebreaker
BIN := .venv/bin
READY := .venv/ready
DEVELOPER := .venv/developer
# Unlike pip, uv leaves out bytecode unless asked, and that can double a command's time.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
# Many tests start Python, so it must keep its bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

.PHONY: setup demo test test-fast lint bitstream flash bench netlist proofs soft-cpu lock

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(INSTALL) -c requirements.lock -e ".[all]"
	touch $@

# cocotb has no wheel for some systems, so only the targets for developers install it.
$(DEVELOPER): $(READY)
	$(INSTALL) -r requirements.lock
	touch $@

setup: $(READY)
	$(BIN)/xcsfpga setup

demo: setup
	mkdir -p build
	$(BIN)/xcsfpga train mux6 --device sim --verify --plot build/mux6.png -o build/mux6.json

test: setup $(DEVELOPER)
	$(PYTEST)

test-fast: $(DEVELOPER)
	$(PYTEST) tests/sw tests/boards --no-simulator -m "not slow"

lint: $(DEVELOPER)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bitstream: $(READY)
	$(BIN)/xcsfpga build $(BOARD)

flash: $(READY)
	$(BIN)/xcsfpga flash $(BOARD)

bench: setup
	$(INSTALL) -c requirements.lock -e ".[peers]"
	mkdir -p build
	$(BIN)/xcsfpga bench --plot build/benchmark.png

NETLISTS ?= icebreaker ulx3s-12f
netlist: setup
	$(BIN)/python -m xcsfpga_sim.netlist $(NETLISTS)

proofs: $(DEVELOPER)
	$(BIN)/python -m xcsfpga_sim.proofs

soft-cpu: setup $(DEVELOPER)
	$(BIN)/python sw/examples/soft_cpu/run.py build/soft_cpu

lock: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra all --extra benches --group dev pyproject.toml -o requirements.lock
