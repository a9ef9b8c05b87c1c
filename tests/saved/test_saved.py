"""Files that this and earlier versions saved still open, and forecast as they did."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors
from numpy.testing import assert_allclose
from saved.make import drifting, observed

import echofold as ef
from echofold.models import storage

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-?/*.safetensors")), ids=lambda path: path.stem
)
def test_a_saved_model_forecasts_as_it_did(path):
    if path.stem == "field":
        pytest.importorskip("xarray")
    model = ef.load(path, physics=drifting if path.stem == "physics" else None)
    expected, found = json.loads(path.with_suffix(".json").read_text()), observed(model)
    # Another processor may round a product and a sum once where this one rounds them twice.
    assert_allclose(found["numbers"], expected["numbers"], rtol=1e-8, atol=1e-8)
    assert found["stamps"] == expected["stamps"]


@pytest.mark.parametrize("path", sorted(HERE.glob("*-auto/*.json")), ids=lambda path: path.stem)
def test_intervals_of_format_1_hold_at_any_length_and_survive_saving_again(path, tmp_path):
    ef.load(path.with_suffix(".safetensors")).save(tmp_path / "again")
    model = ef.load(tmp_path / "again")
    for expected, level in zip(json.loads(path.read_text())["numbers"], [0.9, 0.5], strict=True):
        steps = len(expected[0])
        lower, upper = model.forecast_interval(steps, level)
        # Chaos makes the last bits of another processor visible in a long forecast.
        assert_allclose(model.forecast(steps)[:30], expected[0][:30], atol=1e-7)
        assert_allclose(upper - lower, np.subtract(expected[2], expected[1]), atol=1e-7)


def test_a_ridge_model_of_format_1_still_learns_from_updates():
    model = ef.load(HERE / "format-1" / "esn.safetensors")
    before = model.predictor_.head.weights
    model.update(ef.simulate("lorenz", 900, noise=0.02, random_state=0)[600:])
    assert 0 < np.abs(model.predictor_.head.weights - before).max() < np.abs(before).max()


def test_every_part_of_the_current_format_is_in_some_file():
    seen = set()
    for path in HERE.glob(f"format-{storage.FORMAT_VERSION}/*.safetensors"):
        with safetensors.safe_open(path, "numpy") as file:
            seen |= set(re.findall(r'"part": "([\w-]+)"', file.metadata()["model"]))
    assert seen == set(storage.PARTS)
