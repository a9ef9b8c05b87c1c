"""Folding new samples into a fitted ridge model."""

from dataclasses import replace
from typing import Any

import numpy as np

from echofold.engine.running import State, stacked
from echofold.predictors.closed_loop import ClosedLoop
from echofold.readouts.examples import Examples, Segment, usable_targets
from echofold.readouts.ridge import Ridge
from echofold.readouts.summary import Summary
from echofold.support.arrays import Floats


def updated(
    fitted: dict[str, Any], ridge: Ridge, samples: Floats, forgetting: float
) -> dict[str, Any]:
    """A forecaster's fitted attributes after these samples. The old ones are left as they were."""
    loop: ClosedLoop = fitted["predictor_"]
    network, scaling = loop.network, loop.scaling.covering(samples)
    end = State(*(array[0] for array in fitted["end_"]))
    usable = usable_targets(np.vstack([end.recent, samples]), network, loop.washout, settled=True)
    segment = Segment(samples, scaling, usable[network.window :], end)
    quiet = Examples(network, [segment], loop.head.variables, loop.washout, filler=loop.head)
    # The state so far seeds the noise, so that each update draws its own and a rerun the same.
    examples = replace(quiet, noise=fitted["noise_"], noise_seed=int(end.units.view("u8").sum()))

    summary: Summary = fitted["summary_"].discounted(forgetting ** len(samples))
    ages, done = len(samples) - 1 - np.flatnonzero(segment.usable), 0
    with ridge.threads(network):
        for rows in ridge.rows(examples):
            summary.absorb(rows * forgetting ** (ages[done : done + len(rows), None] / 2))
            done += len(rows)
        head = ridge.solve(summary, network, fitted["penalty_"])
    if examples.noise:  # A forecast must start from what was really observed.
        quiet.drive()
    return {
        "predictor_": replace(loop, head=head, scaling=scaling),
        "end_": stacked([examples.states[-1]]),
        "summary_": summary,
        "penalty_": fitted["penalty_"],
        "noise_": fitted["noise_"],
        "heard_": fitted["heard_"] + len(samples),
    }
