"""Which parts a model file can hold, and under what names."""

import importlib
from typing import Any

from echofold.io import model_files
from echofold.models import format_1
from echofold.models.reattaching import WithPhysics
from echofold.support.errors import ModelFileError
from echofold.support.files import PathLike

FORMAT_VERSION = 2

# All that a file can ask for. The names and their fields are the format: classes may move or be
# renamed.
PARTS = {
    # Models and their settings.
    "model": "models.base.Model",
    "auto": "auto.forecaster.AutoForecaster",
    "field": "fields.forecaster.FieldForecaster",
    "forecaster": "models.forecaster.Forecaster",
    "linear": "models.linear.Linear",
    "mean": "models.linear.Mean",
    "persistence": "models.linear.Persistence",
    "seasonal-naive": "models.linear.SeasonalNaive",
    "corrected-physics": "models.physics.CorrectedPhysics",
    "nearest": "models.nearest.NearestWindow",
    "regressor": "estimators.regressor.Regressor",
    "classifier": "estimators.classifier.Classifier",
    "transformer": "estimators.transformer.ReservoirTransformer",
    "reservoir": "features.reservoir.Reservoir",
    "polynomial": "features.polynomials.Polynomial",
    "twin-rings": "features.mci.TwinRings",
    "hyperbolic": "features.topologies.Hyperbolic",
    "random": "features.topologies.Random",
    "ring": "features.topologies.Ring",
    "ring-with-jumps": "features.topologies.RingWithJumps",
    "small-world": "features.topologies.SmallWorld",
    "ridge": "readouts.ridge.Ridge",
    "kalman": "readouts.kalman.Kalman",
    "attention": "readouts.attention.Attention",
    "gated": "readouts.attention.Gated",
    # What the data looked like.
    "schema": "data.series.Schema",
    "grid-schema": "data.fields.GridSchema",
    "labels": "data.labels.Labels",
    "timeline": "data.timeline.Timeline",
    "model-calendar": "data.calendars.ModelCalendar",
    "scaling": "data.scaling.Scaling",
    "warp": "data.scaling.Warp",
    "field-scaling": "fields.units.FieldUnits",
    # What was learned.
    "fit": "models.fitted.Fitted",
    "report": "selection.assessment.Assessment",
    "distribution": "models.distribution.Distribution",
    "stack": "models.distribution.Stack",
    "conformal": "models.conformal.Conformal",
    "error-quantiles": "models.conformal.ErrorQuantiles",
    "present": "models.volatility.Present",
    "copula": "predictors.copula.Copula",
    "innovations": "predictors.stochastic.Innovations",
    "stochastic-loop": "predictors.stochastic.StochasticLoop",
    "decimated": "predictors.adapters.Decimated",
    "soft-sensors": "predictors.adapters.SoftSensors",
    "box-cox": "statistical.transform.BoxCox",
    "structural": "statistical.structural.StructuralFit",
    "quantile-network": "statistical.quantile_network.QuantileNetworkFit",
    "mixture-density": "statistical.mixture.MixtureFit",
    "climatology": "statistical.climatology.Marginal",
    "volatility": "models.volatility.LocalVolatility",
    "closed-loop": "predictors.closed_loop.ClosedLoop",
    "hybrid-loop": "predictors.hybrid.HybridLoop",
    "correction-features": "predictors.hybrid.CorrectionFeatures",
    "parametric-loop": "predictors.parametric.ParametricLoop",
    "loop-family": "predictors.parametric.LoopFamily",
    "parameter-terms": "predictors.parametric.ParameterTerms",
    "ensemble": "predictors.ensemble.Ensemble",
    "system": "predictors.systems.SystemPredictor",
    "analogues": "models.nearest.Analogues",
    "patches": "fields.loop.FieldLoop",
    "lattice": "engine.lattice.Lattice",
    "tiling": "engine.lattice.Tiling",
    "network": "engine.network.Network",
    "weights": "engine.network.Head",
    "ridge-weights": "readouts.ridge.RidgeHead",
    "noise": "engine.network.Noise",
    "state": "engine.running.State",
    "filter-state": "engine.assimilation.FilterState",
    "qr-factor": "readouts.summary.Factor",
    "gram": "readouts.summary.Gram",
    "regressor-fit": "estimators.regressor.FittedRegressor",
    "simulation-errors": "estimators.simulation.SimulationErrors",
    "trimmed-mean": "predictors.trimmed.TrimmedMean",
    "state-space": "predictors.state_space.StateSpaceLoop",
    "state-space-weights": "engine.state_space.StateSpaceWeights",
    "belief": "engine.state_space.Belief",
    "classifier-fit": "estimators.classifier.FittedClassifier",
    "pooled": "estimators.pooling.Pooled",
    "transformer-fit": "estimators.transformer.FittedTransformer",
}
_NAMES = {f"echofold.{home}": name for name, home in PARTS.items()}


def save(model: Any, fitted: Any, path: PathLike) -> None:
    kind = _saved_class(type(model))
    settings = kind(**{name: getattr(model, name) for name in kind().get_params(deep=False)})
    model_files.write(path, (settings, fitted), _name_of, FORMAT_VERSION)


def load(path: PathLike, physics: Any = None) -> Any:
    build = WithPhysics(part, physics)
    with model_files.opened(path, FORMAT_VERSION) as file:
        model, fitted = format_1.read(file, part) if file.version == 1 else file.decode(build)
    build.check(path)
    with model_files.blamed_on(path):
        model.fitted_ = fitted
        fitted.validate()
    return model


def part(name: str, /, **fields: Any) -> Any:
    module, _, kind = f"echofold.{PARTS[name]}".rpartition(".")
    return getattr(importlib.import_module(module), kind)(**fields)


def _name_of(kind: type) -> str | None:
    return _NAMES.get(f"{kind.__module__}.{kind.__name__}")


def _saved_class(kind: Any) -> Any:
    """A user's subclass is saved as the class that it trains like, or else as a plain `Model`."""
    ours = [base for base in kind.__mro__ if _name_of(base)]
    for method in (
        "forecast",
        "forecast_from",
        "forecast_quantiles",
        "sample",
        "predict",
        "transform",
    ):
        if getattr(kind, method, None) is not getattr(ours[0], method, None):
            raise ModelFileError(
                f"{kind.__name__} has its own {method}, and a model file holds no code. Use pickle."
            )
    return ours[0] if getattr(ours[0], "train", None) is getattr(kind, "train", None) else ours[-1]
