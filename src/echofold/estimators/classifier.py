"""From a sequence to its class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from echofold.data.cleaning import interpolated
from echofold.data.scaling import Scaling
from echofold.data.series import Schema, as_record, is_pandas
from echofold.estimators.base import Estimator
from echofold.estimators.pooling import Pooled, Pooling, calibrated
from echofold.features.reservoir import Reservoir
from echofold.models.forecaster import Blueprint, check_part
from echofold.models.records import check_measured
from echofold.selection.scores import Scores
from echofold.selection.search import Params, Rung, Search
from echofold.support import checks, limits
from echofold.support.arrays import Data, Floats, Integers, require
from echofold.support.errors import DataError
from echofold.support.threads import serial_blas, thread_map

if TYPE_CHECKING:
    from optuna import Trial
    from sklearn.utils import Tags

_UNITS, _SHARES = (100, 300), (1.0, 0.2)  # Of each rung.
# Each number of parts is a family. Their errors differ most, so the best of each that comes this
# close in log loss are averaged.
_PARTS, _CLOSE, _MEMBERS, _BATCH = (1, 2, 3, 5), 0.5, 4, 6
_SEARCHED_SEQUENCES, _SEARCHED_SAMPLES = 1000, 200_000
_MOST_TAPPED, _MOST_FEATURES = 32, 2500


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    members: tuple[Pooled, ...]
    sharpness: float
    labels: tuple[Any, ...]
    scaling: Scaling
    schema: Schema
    accuracy: float

    def probabilities(self, sequences: Sequence[Floats]) -> Floats:
        seen = [self.scaling.apply(sequence) for sequence in sequences]
        scores = thread_map(lambda member: member.scores(seen), self.members)
        return softmax(self.sharpness * np.mean(scores, axis=0), axis=1)

    def validate(self) -> None:
        found = self.probabilities([np.zeros((1, self.schema.variables))])
        require(found, float, (1, len(self.labels)))


@dataclass(frozen=True)
class _Reservoirs:
    variables: int
    length: int  # Of a typical sequence.
    parts: int
    trials: int = 24

    def starts(self) -> list[Params]:
        rows = (0.2, 0.4, True), (0.9, 1.0, True), (0.25, 1.5, False), (1.0, 0.3, False)
        return [dict(zip(("leak", "input_scale", "squares"), row, strict=True)) for row in rows]

    def suggest(self, trial: "Trial") -> None:
        trial.suggest_float("leak", min(0.1, 2 / self.length), 1, log=True)
        trial.suggest_float("spectral_radius", 0.1, 1.2)
        trial.suggest_float("input_scale", 0.1, 5, log=True)
        trial.suggest_float("bias", 0.1, 2, log=True)
        most = min(_MOST_TAPPED // self.variables, self.length // 4)
        trial.suggest_int("taps", 1, max(1, most), log=True)
        trial.suggest_categorical("squares", (False, True))

    def grow(self, params: Params) -> list[Params]:
        return [params]

    def model(self, params: Params, size: int, seed: int) -> Pooling:
        own = dict(params)
        parts, squares = self.parts, own.pop("squares")
        own["input_scale"] /= (own["taps"] * self.variables) ** 0.5
        units = min(size, _MOST_FEATURES // ((parts + 1) * (1 + squares)))
        return Pooling(Reservoir(units=units, **own), parts, squares, seed)


@dataclass(eq=False)
class Classifier(Estimator):
    """Labels whole sequences, which may differ in length.

    Reservoir states are averaged over a few equal parts of a sequence, and ridge regression maps
    them to its class. It searches for reservoirs on their leave-one-out error, and averages the
    best.

    Args:
        reservoir: Use this one, such as `ef.Reservoir(units=200)`, with no search.
        parts: For a given reservoir, the parts that a sequence is averaged over.
        effort: The amount of work, relative to the default.
        random_state: The seed. One seed gives one model on any number of cores.

    Example:
        >>> import numpy as np, echofold as ef
        >>> waves = [np.sin(np.arange(30 + i) * (0.3, 0.9)[i % 2] + i) for i in range(20)]
        >>> model = ef.Classifier(effort=0.05, random_state=0).fit(waves, ["slow", "fast"] * 10)
        >>> model.predict([np.cos(np.arange(60) * 0.9)]).tolist()
        ['fast']
    """

    reservoir: Blueprint | None = None
    parts: int = 3
    effort: float = 1.0
    random_state: int | None = None

    def fit(self, sequences: Sequence[Data] | Data, labels: ArrayLike) -> Self:
        """Learn from sequences and a label for each.

        Args:
            sequences: A list of (time,) or (time, variable) series, or an array with one more
                leading axis. Gaps are bridged by straight lines, and NaN at the end is padding.
            labels: Strings or whole numbers.

        Returns:
            This model.

        Example:
            >>> import echofold as ef
            >>> ef.Classifier(ef.Reservoir()).fit([[1, 2], [2, 1, 0]], ["up", "down"]).classes_
            array(['down', 'up'], dtype='<U4')
        """
        effort = checks.number("effort", self.effort, 0, 100, above=True)
        values, schema = _sequences(sequences)
        names, classes = _classes(labels, len(values))
        scaling = Scaling.of([np.concatenate(values)])
        seen = [scaling.apply(sequence) for sequence in values]
        with serial_blas():
            poolings = self._given() if self.reservoir else self._searched(seen, classes, effort)
            members, scores = zip(
                *thread_map(lambda p: p.train(seen, classes), poolings), strict=True
            )
        held_out = np.mean(scores, axis=0)
        sharpness, accuracy = (
            calibrated(held_out, classes)[1],
            np.mean(held_out.argmax(1) == classes),
        )
        self.fitted_ = FittedClassifier(members, sharpness, names, scaling, schema, float(accuracy))
        return self

    def predict(self, sequences: Sequence[Data] | Data) -> NDArray[Any]:
        """Label some sequences.

        Returns:
            (sequence,): the likeliest label of each.

        Example:
            >>> import echofold as ef
            >>> model = ef.Classifier(ef.Reservoir()).fit([[1, 2], [2, 1]] * 3, [7, 9] * 3)
            >>> model.predict([[2, 1]])
            array([9])
        """
        return self.classes_[self.predict_proba(sequences).argmax(axis=1)]

    def predict_proba(self, sequences: Sequence[Data] | Data) -> Floats:
        """Give probabilities, which are calibrated on sequences that were left out in training.

        Returns:
            (sequence, class), with the classes in the order of `classes_`.

        Example:
            >>> import echofold as ef
            >>> model = ef.Classifier(ef.Reservoir()).fit([[1, 2], [2, 1]] * 4, [7, 9] * 4)
            >>> model.predict_proba([[2, 1]]).round(1)
            array([[0.1, 0.9]])
        """
        return self._fitted.probabilities(_sequences(sequences, self._fitted.schema)[0])

    def score(self, sequences: Sequence[Data] | Data, labels: ArrayLike) -> float:
        """Score it on labelled sequences, as scikit-learn's searches ask.

        Returns:
            The accuracy, from 0 to 1.

        Example:
            >>> import echofold as ef
            >>> data = [[1, 2], [2, 1]] * 3, [7, 9] * 3
            >>> ef.Classifier(ef.Reservoir()).fit(*data).score(*data)
            1.0
        """
        found = self.predict(sequences)
        return float(np.mean(found == _labels(labels, len(found))))

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        return np.array(self._fitted.labels)

    @property
    def accuracy_(self) -> float:
        """Its leave-one-out accuracy in training, which a search makes a little optimistic."""
        return self._fitted.accuracy

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import ClassifierTags, InputTags

        own = {"classifier_tags": ClassifierTags(), "estimator_type": "classifier"}
        inputs = InputTags(three_d_array=True, allow_nan=True)
        return replace(super().__sklearn_tags__(), input_tags=inputs, **own)

    @property
    def _fitted(self) -> FittedClassifier:
        return self._learned

    def _given(self) -> list[Pooling]:
        assert self.reservoir
        check_part("reservoir", self.reservoir, "build")
        parts = checks.whole("parts", self.parts)
        checks.whole("units × (parts + 1)", self.reservoir.size() * (parts + 1), 1, limits.FEATURES)
        return [Pooling(self.reservoir, parts, False, self.random_state)]

    def _searched(self, sequences: list[Floats], classes: Integers, effort: float) -> list[Pooling]:
        rng, lengths = checks.generator(self.random_state), list(map(len, sequences))
        most = np.clip(_SEARCHED_SAMPLES // np.mean(lengths), 200, _SEARCHED_SEQUENCES)
        picks = rng.permutation(len(sequences))[: int(most)]
        some, own = [sequences[i] for i in picks], classes[picks]

        def validated(pooling: Pooling) -> tuple[Pooling, Scores]:
            return pooling, Scores(-np.log(calibrated(pooling.train(some, own)[1], own)[0] + 1e-12))

        families = [_Reservoirs(sequences[0].shape[1], int(np.median(lengths)), n) for n in _PARTS]
        sizes = (max(8, int(units * effort**0.3)) for units in _UNITS)
        rungs = [
            Rung(size, share * effort**0.6) for size, share in zip(sizes, _SHARES, strict=True)
        ]
        trials = Search(lambda batch: thread_map(validated, batch), rng, _BATCH).run(
            families, rungs
        )
        close = [trial for trial in trials if trial.score > trials[0].score - _CLOSE]
        each = max(1, round(_MEMBERS * effort**0.5))
        return [t.model for own in families for t in [t for t in close if t.family is own][:each]]


def _sequences(data: Any, like: Schema | None = None) -> tuple[list[Floats], Schema]:
    if is_pandas(data):  # A row for each sequence, or a Series of sequences.
        data = data.to_numpy()
    if isinstance(data, str) or not hasattr(data, "__len__") or not len(data):
        raise DataError("Give a list of sequences, each shaped (time,) or (time, variable).")
    sequences = []
    for i, sequence in enumerate(data):
        if np.isscalar(sequence):
            raise DataError("Give a list of sequences. For a single one, write [sequence].")
        record = as_record(sequence, what := f"Sequence {i + 1}", like)
        values, like = record.values, like or replace(record.schema, timeline=None)
        if np.isnan(values.min()):
            check_measured(record, what)
            values = interpolated(values[: np.flatnonzero(~np.isnan(values).all(axis=1))[-1] + 1])
        sequences.append(values)
    assert like
    return sequences, like


def _labels(labels: ArrayLike, count: int) -> NDArray[Any]:
    if (given := np.asarray(labels)).shape != (count,):
        raise DataError(
            f"There are {count} sequences, but labels of shape {given.shape}. Give one each."
        )
    return given


def _classes(labels: ArrayLike, count: int) -> tuple[tuple[Any, ...], Integers]:
    try:
        names, classes = np.unique(_labels(labels, count), return_inverse=True)
    except TypeError:
        raise DataError("Labels must be all strings or all numbers, with none missing.") from None
    if names.dtype.kind == "f" and (names % 1).any():
        raise DataError(
            "A label is NaN or a fraction. Give each sequence a name or a whole number."
        )
    if len(names) < 2:
        raise DataError(
            f"All labels are {names.tolist()[0]!r}. Give sequences of two classes or more."
        )
    return tuple(names.tolist()), classes
