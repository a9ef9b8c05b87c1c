"""Check the GPU code, and time it beside the CPU and a peer: python benchmarks/gpu.py

Without a GPU, `--device jax-cpu` runs the same code and the peer on JAX's CPU back end.

For the field, both libraries have a readout for each of the same patches, the same overlap, tanh
units with six weights a row, float64, and every training sample.
"""

import argparse
import warnings

import jax
import numpy as np
from measuring import first_and_warm, table

import echofold as ef

PATCH, OVERLAP, DEGREE, PENALTY, STEPS, WASHOUT = 16, 8, 6, 1e-4, 1000, 40
RADIUS, LEAK, INPUT_SCALE = 0.6, 0.8, 0.1


def our_field(field, units, device):
    reservoir = ef.Reservoir(
        units=units,
        topology=ef.topologies.Random(degree=DEGREE),
        spectral_radius=RADIUS,
        leak=LEAK,
        input_scale=INPUT_SCALE,
    )
    model = ef.FieldForecaster(
        periodic=True, shared=False, patch=PATCH, overlap=OVERLAP, reservoir=reservoir,
        penalty=PENALTY, noise=0, examples=len(field), device=device, random_state=0,
    )  # fmt: skip
    return lambda: model.fit(field), lambda fitted: fitted.forecast(STEPS)


def peer_field(field, units):
    from orc import forecaster

    def fit():
        model = forecaster.ESNForecaster(
            field.shape[1], units, leak_rate=LEAK, bias=0.5, embedding_scaling=INPUT_SCALE,
            Wr_density=DEGREE / units, Wr_spectral_radius=RADIUS, seed=0,
            chunks=field.shape[1] // PATCH, locality=OVERLAP,
        )  # fmt: skip
        model, states = forecaster.train_ESNForecaster(model, field, spinup=WASHOUT, beta=PENALTY)
        return jax.block_until_ready((model, states[-1]))

    return fit, lambda fitted: np.asarray(fitted[0].forecast(STEPS, fitted[1]))


def timed(fit, forecast):
    fitting, model = first_and_warm(fit)
    forecasting, values = first_and_warm(lambda: forecast(model))
    return fitting, forecasting, values


def cell(times):
    return f"{times[1]:.3g} ({times[0]:.3g})"


def fields(row, device, units, samples):
    field = ef.simulate("kuramoto-sivashinsky", samples + 1, random_state=0)
    field = field / field.std()
    cpu, ours = (timed(*our_field(field[:-1], units, name)) for name in ("cpu", device))
    with jax.enable_x64(), jax.default_device(jax.devices(device.removeprefix("jax-"))[0]):
        peer = timed(*peer_field(field[:-1], units))
    assert np.abs(ours[2][0] - cpu[2][0]).max() < 1e-4, "the device disagrees with the CPU"
    for found in cpu, peer:
        assert (found[2][0] - field[-1]).std() < 0.02, "a model did not learn the field"
    for i, work in enumerate(["training", f"forecast of {STEPS:,} steps"]):
        gains = (f"**{peer[i][1] / own[i][1]:.1f}**" for own in (cpu, ours))
        row(f"Field {work}, {units:,} units", *(cell(own[i]) for own in (cpu, ours, peer)), *gains)


def series(row, name, model, samples, device, tolerance):
    lorenz = ef.simulate("lorenz", samples, random_state=0)
    (cpu, on_cpu), (ours, on_device) = (
        first_and_warm(lambda place=place: model.clone(device=place).fit(lorenz))
        for place in ("cpu", device)
    )
    gap = np.abs(on_cpu.forecast(1) - on_device.forecast(1)).max() / lorenz.std()
    assert gap < tolerance, f"{name}: the device disagrees with the CPU by {gap:.2g}"
    row(name, cell(cpu), cell(ours))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu", choices=["gpu", "jax-cpu"])
    parser.add_argument("--units", type=int, nargs="+", default=[300, 1000])
    parser.add_argument("--samples", type=int, default=10_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    try:
        ef.preset("esn", device=options.device).fit(ef.simulate("henon", 500))
    except ef.SettingError as error:
        parser.error(f"{error} Here, that is --device jax-cpu.")
    print("Seconds, warm (first call).")
    heads = "cpu", options.device, "OpenReservoirComputing"
    row = table("Work", *heads, *(f"Speed-up on {name}" for name in heads[:2]))
    for units in options.units:
        fields(row, options.device, units, options.samples)
    wide = ef.preset("esn", 0, reservoir__units=2000, readout__penalty=1e-4)
    series(row, "Ridge, 4,000 features", wide, 2 * options.samples, options.device, 1e-5)
    attention = ef.preset("aerc", 0, readout__epochs=50, readout__verbose=False)
    series(row, "Attention, 50 epochs", attention, options.samples, options.device, 0.05)


if __name__ == "__main__":
    main()
