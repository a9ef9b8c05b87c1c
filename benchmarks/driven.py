"""From one signal to another: python benchmarks/driven.py DATA [TASK...] [--seed N]

Every model has its default settings, and sees each test once. Times are processor-seconds.
"""

import argparse
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import optuna
from measuring import table
from reservoirpy.nodes import Ridge
from tuned_peer import reservoir_of

import echofold as ef

# The unit of the errors, how many of it make one of the file's, and the tests.
SYSTEMS = {
    "silverbox": ("mV", 1000, ["multisine", "arrow", "arrow_noextrap"]),
    "wiener_hammerstein": ("mV", 1000, ["test"]),
    "cascaded_tanks": ("V", 1, ["test"]),
    "emps": ("mm", 1000, ["test"]),
}
TRAIN, TEST, WASHOUT, PEER_UNITS = 8400, 4000, 200, 500


def timed(job):
    start = time.process_time()
    return job(), time.process_time() - start


def system(name, folder, seed):
    (unit, factor, tests), data = SYSTEMS[name], np.load(folder / "driven" / f"{name}.npz")
    model, known = ef.Regressor(random_state=seed), int(data["n_init"])
    _, seconds = timed(lambda: model.fit(data["u_train"], data["y_train"]))
    row = table(name, f"Free-run RMSE, {unit}", "Cover of the 90% interval", "Fit, s")
    for test in tests:
        u, y = data[f"u_{test}"], data[f"y_{test}"]
        errors = (model.predict(u, y[:known]) - y)[known:]
        lower, upper = model.predict_interval(u, 0.9, y[:known])
        cover = np.mean(((lower <= y) & (y <= upper))[known:])
        row(test, factor * np.sqrt(np.mean(errors**2)), f"{cover:.0%}", seconds)
    print(model.report_)


def peer_states(settings, u, seed, units=PEER_UNITS):
    return reservoir_of(settings, seed, units).run(u)


def tuned_peer(u, y, seed, seconds):
    """ReservoirPy's outputs for all of `u`, after an Optuna search within the training samples."""
    u, split = (u - u[:TRAIN].mean(0)) / u[:TRAIN].std(0), TRAIN * 3 // 4

    def outputs(settings, train, stop):
        states = peer_states(settings, u[:stop], seed)
        return Ridge(settings["ridge"]).fit(states[:train], y[:train], warmup=100).run(states)

    def objective(trial):
        trial.suggest_float("leak", 0.05, 1, log=True)
        trial.suggest_float("radius", 0.3, 1.5)
        trial.suggest_float("input_scale", 0.001, 3, log=True)
        trial.suggest_float("bias", 0.01, 3, log=True)
        trial.suggest_float("ridge", 1e-14, 10, log=True)
        return np.log(error(y[split:TRAIN], outputs(trial.params, split, TRAIN)[split:]))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        while time.process_time() - start < seconds or len(study.trials) < 100:
            study.optimize(objective, n_trials=1, catch=np.linalg.LinAlgError)
        return outputs(study.best_params, TRAIN, len(u)), len(study.trials)


def error(truth, found):
    """The root of the mean over the outputs of each one's squared NRMSE."""
    return float(np.sqrt(np.mean((found - truth) ** 2 / truth.var(axis=0))))


def beside_peer(name, u, y, truth, seed, **settings):
    model = ef.Regressor(random_state=seed, **settings)
    _, seconds = timed(lambda: model.fit(u[:TRAIN], y[:TRAIN]))
    ours = error(truth[TRAIN + WASHOUT :], model.predict(u[TRAIN:])[WASHOUT:])
    (found, trials), searched = timed(lambda: tuned_peer(u, y, seed, seconds))
    theirs = error(truth[TRAIN + WASHOUT :], found[TRAIN + WASHOUT :])
    row = table("Task", "NRMSE", "Tuned ReservoirPy", "Fit, s", "Its search, s", "Its trials")
    row(name, ours, theirs, seconds, searched, trials)
    print(model.report_)


def narma(_, seed):
    y, u = np.hsplit(ef.simulate("narma", TRAIN + TEST, forcing=True, random_state=seed), 2)
    beside_peer("NARMA-10 without feedback", u, y, y, seed, feedback=False)
    model = ef.Regressor(readout=ef.Ridge(direct=True), feedback=False, random_state=seed)
    _, seconds = timed(lambda: model.fit(u[:TRAIN], y[:TRAIN]))
    found = error(y[TRAIN + WASHOUT :], model.predict(u[TRAIN:])[WASHOUT:])
    print(f"With reservoirs alone: {found:.3g}, in {seconds:.3g} s.")


def lorenz(samples, noise, seed):
    return [ef.simulate("lorenz", samples, noise=n, random_state=seed) for n in (0, noise)]


def observer(_, seed):
    clean, seen = lorenz(TRAIN + TEST, 0.01, seed)
    beside_peer("Lorenz y and z from x", seen[:, :1], seen[:, 1:], clean[:, 1:], seed)


