"""Seeds, units, shapes and mistakes, on a few models. Conformance has what all must do."""

import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracle import quick
from threadpoolctl import threadpool_info, threadpool_limits

import echofold as ef
from echofold.support import threads

# A briefly trained attention readout runs away, which these promises must survive.
pytestmark = pytest.mark.filterwarnings("ignore::echofold.RunawayWarning")


@pytest.mark.parametrize("name", ["hyper", "esn", "linear"])
def test_the_first_row_is_the_sample_after_the_last(lorenz, name):
    model = ef.preset(name, 0).fit(lorenz[:4000])
    for history, end in (None, 4000), (lorenz[4500:5000], 5000):
        misses = np.linalg.norm(lorenz[end - 1 : end + 2] - model.forecast(3, history)[0], axis=1)
        assert misses[1] < 0.05 * min(misses[0], misses[2])


def test_one_seed_gives_one_model_in_a_new_process(lorenz, tmp_path):
    np.save(tmp_path / "y.npy", lorenz[:3000])
    script = (
        "import sys, hashlib, numpy, echofold\n"
        "model = echofold.preset('hyper', 5).fit(numpy.load(sys.argv[1]))\n"
        "print(hashlib.sha256(model.forecast(900).tobytes()).hexdigest())\n"
        "assert not {'pandas', 'sklearn', 'jax', 'optuna'} & set(sys.modules)"
    )
    there = subprocess.check_output([sys.executable, "-c", script, tmp_path / "y.npy"], text=True)
    here, other = (ef.preset("hyper", seed).fit(lorenz[:3000]).forecast(900) for seed in (5, 6))
    assert hashlib.sha256(here.tobytes()).hexdigest() == there.strip()
    assert not np.array_equal(here, other)


def test_the_number_of_cores_changes_nothing(lorenz, monkeypatch):
    together = [m.forecast(500) for m in ef.fit_all([quick(seed=s) for s in range(3)], lorenz)]
    np.testing.assert_array_equal(quick(seed=2).fit(lorenz).forecast(500), together[2])
    monkeypatch.setattr(threads, "core_count", lambda: 1)
    np.testing.assert_array_equal(quick(seed=1).fit(lorenz).forecast(500), together[1])


def test_blas_stays_serial_until_the_last_thread_leaves():
    def counts():
        return [
            library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
        ]

    first, second = threads.serial_blas(), threads.serial_blas()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert set(other.submit(counts).result()) == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert set(counts()) == {2}


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-200, 0), (1e200, 0), ([1e-9, 1, 1e9], 0), (3, -1e4)]
)
def test_units_never_matter(lorenz, scale, shift):
    plain = quick().fit(lorenz).forecast(100)
    moved = quick().fit(lorenz * scale + shift).forecast(100)
    np.testing.assert_allclose((moved - shift) / scale, plain, atol=1e-5)


def test_a_flat_array_is_one_variable(lorenz):
    flat, column = quick().fit(lorenz[:, 0]), quick().fit(lorenz[:, :1])
    np.testing.assert_array_equal(flat.forecast(20), column.forecast(20)[:, 0], strict=True)
    assert flat.predict(lorenz[:7, 0]).shape == (7,)


@pytest.mark.parametrize("name", ["hyper", "linear", "nearest", "persistence", "mean"])
def test_a_constant_column_stays_constant(lorenz, name):
    series = np.column_stack([lorenz[:1500], np.full(1500, 0.1)])
    assert set(ef.preset(name, 0).fit(series).forecast(100)[:, 3]) == {0.1}
    assert set(ef.preset(name, 0).fit(np.full(300, -7.3)).forecast(100)) == {-7.3}


@pytest.mark.parametrize("convert", [np.asfortranarray, np.ndarray.tolist, np.float32, np.int16])
def test_any_layout_or_dtype_gives_the_same_model(lorenz, convert):
    series = (10 * lorenz[:900]).round()
    expected = quick(penalty=1e-2).fit(series).forecast(10)
    np.testing.assert_array_equal(quick(penalty=1e-2).fit(convert(series)).forecast(10), expected)


