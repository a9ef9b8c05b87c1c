import subprocess
import sys

import numpy as np
import oracle
import pandas as pd
import pytest

import echofold as ef
from echofold.readouts import descent

TRAIN = 2000


@pytest.fixture(scope="module")
def systems(lorenz):
    twin = ef.simulate("lorenz", 6000, parameters={"sigma": 12}, random_state=1)
    return {
        "lorenz": lorenz,
        # The same width, mean and deviation, so only the dynamics tell them apart.
        "twin": (twin - twin[:TRAIN].mean(0)) / twin[:TRAIN].std(0) * lorenz[:TRAIN].std(0)
        + lorenz[:TRAIN].mean(0),
        "henon": 1e6 * ef.simulate("henon", 6000, random_state=0),
        "delay": ef.simulate("mackey-glass", 6000, dt=2, random_state=0)[:, 0],
    }


def fitted(name, systems, **settings):
    model = ef.preset(name, 0, **settings)
    return model.fit([series[:TRAIN] for series in systems.values()], labels=list(systems))


@pytest.fixture(scope="module")
def gated(systems):
    return fitted("gated", systems, reservoir__units=250)


@pytest.fixture(scope="module")
def aerc(systems):
    return fitted(
        "aerc",
        systems,
        reservoir__units=40,
        readout__hidden=32,
        readout__epochs=150,
    )


@pytest.fixture(params=["gated", "aerc"])
def either(request):
    return request.getfixturevalue(request.param)


def test_a_record_is_identified_by_its_dynamics(either, systems):
    for label, series in systems.items():
        assert {either.identify(series[i : i + 200]) for i in range(TRAIN, 5800, 400)} == {label}


def test_each_system_is_continued_in_its_own_units_and_width(gated, systems):
    for (label, series), steps in zip(systems.items(), [300, 300, 12, 200], strict=True):
        forecast = gated.forecast(steps, history=series[3000:3200])
        assert forecast.shape == series[:steps].shape
        assert ef.metrics.nrmse(series[3200 : 3200 + steps], forecast) < 0.05, label


def test_classes_hold_in_closed_loop(gated, systems):
    for place, series in enumerate(systems.values()):
        probabilities = gated.class_probabilities(series[3000:3200], steps=500)
        assert probabilities.shape == (700, 4)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        assert probabilities[100:, place].min() > 0.95


def test_the_prediction_is_the_attention_weights_times_the_state(aerc, systems):
    record = systems["henon"][3000:3100]
    loop = aerc.fitted_.systems[2].predictor.loop
    signal = loop.scaling.apply(np.pad(record, [(0, 1), (0, 1)]))
    rows = oracle.features(loop.network, False, signal)
    blocks = (rows @ loop.head.weights.T).reshape(100, 33, 3)
    expected = loop.scaling.undo(np.einsum("th,thv->tv", rows[:, 40:73], blocks))[:, :2]
    np.testing.assert_allclose(aerc.predict(record)[20:], expected[20:], rtol=1e-8)
    assert ef.metrics.nrmse(record[21:], expected[20:-1]) < 0.1
    on_states = np.einsum(
        "th,hvu->tvu", rows[:, 40:73], loop.head.weights.reshape(33, 3, -1)[:, :2, :40]
    )
    np.testing.assert_allclose(aerc.attention_weights(record), on_states, atol=1e-9)


def test_the_loss_is_squared_error_plus_cross_entropy():
    rng = np.random.default_rng(0)
    layers = descent.Layers(*(rng.normal(size=s) for s in [(5, 4), 4, (5, 3), (5, 10)]))
    batch = descent.Batch(rng.normal(size=(7, 5)), rng.normal(size=(7, 2)), rng.integers(3, size=7))
    terms = []
    for state, target, label in zip(*batch, strict=True):
        hidden = np.append(np.maximum(state @ layers.hidden + layers.hidden_bias, 0), 1)
        odds = np.exp(hidden @ layers.scores)
        output = (hidden @ layers.attention).reshape(2, 5) @ state
        terms.append(np.mean((output - target) ** 2) - np.log(odds[label] / odds.sum()))
    assert descent.loss(layers, batch) == pytest.approx(np.mean(terms), rel=1e-5)


def test_training_stops_once_validation_no_longer_gains():
    noise = np.random.default_rng(0).standard_normal(600)
    losses = ef.preset("aerc", 0, reservoir__units=20, readout__patience=5).fit(noise).losses_
    assert losses.argmin() + 6 <= len(losses) < 100


@pytest.mark.filterwarnings("ignore::echofold.RunawayWarning")
def test_batches_saving_and_a_process_without_jax_agree(either, systems, tmp_path):
    expected = either.forecast(60, systems["twin"][:2600])
    np.testing.assert_array_equal(
        either.forecast_from(systems["twin"], [2600, 900], 60)[0], expected
    )
    either.save(tmp_path / "model")
    np.save(tmp_path / "y.npy", systems["twin"][:2600])
    script = (
        "import sys, numpy, echofold\n"
        "numpy.save('y.npy', echofold.load('model').forecast(60, numpy.load('y.npy')))\n"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected)


@pytest.mark.parametrize("readout", [ef.Attention(hidden=16, epochs=60), ef.Gated()], ids=repr)
def test_one_system_needs_no_label_and_any_wiring_serves(lorenz, readout):
    frame = pd.DataFrame(lorenz[:TRAIN], columns=list("xyz"))
    model = ef.preset("hyper", 0, reservoir__units=45, readout=readout).fit(frame)
    assert list(model.forecast(5)) == list("xyz")
    assert ef.metrics.nrmse(lorenz[3101:], model.predict(lorenz[3000:-1])[100:]) < 0.05


def test_mistakes_name_their_cause(gated, lorenz):
    for call, cause in [
        (lambda: gated.identify(np.ones((200, 5))), "match no system"),
        (lambda: gated.clone().fit([lorenz, lorenz], labels=["a"]), "one name for each of the 2"),
        (lambda: ef.preset("esn").fit([lorenz], labels=["a"]), "gated"),
        (lambda: ef.preset("aerc", readout__epochs=0).fit(lorenz), "epochs"),
        (lambda: gated.update(lorenz, forgetting=0.9), "Only a Ridge"),
    ]:
        with pytest.raises(ef.EchofoldError, match=cause):
            call()


def test_later_samples_have_no_say_in_which_system_is_continued(gated, systems):
    spliced = np.vstack([systems["lorenz"][:500], systems["twin"][:900]])
    expected = gated.forecast(5, spliced[:500])
    np.testing.assert_array_equal(gated.forecast_from(spliced, [500], 5)[0], expected)


def test_a_record_of_no_known_system_is_pointed_out(gated):
    with pytest.warns(ef.DataWarning, match="no better"):
        gated.identify(np.random.default_rng(0).standard_normal((300, 3)))
