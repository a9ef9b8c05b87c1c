import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import coupled_maps, quick_field

import echofold as ef
from echofold.fields.grid import Grid, PatchLayout
from echofold.support import threads

pytestmark = pytest.mark.filterwarnings("error")

MEMORYLESS = {"spectral_radius": 0, "leak": 1.0, "activation": "sine"}
DEVICES = ["cpu", "jax-cpu"]


def with_island(field):
    field = field.copy()
    field[:, 1:3, 2:4] = np.nan
    return field


@pytest.mark.parametrize("seed", range(40))
def test_patches_cover_each_live_cell_once_and_hear_its_neighbours(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 12, rng.integers(1, 3)))
    live, periodic = rng.random(shape) < 0.8, tuple(rng.random(len(shape)) < 0.5)
    live.flat[0] = True
    layout = PatchLayout(int(rng.integers(1, 6)), int(rng.integers(5)), bool(rng.integers(2)))
    tiling = Grid(live, periodic).tiling(layout)
    assert_array_equal(np.sort(tiling.cores[tiling.cores < live.size]), np.flatnonzero(live))
    places = np.argwhere(np.ones(shape))
    for window, core in zip(tiling.windows, tiling.cores, strict=True):
        apart = np.abs(places[:, None] - places[core[core < live.size]])
        apart = np.where(periodic, np.minimum(apart, shape - apart), apart)
        near = (apart <= layout.overlap).all(axis=2).any(axis=1) & live.ravel()
        heard = window[window < live.size]
        assert set(np.flatnonzero(near)) <= set(heard) <= set(np.flatnonzero(live))
        assert len(set(heard)) == len(heard)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("flat", "settings"),
    [
        (True, {}),
        (True, {"periodic": False, "patch": 1, "reservoir": MEMORYLESS | {"taps": 2}}),
        (
            True,
            {
                "shared": False,
                "patch": 4,
                "reservoir": {"layers": 2, "activation": ("tanh", "relu")},
            },
        ),
        (False, {"periodic": (True, False), "overlap": 1, "reservoir": MEMORYLESS}),
    ],
)
def test_forecasts_match_the_oracle(ring, flat, settings, device):
    field = ring if flat else with_island(coupled_maps(600, (7, 9)))
    model = quick_field(units=21, device=device, **settings).fit(field[:-50])
    assert_allclose(model.forecast(4), oracle.field_forecast(model, field[:-50], 4), atol=1e-8)
    assert_allclose(model.forecast(4, field), oracle.field_forecast(model, field, 4), atol=1e-8)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("penalty", [1e-2, 1e-12])
def test_the_readout_is_the_ridge_solution_over_all_patches(ring, penalty, device, monkeypatch):
    monkeypatch.setattr("echofold.fields.training._SHARD_VALUES", 5000)
    field = ring[:300]
    given = {"patch": 1, "noise": 0, "examples": 10**6, "penalty": penalty, "device": device}
    model = quick_field(12, MEMORYLESS | {"input_scale": 1.0}, **given).fit(field)
    lattice, standard = model.predictor_.lattice, (field - field.mean()) / field.std()
    windows = [standard[:, (site + np.array([0, -2, -1, 1, 2])) % 19] for site in range(19)]
    rows = np.vstack([oracle.features(lattice.network, False, window) for window in windows])
    changes = np.concatenate([np.diff(window[:, :1], axis=0) for window in windows])
    expected = oracle.ridge(rows, changes, penalty) + np.eye(1, 18, 13)
    assert_allclose(lattice.weights[0], expected, atol=1e-8)


def test_a_remembering_network_is_trained_alike_on_each_device(ring):
    cpu, jax = (quick_field(device=device).fit(ring).forecast(10) for device in DEVICES)
    assert_allclose(cpu, jax, atol=1e-5)


@pytest.fixture(scope="module")
def chosen(ring):
    return ef.FieldForecaster(periodic=True, effort=0.01, random_state=0).fit(ring[:2000])


def test_it_chooses_settings_that_forecast_unseen_data_for_as_long_as_it_says(ring, chosen):
    origins = np.arange(2000, 2500, 50)
    truth = ring[origins[:, None] + np.arange(500)]
    valid = np.median(ef.metrics.valid_steps(truth, chosen.forecast_from(ring, origins, 500)))
    assert valid > 4 / (0.01 * 2.27)
    assert chosen.report_.trusted_steps < 1.5 * valid
    assert chosen.report_.errors["echofold"] < chosen.report_.errors["persistence"] / 2


