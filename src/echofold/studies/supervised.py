"""Comparing estimators that map inputs to targets: regressors, classifiers, and pipelines."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from echofold.data.series import as_record
from echofold.estimators.regressor import Regressor
from echofold.selection.backtest import training_rows
from echofold.selection.scores import Backtest, deviations_of
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError, SettingError

_VALIDATION_SHARE = 0.25
_KNOWN = 50  # Outputs before the test samples, from which a `Regressor` finds its state.


def is_estimator(entry: Any) -> bool:
    """Whether it is fitted to inputs and targets, as a forecaster is not."""
    return hasattr(entry, "fit") and not hasattr(entry, "forecast") and not isinstance(entry, type)


@dataclass(frozen=True, eq=False)
class Entrant:
    """Any estimator with scikit-learn's protocol, behind the methods that `compare` calls."""

    estimator: Any

    def __post_init__(self) -> None:
        if not hasattr(self.estimator, "predict"):
            raise SettingError(
                f"A {type(self.estimator).__name__} does not predict. Put it in a scikit-learn "
                "Pipeline with a regressor."
            )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        found = self.estimator.get_params()
        return found if deep else {path.rpartition("__")[2]: found[path] for path in found}

    def clone(self, **changes: Any) -> "Entrant":
        """A seed goes to every part that takes one."""
        if "random_state" in changes:
            seed = changes.pop("random_state")
            changes |= {path: seed for path in self.get_params() if path.endswith("random_state")}
        quiet = {path: False for path in self.get_params() if path.endswith("verbose")}
        return Entrant(copy.deepcopy(self.estimator).set_params(**quiet | changes))

    @property
    def classifies(self) -> bool:
        return bool(self.estimator.__sklearn_tags__().estimator_type == "classifier")


@dataclass(frozen=True, eq=False)
class Simulation:
    """One free run over the samples after `train`, scored in `windows` consecutive pieces."""

    inputs: Floats
    outputs: Floats
    train: int
    windows: int
    metric = "nrmse"

    @classmethod
    def of(cls, inputs: Any, y: Any, train: float | None, windows: int) -> Self:
        u, outputs = as_record(inputs, "inputs").values, as_record(y).values
        if len(u) != len(outputs):
            raise DataError(f"There are {len(u):,} inputs but {len(outputs):,} outputs.")
        split = training_rows(0.75 if train is None else train, len(u))
        if len(u) - split < 2:
            raise DataError("Too few samples are left to test on. Train on less.")
        return cls(u, outputs, split, min(windows, len(u) - split))

    @property
    def steps(self) -> int:
        return (len(self.inputs) - self.train) // self.windows

    @property
    def origins(self) -> Integers:
        return self.train + self.steps * np.arange(self.windows)

    def measure(self, entrant: Entrant) -> Floats:
        targets, model = self.outputs[: self.train], entrant.clone().estimator
        model.fit(self.inputs[: self.train], targets[:, 0] if targets.shape[1] == 1 else targets)
        if isinstance(model, Regressor):
            known = targets[-_KNOWN:]
            found = model.predict(self.inputs[self.train - len(known) :], known)[len(known) :]
        else:  # The training inputs settle any reservoir in it.
            found = model.predict(self.inputs)[self.train :]
        truth = self.outputs[self.train :]
        pieces = (
            np.reshape(rows[: self.windows * self.steps], (self.windows, 1, self.steps, -1))
            for rows in (truth, found)
        )
        deviations = deviations_of([truth], truth.shape[1])
        tests = (Backtest(self.origins[:1], t, f, deviations) for t, f in zip(*pieces, strict=True))
        return np.array([test.nrmse() for test in tests])

    def merit(self, entrant: Entrant) -> float:
        return -float(np.mean(self.measure(entrant) ** 2))

    def validation(self) -> Self:
        train = self.train - int(_VALIDATION_SHARE * self.train)
        seen = {"inputs": self.inputs[: self.train], "outputs": self.outputs[: self.train]}
        return replace(self, train=train, windows=1, **seen)


@dataclass(frozen=True, eq=False)
class Labelling:
    """Each sequence after the first `train` of `order` is one trial, right or wrong."""

    sequences: Any
    labels: Any
    order: Integers
    train: int
    metric, steps = "accuracy", 1

    @classmethod
    def of(cls, sequences: Any, y: Any, train: float | None, seed: int) -> Self:
        """In a random order in which every class is spread evenly."""
        labels, rng = np.asarray(y), np.random.default_rng(seed)
        if labels.shape != (len(sequences),):
            raise DataError(f"There are {len(sequences):,} sequences. Give a label for each as y.")
        places = np.empty(len(labels))
        for name in np.unique(labels):
            count = int(np.sum(labels == name))
            places[labels == name] = rng.permutation(count) / count
        split = training_rows(0.75 if train is None else train, len(labels))
        if len(labels) - split < 2:
            raise DataError("Too few sequences are left to test on. Train on less.")
        rows = sequences.to_numpy() if hasattr(sequences, "to_numpy") else sequences
        return cls(rows, labels, np.argsort(places, kind="stable"), split)

    @property
    def origins(self) -> Integers:
        return self.order[self.train :]

    def measure(self, entrant: Entrant) -> Floats:
        seen, model = self.order[: self.train], entrant.clone().estimator
        model.fit([self.sequences[i] for i in seen], self.labels[seen])
        found = model.predict([self.sequences[i] for i in self.origins])
        return (found == self.labels[self.origins]).astype(float)

    def merit(self, entrant: Entrant) -> float:
        return float(self.measure(entrant).mean())

    def validation(self) -> Self:
        train = self.train - max(1, int(_VALIDATION_SHARE * self.train))
        return replace(self, order=self.order[: self.train], train=train)


def task_for(
    entrants: list[Any], y: Any, inputs: Any, train: float | None, windows: int, seed: int
) -> Simulation | Labelling:
    if not all(isinstance(entrant, Entrant) for entrant in entrants):
        raise SettingError("Forecasters and estimators do different jobs. Compare them apart.")
    if len(kinds := {entrant.classifies for entrant in entrants}) > 1:
        raise SettingError("Classifiers and regressors do different jobs. Compare them apart.")
    if inputs is None:
        raise DataError("These models map inputs to y. Give the series or sequences as `inputs`.")
    if kinds.pop():
        return Labelling.of(inputs, y, train, seed)
    return Simulation.of(inputs, y, train, windows)
