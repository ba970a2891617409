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

# Needs only the dependencies of models/, so it also runs in a GPU image's own Python. ARGS=--tiny needs no GPU.
check-gpu:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m models.nets.gpu_check $(ARGS)

# Pins what is installed. PyTorch pins NVIDIA's packages itself, and they differ between platforms.
# The CPU's ONNX Runtime, which the API's image and ARM take, gets the GPU build's version.
constraints:
	$(BIN)/python -m pip list --format freeze --exclude-editable | grep -viE '^(nvidia|cuda|triton|pip=|uv=)' \
		| sed 's/^onnxruntime-gpu\(.*\)/onnxruntime\1\n&/' > constraints.txt
