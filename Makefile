PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint bench figures check-gpu constraints

setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Stethos needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/stethos demo $(ARGS)

test: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks.speed $(DATA) $(ARGS)

# DATA holds the real recordings, in corpus/ and field/. ARGS may name sets.
figures: setup
	$(BIN)/python -m benchmarks.figures $(DATA) $(ARGS)

# The networks need only the dependencies of models/, so they are also checked in a GPU image's own Python.
# The worker is checked where the service is installed. ARGS=--tiny needs no GPU.
GPU_PYTHON = $(or $(wildcard $(BIN)/python),$(PYTHON))
check-gpu:
	$(GPU_PYTHON) -m models.nets.gpu_check $(ARGS)
	@if $(GPU_PYTHON) -c 'import app.api.routes.trainings' 2>/dev/null; then $(GPU_PYTHON) -m benchmarks.gpu_worker $(filter --tiny,$(ARGS)); \
	else echo "The worker was not checked, since the service's packages are not installed."; fi

# Pins what is installed. PyTorch pins NVIDIA's packages itself, and they differ between platforms.
# The CPU's ONNX Runtime, which the API's image and ARM take, gets the GPU build's version.
constraints:
	$(BIN)/python -m pip list --format freeze --exclude-editable | grep -viE '^(nvidia|cuda|triton|pip=|uv=)' \
		| sed 's/^onnxruntime-gpu\(.*\)/onnxruntime\1\n&/' > constraints.txt