def test_a_runaway_is_announced_and_put_back_on_the_attractor(lorenz):
    noisy = lorenz[:260] + np.random.default_rng(0).standard_normal((260, 3))
    overfitted = quick(100, 0.0).fit(noisy)
    with pytest.warns(ef.RunawayWarning, match=r"At step \d+ "):
        forecast = overfitted.forecast(3000)
    assert np.all(np.abs(forecast - np.median(noisy, 0)) < 1.1 * np.ptp(noisy, axis=0))
    with pytest.warns(ef.RunawayWarning):
        np.testing.assert_array_equal(
            overfitted.forecast_from(noisy, [200, 260], 3000)[1], forecast
        )


def test_pandas_in_gives_pandas_out(lorenz):
    days = pd.date_range("2001-01-01", periods=2001, name="day")
    frame = pd.DataFrame(lorenz[:2000], days[:-1], list("xyz"))
    model = quick().fit(frame)
    expected = pd.DataFrame(quick().fit(lorenz[:2000]).forecast(1), days[-1:], list("xyz"))
    for history in None, frame[["z", "x", "y"]], frame[::-1]:
        pd.testing.assert_frame_equal(model.forecast(1, history), expected, check_freq=False)
    assert model.predict(frame).index.equals(days[1:])
    assert quick().fit(frame.x).forecast(2).name == "x"
    with pytest.raises(ef.DataError, match="lacks the columns"):
        model.forecast(1, frame.rename(columns={"z": "w"}))


@pytest.mark.parametrize(
    ("series", "cause"),
    [
        (np.arange(50.0), "Too few samples"),
        (np.ones((3, 500)), "transpose"),
        (np.r_[np.ones(300), np.inf], "infinite at row 300"),
        (np.ones((300, 2, 2)), "shape"),
        ([], "shape"),
        (None, "shape"),
        (["a"] * 300, "real numbers"),
        (np.ones(300) * 1j, "complex"),
        (np.full(300, np.nan), "all NaN"),
        ([np.ones((300, 2)), np.ones((300, 3))], "2 variables, but 3"),
        (pd.DataFrame({"a": np.ones(300), "b": "text"}), "column 'b'"),
    ],
)
def test_bad_data_name_their_cause(series, cause):
    with pytest.raises(ef.DataError, match=cause):
        quick().fit(series)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("reservoir__units", 0),
        ("reservoir__units", 2.5),
        ("reservoir__units", 10**5),
        ("reservoir__leak", 0),
        ("reservoir__leak", 1.1),
        ("reservoir__spectral_radius", -1),
        ("reservoir__activation", "swish"),
        ("reservoir__input_scale", np.nan),
        ("reservoir__taps", 0),
        ("reservoir__topology", "ring"),
        ("reservoir__topology", np.ones((60, 4))),
        ("reservoir__topology__degree", 0),
        ("reservoir__unit", 5),
        ("reservoir", None),
        ("readout__penalty", -1),
        ("readout__squares", "yes"),
        ("noise", -1),
        ("washout", -1),
        ("random_state", "seed"),
    ],
)
def test_bad_settings_are_named(lorenz, setting, value):
    with pytest.raises(ef.SettingError, match=setting.split("__")[-1]):
        quick().set_params(**{setting: value}).fit(lorenz)


def test_bad_requests_name_their_cause_and_leave_the_model_intact(lorenz):
    model = quick().fit(lorenz)
    before = model.forecast(5)
    for call, cause in [
        (lambda: model.forecast(0), "steps"),
        (lambda: model.forecast(10**12), "steps"),
        (lambda: model.forecast(5, lorenz[:, :2]), "2 variables"),
        (lambda: model.forecast(5, lorenz[:20]), "at least 100"),
        (lambda: model.forecast_from(lorenz, [6001], 5), "origins"),
        (lambda: model.fit(lorenz[:9]), "Too few"),
        (lambda: quick(activation="linear", spectral_radius=3).fit(lorenz), "without bound"),
        (lambda: ef.preset("hyperr"), "Choose from: hyper"),
    ]:
        with pytest.raises(ef.EchofoldError, match=cause):
            call()
    np.testing.assert_array_equal(model.forecast(5), before)
