"""Every other public call, beside the plain way where there is one: python benchmarks/calls.py"""

import pickle
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import plain
import xarray as xr
from measuring import allocated_megabytes, seconds, table, warm

import echofold as ef

SERIES = ef.simulate("lorenz", 1_000_000, random_state=0)
SMALL, LARGE = SERIES[:10_000], SERIES[:100_000]


def files(folder):
    for rows in 1000, 1_000_000:
        path = folder / f"{rows}.csv"
        frame = pd.DataFrame(SERIES[:rows], pd.date_range("2000", periods=rows, freq="min"))
        frame.set_axis(list("xyz"), axis=1).to_csv(path, index_label="time", float_format="%.6f")
        theirs = partial(pd.read_csv, path, index_col=0, parse_dates=True)
        yield f"`read`, {rows:,} dated rows", partial(ef.read, path), theirs
    xr.DataArray(np.resize(SERIES, (2000, 64, 64)), name="u").to_netcdf(path := folder / "u.nc")
    yield (
        "`read_field`, 2,000 × 64 × 64",
        lambda: ef.read_field(path).to_numpy(),
        lambda: xr.load_dataarray(path),
    )


def simulators():
    for system, samples in ("lorenz", 1000), ("lorenz", 100_000), ("lorenz96", 10_000):
        ours, theirs = partial(ef.simulate, system, samples), getattr(plain, system)
        discarded = {"lorenz": 2500, "lorenz96": 2000}[system]
        yield f"`simulate` {system}, {samples:,}", ours, partial(theirs, samples + discarded)
    for system in "mackey-glass", "kuramoto-sivashinsky":
        yield f"`simulate` {system}, 10,000", partial(ef.simulate, system, 10_000), None


def built(topology, units):
    reservoir = ef.Reservoir(units=units, topology=getattr(ef.topologies, topology)())
    return lambda: reservoir.build(3, 0, np.random.default_rng(0))


def topologies():
    ways = {"Random": plain.random_links, "Hyperbolic": plain.hyperbolic_links}
    for name in ef.topologies.__all__:
        for units in 300, 5000:
            theirs = name in ways and partial(ways[name], units)
            yield f"Build `{name}`, {units:,} units", built(name, units), theirs


def models():
    fixed = ef.preset("esn", 0, readout__penalty=1e-3)
    for series in SMALL, LARGE:
        size = f"{len(series):,} × 3"
        yield f"Fit `esn`, {size}", partial(fixed.fit, series), partial(plain.Esn, series)
        yield "The same, choosing its penalty", partial(ef.preset("esn", 0).fit, series), None
        for name in "linear", "nearest":
            yield (
                f"Fit `{name}` and forecast 1,000, {size}",
                lambda name=name, series=series: ef.preset(name).fit(series).forecast(1000),
                partial(getattr(plain, f"{name}_forecast"), series, 1000),
            )
    ours, theirs = fixed.clone().fit(SMALL), plain.Esn(SMALL)
    yield (
        "`lyapunov_spectrum`, 60,000 steps",
        ours.lyapunov_spectrum,
        partial(theirs.exponents, 60_000),
    )
    for rows in 1, 1000:
        new = SERIES[10_000:][:rows]
        yield f"`update` with {rows:,}", partial(ours.update, new), partial(theirs.update, new)
    yield "`backtest`, 20 origins", partial(ef.backtest, fixed, SMALL, 1000), None
    truth, forecast = SERIES.reshape(2, 500, 1000, 3)
    scores = (partial(way.valid_steps, truth, forecast) for way in (ef.metrics, plain))
    yield "`valid_steps`, 500 × 1,000 × 3", *scores
    both = [SMALL[:5000], ef.simulate("henon", 5000, random_state=0)]
    for name in "gated", "aerc":
        fit = ef.preset(name, 0).fit
        yield f"Fit `{name}`, two systems of 5,000", partial(fit, both, labels=["a", "b"]), None


def automatic(folder):
    auto, path = ef.AutoForecaster(random_state=0), folder / "file"
    for samples in 1000, 10_000:
        yield f"Fit `AutoForecaster`, {samples:,} × 3", partial(auto.fit, SERIES[:samples]), None
    yield "Its interval for 1,000 steps", partial(auto.forecast_interval, 1000), None
    yield "`analyze` it", partial(ef.analyze, auto), None
    yield "`write_report` on it", partial(ef.write_report, path, auto, SMALL, 1000), None
    yield (
        "`save` and `load` it, beside pickle",
        lambda: (auto.save(path), ef.load(path)),
        lambda: (path.write_bytes(pickle.dumps(auto)), pickle.loads(path.read_bytes())),
    )


def cost(job):
    """Warm, unless it takes so long that loading code is lost in it."""
    first = seconds(job)[0]
    return first if first > 4 else warm(job)


def main():
    warnings.simplefilter("ignore")
    row = table("Call", "echofold, ms", "The plain way, ms", "Speed-up")
    with tempfile.TemporaryDirectory() as name:
        for group in files(Path(name)), simulators(), topologies(), models(), automatic(Path(name)):
            for label, ours, theirs in group:
                times = [cost(job) for job in (ours, theirs) if job]
                shown = [f"{1e3 * t:,.{1 if t < 0.1 else 0}f}" for t in times]
                row(label, *shown, *(f"{other / times[0]:.1f}" for other in times[1:]))
    huge = built("Hyperbolic", 100_000)
    print(
        f"\nA hyperbolic reservoir of 100,000 units takes {seconds(huge)[0]:.1f} s and "
        f"{allocated_megabytes(huge)} MB."
    )


if __name__ == "__main__":
    main()