def test_a_bounded_masked_plane_is_learned_and_keeps_its_mask_and_constants():
    field = coupled_maps(700, (9, 10), periodic=False)
    field = np.pad(field, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    field = np.pad(field, [(0, 0), (0, 0), (1, 0)], constant_values=7.0)
    model = ef.FieldForecaster(effort=0.02, random_state=0)
    forecast = model.fit(np.ma.masked_invalid(field[:-3])).forecast(3)
    assert_allclose(forecast, field[-3:], atol=0.15)
    assert (forecast[:, :, 0] == 7).all()


def test_the_result_does_not_depend_on_the_cores_or_the_batch(ring, monkeypatch):
    monkeypatch.setattr("echofold.engine.sweeping._WORTH_THREADS", 1)
    model = quick_field(patch=1).fit(ring)
    together = model.forecast_from(ring, [100, 3000], 30)[1]
    assert_array_equal(model.forecast(30), together)
    monkeypatch.setattr(threads, "core_count", lambda: 1)
    assert_array_equal(quick_field(patch=1).fit(ring).forecast(30), together)


@pytest.mark.parametrize("device", DEVICES)
def test_gaps_are_skipped_in_training_and_bridged_in_a_history(ring, device):
    gappy = np.where(np.random.default_rng(0).random(ring.shape) < 0.02, np.nan, ring)
    gappy[2898:2900] = np.nan
    model = quick_field(100, MEMORYLESS, patch=1, device=device).fit(gappy[:2900])
    assert_allclose(model.forecast(4), ring[2900:2904], atol=ring.std() / 20)


def test_open_loop_rows_estimate_the_next_sample(ring):
    model = quick_field(100, MEMORYLESS | {"taps": 2}, patch=1).fit(ring[:2000])
    predicted = model.predict(ring[2000:])
    assert_allclose(predicted[-1:], model.forecast(1, ring), atol=1e-12)
    assert (predicted[5:-1] - ring[2006:]).std() < 0.1 * np.diff(ring, axis=0).std()


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_do_not_matter(ring, scale):
    plain, scaled = (quick_field().fit(f).forecast(5) for f in (ring, (ring + 100) * scale))
    assert_allclose(scaled / scale - 100, plain, atol=1e-6)


def test_a_runaway_is_announced_and_gives_way_to_the_mean():
    growth = np.exp(np.linspace(0, 3, 200))[:, None] * np.linspace(1, 2, 6)
    with pytest.warns(ef.RunawayWarning, match="its mean"):
        forecast = quick_field(1, MEMORYLESS | {"input_scale": 1e-6}).fit(growth).forecast(500)
    assert np.abs(forecast).max() < 2 * growth.max()
    assert_allclose(forecast[-1, -1], growth[:, -1].mean())


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda f: f[:, 0], {}, r"Give \(time, x\)"),
        (lambda f: f[:10], {}, "Too few samples"),
        (lambda f: 0 * f, {}, "constant or missing"),
        (lambda f: np.where(f > 14, np.inf, f), {}, "infinite at row"),
        (lambda f: np.where(np.arange(len(f))[:, None] % 2, f, np.nan), {}, "free of gaps"),
        (lambda f: np.broadcast_to(0.0, (99, 3000, 3000)), {}, "limit is"),
        (np.array, {"periodic": (True, True)}, "periodic must be"),
        (np.array, {"patch": 0}, "patch must be"),
        (np.array, {"device": "tpu"}, "Unknown device"),
    ],
)
def test_bad_input_is_refused_with_its_cause(ring, change, settings, message):
    with pytest.raises(ef.EchofoldError, match=message):
        quick_field(**settings).fit(change(ring))


def test_a_bad_history_is_refused_or_questioned(ring, chosen):
    with pytest.raises(ef.DataError, match="grid of"):
        chosen.forecast(5, ring[:, 1:])
    with pytest.raises(ef.DataError, match="all missing"):
        chosen.forecast(5, ring * np.nan)
    with pytest.warns((ef.DataWarning, ef.RunawayWarning)) as caught:
        chosen.forecast(5, ring + 1000)
    assert "Check its units" in str(caught[0].message)
