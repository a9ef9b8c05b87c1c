PYTHON ?= python3
VENV ?= .venv
# The folder of real data sets, which only the benchmarks need.
DATA ?= data
# gpu, where there is one.
DEVICE ?= jax-cpu
BIN := $(VENV)/bin

.PHONY: demo test lint benchmark

demo: $(VENV)/.product
	$(BIN)/echofold demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.benchmark
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/calls.py
	$(BIN)/python benchmarks/commands.py $(DATA)
	$(BIN)/python benchmarks/scale.py $(DATA)
	$(BIN)/python benchmarks/gpu.py --device $(DEVICE)
	$(BIN)/python benchmarks/many_systems.py
	$(BIN)/python benchmarks/fields.py
	$(BIN)/python benchmarks/driven.py $(DATA)
	$(BIN)/python benchmarks/accuracy.py $(DATA)
	$(BIN)/python benchmarks/measured.py $(DATA)/laboratory $(DATA)/noisy
	$(BIN)/python benchmarks/dynamics.py $(DATA)

# Each stamp file records that one set of dependencies is installed. Groups need pip 25.1.
$(VENV)/.product: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.benchmark: $(VENV)/.%: $(VENV)/.product
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dask,edf,excel,hdf5,parquet,tdms,wav,wfdb,xarray]" --group $*
	touch $@
