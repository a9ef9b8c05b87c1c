"""`echofold demo`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import echofold as ef
from echofold.cli.terminal import check_output, say
from echofold.support.files import write_atomically

_TRAIN, _STEPS, _DT = 8400, 2400, 0.02
_EFFORT = 0.25


def demo(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("echofold-demo.png"),
    seed: int = 0,
) -> None:
    """Forecast the Lorenz system, print the valid time and save a picture.

    Args:
        output: The PNG file to write.
        seed: Of the series and the model.
    """
    import pandas as pd

    from echofold.data.systems import SYSTEMS
    from echofold.report.pictures import as_png

    check_output(output)
    say(f"Learning the Lorenz system from {_TRAIN:,} samples.")
    series = ef.simulate("lorenz", _TRAIN + _STEPS, dt=_DT, random_state=seed)
    frame = pd.DataFrame(series, columns=list("xyz")).rename_axis("step")
    known, truth = frame[:_TRAIN], frame[_TRAIN:]
    forecast = ef.AutoForecaster(effort=_EFFORT, random_state=seed).fit(known).forecast(_STEPS)
    valid, per_step = ef.metrics.valid_steps(truth, forecast), _DT * SYSTEMS["lorenz"].exponent
    print(f"Valid time: {valid * per_step:.1f} Lyapunov times ({valid:,} steps).")
    figure = ef.figures.forecast(known, forecast, trusted=int(valid), truth=truth)
    write_atomically(output, as_png(figure))
    say(f"Saved {output}.")
