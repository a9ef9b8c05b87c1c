"""A topology and a readout that are written as the docs of version 0.1 taught."""

from dataclasses import dataclass

import numpy as np

import echofold as ef
from echofold.engine.network import Head
from echofold.support.settings import Settings


def chain(units, rng):
    return np.eye(units, k=1) + np.eye(units, k=-1)


@dataclass
class LeastSquares(Settings):
    cutoff: float = 1e-7

    def check(self, units):
        """Any size will do."""

    def train(self, examples):
        features, targets = map(np.vstack, zip(*examples.blocks(squares=False), strict=True))
        features = features[:, : examples.network.feature_count(squares=False)]
        return Head(np.linalg.lstsq(features, targets, self.cutoff)[0].T, squares=False)


def test_they_still_fit_save_and_report(lorenz, tmp_path):
    model = ef.Forecaster(ef.Reservoir(units=200, topology=chain), LeastSquares(), random_state=0)
    model.fit(lorenz[:3000]).save(tmp_path / "model")
    assert ef.metrics.nrmse(lorenz[3000:3050], ef.load(tmp_path / "model").forecast(50)) < 0.05
    ef.write_report(tmp_path / "page.html", model, lorenz[:3000], 10)
    assert "a LeastSquares readout" in (tmp_path / "page.html").read_text()
