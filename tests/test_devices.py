"""The GPU's code, on JAX's CPU back end and on a GPU where there is one."""

import jax
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

import echofold as ef

HAS_GPU = jax.default_backend() == "gpu"
DEVICES = ["jax-cpu", *["gpu"] * HAS_GPU]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("penalty", "kind"), [(1e-2, "Gram"), (1e-13, "Factor")])
def test_ridge_matches_the_oracle(lorenz, device, penalty, kind):
    model = oracle.quick(20, penalty).set_params(device=device).fit(lorenz)
    standard = (lorenz - lorenz.mean(axis=0)) / lorenz.std(axis=0)
    rows = oracle.features(model.predictor_.network, True, standard)[100:, :41]
    expected = rows @ oracle.ridge(rows, standard[101:], penalty).T
    assert type(model.predictor_.head.summary).__name__ == kind
    assert_allclose(rows @ model.predictor_.head.weights[:, :41].T, expected, atol=1e-9)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("device", DEVICES)
def test_attention_learns_as_on_the_cpu(lorenz, device):
    model = ef.preset("aerc", 0, reservoir__units=20, readout__epochs=3, readout__hidden=8)
    losses = [model.clone(device=name).fit(lorenz[:2000]).losses_ for name in ("cpu", device)]
    assert_allclose(*losses, rtol=1e-2)
    assert losses[1][-1] < losses[1][0]


@pytest.mark.parametrize("device", DEVICES)
def test_a_model_from_a_device_loads_and_runs_on_the_cpu(lorenz, ring, device, tmp_path):
    for model, data in (oracle.quick(), lorenz), (oracle.quick_field(), ring):
        model.set_params(device=device).fit(data).save(tmp_path / "model")
        loaded = ef.load(tmp_path / "model")
        assert loaded.device == "cpu"
        assert_allclose(loaded.forecast(10), model.forecast(10), atol=1e-8)


def test_a_long_forecast_goes_on_across_calls(ring):
    model = oracle.quick_field(100, patch=1, device="jax-cpu").fit(ring)
    on_device = model.forecast_from(ring, [500, 900], 140)
    assert_allclose(
        on_device, model.set_params(device="cpu").forecast_from(ring, [500, 900], 140), atol=1e-6
    )


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_an_absent_gpu_is_a_clear_error(lorenz, ring, run, tmp_path):
    for model, data in (ef.preset("aerc"), lorenz), (ef.FieldForecaster(), ring):
        with pytest.raises(ef.SettingError, match="no GPU"):
            model.set_params(device="gpu").fit(data)
    np.savetxt(tmp_path / "y.txt", lorenz)
    status, _, messages = run(
        "forecast", tmp_path / "y.txt", "--steps", 5, "--model", "esn", "--device", "gpu"
    )
    assert status == 1
    assert "no GPU" in messages
