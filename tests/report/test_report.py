import base64
import io
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import echofold as ef
from echofold.report.pictures import as_png

NAMES = ["<script>document.title='x'</script>", r"$\oops$ 温度", "=1+1"]
SECTIONS = ["Forecast", "Error by lead time", "Attractor", "Spectrum", "Histogram", "Chosen model"]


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
    assert re.findall("<h2>(.*)</h2>", text) == SECTIONS
    assert "&lt;script&gt;" in text
    assert not re.search("<script|<b>|https?:", text)
    pictures = re.findall(r'src="data:image/png;base64,([^"]+)"', text)
    assert len(pictures) == text.count("<img") == 5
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
