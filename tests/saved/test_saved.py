"""Files that this and earlier versions saved still open, and forecast as they did."""

import json
import re
from pathlib import Path

import pytest
import safetensors
from numpy.testing import assert_allclose
from saved.make import observed

import echofold as ef
from echofold.models import storage

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.safetensors")), ids=lambda path: path.stem)
def test_a_saved_model_forecasts_as_it_did(path):
    if path.stem == "field":
        pytest.importorskip("xarray")
    expected, found = json.loads(path.with_suffix(".json").read_text()), observed(ef.load(path))
    # Another processor may round a product and a sum once where this one rounds them twice.
    assert_allclose(found["numbers"], expected["numbers"], rtol=1e-8, atol=1e-8)
    assert found["stamps"] == expected["stamps"]


def test_every_class_of_the_current_format_is_in_some_file():
    seen = set()
    for path in HERE.glob(f"format-{storage.FORMAT_VERSION}/*.safetensors"):
        with safetensors.safe_open(path, "numpy") as file:
            seen |= set(re.findall(r'"class": "(\w+)"', file.metadata()["model"]))
    assert {storage._RENAMED.get(name, name) for name in seen} == set(storage._HOMES)