def smoothing(_, seed):
    clean, seen = lorenz(TRAIN + TEST, 0.1, seed)
    row = table("Lorenz at 10% noise", "Share of the noise left", "Fit, s", "Smooth, s")
    for name, model in [
        ("AutoForecaster", ef.AutoForecaster(random_state=seed)),
        ("esn", ef.preset("esn", seed)),
    ]:
        _, fitting = timed(lambda model=model: model.fit(seen[:TRAIN]))
        found, seconds = timed(lambda model=model: model.smooth(seen[TRAIN:]))
        row(
            name, error(clean[TRAIN:], found) / error(clean[TRAIN:], seen[TRAIN:]), fitting, seconds
        )


def alarms(_, seed):
    clean, seen = lorenz(TRAIN + TEST + 100_000, 0.01, seed)
    model, seconds = timed(lambda: ef.AutoForecaster(random_state=seed).fit(seen[:TRAIN]))
    threshold = model.anomaly_threshold(seen[TRAIN : TRAIN + TEST], 1e-4)
    false = np.mean(model.anomaly_score(seen[TRAIN + TEST :]) > threshold)
    rng, delays = np.random.default_rng(seed), []
    for change in TRAIN + TEST + 1000 * np.arange(1, 21):
        start = {"initial": clean[change - 1], "discard": 0}
        moved = ef.simulate("lorenz", 501, parameters={"rho": 30}, **start)[1:]
        moved += 0.01 * clean.std(axis=0) * rng.standard_normal(moved.shape)
        scores = model.anomaly_score(np.vstack([seen[change - 500 : change], moved]))[500:]
        delays.append(1 + np.append(scores > threshold, True).argmax())
    row = table("ρ from 28 to 30, 20 times", "Median delay", "Longest", "False alarms", "Fit, s")
    row("AutoForecaster", np.median(delays), max(delays), f"{1e4 * false:.2g} in 10,000", seconds)


def read_vowels(part):
    home = Path(find_spec("sktime").origin).parent / "datasets" / "data" / "JapaneseVowels"
    lines = (home / f"JapaneseVowels_{part}.ts").read_text().split("@data")[1].split()
    rows = [line.split(":") for line in lines]
    return [np.array([c.split(",") for c in r[:-1]], float).T for r in rows], [r[-1] for r in rows]


def vowels(_, seed):
    row = table("Japanese Vowels, seed", "Accuracy", "Errors of 370", "Fit, s")
    for own in range(seed, seed + 5):
        model, seconds = timed(
            lambda s=own: ef.Classifier(random_state=s).fit(*read_vowels("TRAIN"))
        )
        accuracy = model.score(*read_vowels("TEST"))
        row(own, f"{accuracy:.1%}", round(370 * (1 - accuracy)), seconds)


def speed(_, seed):
    """Build, fit and predict, with the same units and links a unit."""
    y, u = np.hsplit(ef.simulate("narma", 10_000, forcing=True, random_state=seed), 2)
    (train, labels), (test, _) = read_vowels("TRAIN"), read_vowels("TEST")
    codes = (np.array(labels)[:, None] == np.unique(labels)).astype(float)
    row = table("Job", "Units", "Warm, ms", "ReservoirPy, ms", "Ratio")

    def jobs(units):
        ours = ef.Reservoir(
            units=units, topology=ef.topologies.Random(degree=6), spectral_radius=0.9
        )
        settings = {"leak": 0.8, "radius": 0.9, "input_scale": 0.2, "bias": 1.0}
        readout = ef.Ridge(penalty=1e-6, squares=False)
        regressor = ef.Regressor(ours, readout, feedback=False, random_state=seed)

        def regress():
            states = [peer_states(settings, u, seed, units) for _ in range(2)]
            return Ridge(1e-6).fit(states[0], y, warmup=100).run(states[1])

        def classify():
            last = np.array([s[-1] for s in peer_states(settings, train + test, seed, units)])
            return Ridge(1e-2).fit(last[: len(train)], codes).run(last[len(train) :]).argmax(axis=1)

        transformer = ef.ReservoirTransformer(ours, random_state=seed)
        classifier = ef.Classifier(ours, parts=1, random_state=seed)
        yield (
            "States",
            lambda: transformer.fit_transform(u),
            lambda: peer_states(settings, u, seed, units),
        )
        yield "Regression", lambda: regressor.fit(u, y).predict(u), regress
        yield "Classification", lambda: classifier.fit(train, labels).predict(test), classify

    for units in 100, 500:
        for name, *contenders in jobs(units):
            ours, theirs = (1000 * min(timed(job)[1] for _ in range(3)) for job in contenders)
            row(name, units, round(ours), round(theirs), theirs / ours)


TASKS = {name: lambda folder, seed, name=name: system(name, folder, seed) for name in SYSTEMS}
TASKS |= {task.__name__: task for task in (narma, observer, smoothing, alarms, vowels, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.tasks or TASKS:
        TASKS[name](arguments.data, arguments.seed)
