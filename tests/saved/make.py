"""Write one saved model of each kind, with what it forecasts: python tests/saved/make.py

Run it once for each new format version. A folder that a release has written is never changed.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import echofold as ef
from echofold.models.storage import FORMAT_VERSION
from echofold.statistical.climatology import Unconditional
from echofold.statistical.mixture import MixtureDensity

STEPS = 5


@dataclass
class Own(ef.Model):
    inner: ef.Model

    def train(self, records, variables):
        return self.inner.train(records, variables)


def drifting(states):
    """A rough model of the Lorenz system."""
    x, y, z = states.T
    return states + 0.02 * np.column_stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def fitted_models():
    import xarray as xr

    lorenz = ef.simulate("lorenz", 600, noise=0.02, random_state=0)
    henon = ef.simulate("henon", 600, random_state=0)
    dated = pd.DataFrame(lorenz, pd.date_range("2020-01-01", periods=600, tz="UTC"), list("xyz"))
    small = {"reservoir__units": 12}
    for name in "hyper", "esn", "scr", "crj", "small-world", "mci", "deep":
        yield name, ef.preset(name, 0, readout__penalty=1e-2, **small).fit(lorenz)
    for name in "linear", "nearest", "persistence", "seasonal", "mean":
        yield name, ef.preset(name).fit(dated[:200])
    spiky = ef.preset("esn", 0, readout__penalty=1e-12, unskew=True, **small)
    yield "driven", spiky.fit(np.exp(lorenz[:, :2] / 9), inputs=lorenz[:, 2])
    sines = ef.Reservoir(units=12, activation="sine", spectral_radius=0, leak=1)
    yield "kalman", ef.Forecaster(sines, ef.Kalman(), random_state=0).fit(lorenz)
    for name in "aerc", "gated":
        model = ef.preset(name, 0, readout__hidden=4, **small)
        yield name, model.fit([lorenz, henon], labels=["lorenz", "henon"])
    yield "auto", ef.AutoForecaster(effort=0.005, horizon=20, random_state=0).fit(dated.x)
    steps, noise = np.arange(900), np.random.default_rng(0).standard_normal(900)
    waves = 5 + np.sin(steps * np.pi / 6) + 0.5 * np.abs(np.sin(steps / 7)) * noise
    mixture = MixtureDensity(lags=3, effort=0.001)
    yield "mixture", Own(mixture).fit(waves)
    yield "unconditional", Own(Unconditional()).fit(waves)
    yield "seasonal-auto", ef.AutoForecaster(effort=0.1, horizon=20, random_state=0).fit(waves)
    fine = ef.simulate("lorenz", 6000, dt=0.005, noise=0.02, random_state=0)
    fine[1::2, 2] = np.nan
    yield "adapted-auto", ef.AutoForecaster(effort=0.005, horizon=60, random_state=0).fit(fine)
    yield "ngrc", ef.preset("ngrc").fit(henon)
    cheap = ef.AutoForecaster(effort=0.001, horizon=20, random_state=0)
    few = ef.simulate("lorenz", 40, random_state=0)
    yield "physics", cheap.clone(physics=drifting).fit(few)
    values = [1.25, 1.35, 1.4]
    runs = [ef.simulate("henon", 150, parameters={"a": a}, random_state=0) for a in values]
    yield "parameters", cheap.fit(runs, parameters=values)
    days = xr.date_range("2000-01-01", periods=300, calendar="noleap", use_cftime=True)
    ring = xr.DataArray(
        ef.simulate("lorenz96", 300, cells=9, random_state=0), {"time": days, "x": range(9)}
    )
    given = {"reservoir": ef.Reservoir(units=12), "patch": 2, "effort": 0.001, "random_state": 0}
    yield "field", ef.FieldForecaster(periodic=True, **given).fit(ring)
    yield from fitted_estimators()


def fitted_estimators():
    y, u = ef.simulate("narma", 400, parameters={"order": 2}, forcing=True, random_state=0).T
    yield "regressor", ef.Regressor(effort=0.01, random_state=0).fit(u, y)
    reservoir, pieces = ef.Reservoir(units=6), np.reshape([u[:96], y[:96]], (-1, 12))
    yield (
        "classifier",
        ef.Classifier(reservoir, random_state=0).fit(pieces, list("u" * 8 + "y" * 8)),
    )
    yield "transformer", ef.ReservoirTransformer(reservoir, random_state=0).fit(u)


ESTIMATES = {
    ef.Regressor: lambda model, u: model.predict_interval(u, initial=u[:2]),
    ef.Classifier: lambda model, u: model.predict_proba([u]),
    ef.ReservoirTransformer: lambda model, u: model.transform(u),
}


def observed(model):
    """What a user sees of a model, in a form that JSON holds."""
    if estimate := ESTIMATES.get(type(model)):
        return {"numbers": np.array(estimate(model, np.arange(STEPS) / 10)).tolist(), "stamps": []}
    driving = {"inputs": np.full(STEPS, 20.0)} if model.fitted_.input_schema else {}
    forecast = model.forecast(STEPS, **driving)
    stamps = forecast.time.values if hasattr(forecast, "dims") else getattr(forecast, "index", [])
    bounds = model.forecast_interval(STEPS) if isinstance(model, ef.AutoForecaster) else []
    numbers = np.array([forecast, *bounds]).tolist()
    return {"numbers": numbers, "stamps": list(map(str, stamps))}


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    folder.mkdir()
    for name, model in fitted_models():
        model.save(folder / f"{name}.safetensors")
        (folder / f"{name}.json").write_text(json.dumps(observed(model)) + "\n")
