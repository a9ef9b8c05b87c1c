import base64
import io
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import echofold as ef
from echofold.report.pictures import as_png

NAMES = ["<script>document.title='x'</script>", r"$\oops$ 温度", "=1+1"]
SECTIONS = [
    *("Forecast", "Past forecasts", "Error by lead time"),
    *("Attractor", "Spectrum", "Histogram", "Chosen model"),
]
SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture(scope="module")
def page(tmp_path_factory, lorenz):
    folder = tmp_path_factory.mktemp("report")
    days = pd.date_range("2020", periods=800, tz="Europe/Oslo", name="day")
    pd.DataFrame(lorenz[:800], days, NAMES).to_csv(folder / "data.csv")
    series = ef.read(folder / "data.csv")
    model = ef.AutoForecaster(effort=0.05, random_state=0).fit(series)
    ef.write_report(folder / "page.html", model, series, 100, title="<b>Run</b> 7")
    return folder / "page.html"


def test_the_page_is_whole_and_names_stay_text(page):
    text = page.read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", text) == [*SECTIONS, "How the file was read"]
    assert text.index("&lt;script&gt;") > text.index("How the file was read")
    assert "has already seen these samples" in text
    assert re.search(r"steps \([\d.]+ (days|months)\)", text)
    assert not re.search("<script|<b>|https?:", text)
    pictures = re.findall(r'src="data:image/png;base64,([^"]+)"', text)
    assert len(pictures) == text.count("<img") == 6
    assert all(imread(io.BytesIO(base64.b64decode(p))).std() > 0.05 for p in pictures)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_shows_it(page, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    flags += "--disable-background-networking --disable-component-update --window-size=1000,1400"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    files = [f"--user-data-dir={tmp_path}", f"--screenshot={tmp_path / 'seen.png'}"]
    command = ["chromium", *flags.split(), *files, "--dump-dom", page.as_uri()]
    document = subprocess.run(
        command, capture_output=True, text=True, timeout=90, check=True
    ).stdout
    assert "<title>&lt;b&gt;Run&lt;/b&gt; 7</title>" in document
    below_the_text = imread(tmp_path / "seen.png")[330:, :, :3]
    forecast_orange = np.abs(below_the_text - [0.894, 0.439, 0.118]).max(axis=2) < 0.15
    assert forecast_orange.sum() > 300


@pytest.mark.parametrize("name", ["esn", "mean"])
def test_any_model_gets_a_page_with_its_scores(lorenz, tmp_path, name):
    ef.write_report(
        tmp_path / "page.html", ef.preset(name, 0).fit(lorenz[:900, 0]), lorenz[:900, 0], 50
    )
    assert (
        re.findall("<h2>(.*)</h2>", (tmp_path / "page.html").read_text(encoding="utf-8"))
        == SECTIONS
    )


@pytest.fixture
def written(tmp_path):
    def write(model, series, steps, **options):
        ef.write_report(tmp_path / "page.html", model, series, steps, **options)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return write


@pytest.fixture
def drawn(monkeypatch):
    """The figures of a page, in its order, without the cost of rendering them."""
    found = []
    monkeypatch.setattr("echofold.report.rendering._embedded", lambda f: found.append(f) or "drawn")
    return found


def test_past_forecasts_come_from_a_copy_that_had_not_seen_them(lorenz, written, drawn):
    y = lorenz[:500, 0]
    assert "had not seen these samples" in written(ef.Linear().fit(y), y, 25)
    lines = [line for line in drawn[1].axes[0].lines if line.get_label() == "forecast"]
    assert [line.get_xdata()[0] for line in lines] == [400, 425, 450, 475]
    expected = ef.Linear().fit(y[:400]).forecast_from(y, [400, 425, 450, 475], 25)
    np.testing.assert_allclose([line.get_ydata() for line in lines], expected)


def test_the_fan_has_the_models_quantiles_and_the_histogram_its_paths(written, drawn):
    noise = np.random.default_rng(0).standard_normal(600)
    model = ef.Mean().fit(noise)
    written(model, noise, 10, level=0.95)
    bands = drawn[0].axes[0].collections
    assert [band.get_label() for band in bands] == ["95%", "80%", "50%"]
    for value in model.forecast_quantiles(10, [0.025, 0.975]).ravel():
        assert np.isclose(bands[0].get_paths()[0].vertices[:, 1], value).any()
    data, paths = (stairs.get_data().values for stairs in drawn[4].axes[0].patches)
    assert np.corrcoef(data, paths)[0, 1] > 0.9


def test_trust_and_what_was_seen_are_for_the_series_given(written, drawn):
    t = np.arange(400)
    wave = np.sin(t / 4) + 0.1 * np.random.default_rng(0).standard_normal(400)
    frame = pd.DataFrame({"u": np.cos(t / 4), "y": wave}, pd.date_range("2020", periods=400))
    model = ef.AutoForecaster(effort=0.01, covariates=["u"], random_state=0).fit(frame[:200])
    assert "later than the last that the model learned from" in written(model, frame, 5)
    assert [panel.get_ylabel() for panel in drawn[0].axes] == ["y"]
    frame.iloc[250:] = np.nan
    text = written(model, frame, 40)
    assert "The last 150 rows are empty, which leaves 0 steps" in text
    assert "may have been fitted to these samples" in text


def test_a_driven_model_draws_its_paths_under_past_inputs(written, drawn):
    x, _, force = ef.simulate("duffing", 805, forcing=True, random_state=0).T
    model = ef.Linear().fit(x[:800], force[:800])
    text = written(model, x[:800], 5, inputs=force[800:], history_inputs=force[:800])
    assert "a sample path of 600 steps" in text


def test_a_model_of_format_1_has_a_fan_but_no_paths(lorenz, written, drawn):
    model = ef.load(SAVED / "format-1" / "auto.safetensors")
    text = written(model, model.forecast(600), 20)
    assert "Each band of the fan" in text
    assert "draws no sample paths" in text


def test_a_series_too_short_to_calibrate_has_no_fan(written):
    y = np.array([1.0, 3, 2, 5, 4, 6])
    assert "There is no fan" in written(ef.Persistence().fit(y), y, 1)


def test_the_disc_shows_the_units_that_the_model_has(lorenz):
    model = ef.preset("hyper", 3, reservoir__units=50, readout__penalty=1.0).fit(lorenz)
    points = ef.figures.poincare_disc(model).axes[0].lines[0].get_xydata()
    network = model.predictor_.network
    rows = np.split(np.arange(len(network.link_weights)), network.link_rows[1:-1])
    strongest = [
        network.link_sources[row[np.argsort(network.link_weights[row])[-2]]] for row in rows
    ]
    assert np.median(np.linalg.norm(points - points[strongest], axis=1)) < 0.2


def test_attention_weights_are_drawn_over_time(lorenz):
    model = ef.preset("gated", 0, reservoir__units=30).fit([lorenz[:600]], labels=["$a"])
    figure = ef.figures.attention_weights(model, lorenz[:150], steps=20)
    assert figure.axes[0].images[0].get_array().shape == (30, 170)
    assert as_png(figure).startswith(b"\x89PNG")
