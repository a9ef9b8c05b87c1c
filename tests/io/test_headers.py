"""What instruments and agencies write around their numbers: names, units and the step."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import echofold as ef

A, B = np.random.default_rng(0).normal(size=(2, 150)).round(3)
T = (np.arange(150) * 0.01).round(2)
STAMPS = pd.date_range("2021-03-01", periods=150, freq="10min")


def body(form, times=T):
    lines = (form.format(t=t, a=A[n], b=B[n], n=n) for n, t in enumerate(times))
    return "\n".join(lines) + "\n"


LABVIEW = """LabVIEW Measurement\t\nWriter_Version\t2\nDate\t2021/03/01\nTime\t10:00:00
***End_of_Header***\t\n\t\nChannels\t2\t\t\nSamples\t150\t150\t\nDate\t2021/03/01\t2021/03/01\t
Time\t10:00:00\t10:00:00\t\nY_Unit_Label\tV\tV\t\nX_Dimension\tTime\tTime\t\nX0\t0.0E+0\t0.0E+0\t
Delta_X\t0.010000\t0.010000\t\n***End_of_Header***\t\t\t\nX_Value\tA\tB\tComment\n"""
GRACE = '# run\n@ xaxis label "Time (ps)"\n@TYPE xy\n@ s0 legend "Heat"\n@ s1 legend "Work"\n'
LOGGER = """"TOA5","Mast","CR1000","1234","Std.32","CPU:mast.CR1","55","Table1"
"TIMESTAMP","RECORD","AirT","Flux"\n"TS","RN","Deg C","W/m^2"\n"","","Avg","Smp"\n"""
SETTINGS = ["Record Length,150", "Sample Interval,1e-2", "Source,CH1", "Vertical Units,V"]

# The text, and the names, units and times that it should give.
FILES = {
    "two commented rows": (
        "#YY MM DD hh mm WSPD WVHT\n#yr mo dy hr mn m/s m\n"
        + body("{t:%Y %m %d %H %M} {a} {b}", STAMPS),
        {"WSPD": "m/s", "WVHT": "m"},
        STAMPS,
    ),
    "one channel": ("X,CH1,\nSecond,Volt,\n" + body("{t},{a},"), {"CH1": "Volt"}, T),
    "numbered channels": (
        "x-axis,1,2\nsecond,Volt,Volt\n" + body("{t},{a},{b}"),
        {"1": "Volt", "2": "Volt"},
        T,
    ),
    "a step under its name": (
        "X,CH1,Start,Increment,\nSequence,Volt,-5.0e-01,1.0e-02\n" + body("{n},{a},"),
        {"CH1": "Volt"},
        (T - 0.5).round(2),
    ),
    "a step and no time column": (LABVIEW + body("\t{a}\t{b}"), {"A": "", "B": ""}, T),
    "one channel and no time column": (
        LABVIEW.replace("\tB\t", "\t") + body("\t{a}"),
        {"A": ""},
        T,
    ),
    "a step and a time column": (LABVIEW + body("{t}\t{a}\t{b}"), {"A": "", "B": ""}, T),
    "a rate in a comment": ("# Sampling rate: 0.1 kHz\n" + body("{a} {b}"), {"1": "", "2": ""}, T),
    "a start date": (
        "Start,2021-03-01 00:00\nInterval (min),10\nlevel,flow\n" + body("{a},{b}"),
        {"level": "", "flow": ""},
        STAMPS,
    ),
    "settings above": (
        "\n".join([*SETTINGS, "Label,", "TIME,CH1", body("{t},{a}")]),
        {"CH1": ""},
        T,
    ),
    "settings beside": (
        "\n".join(
            (SETTINGS[n] if n < 4 else ",") + line
            for n, line in enumerate(body(",,{t},{a},").split())
        ),
        {"5": ""},
        T,
    ),
    "settings and no names": ("XInc:,0.01\nTime:,10:11:12\n" + body("{t},{a}"), {"2": ""}, T),
    "names of several words": (
        "Time  Wave height\n" + body("{t}  {a}"),
        {"Wave height": ""},
        T,
    ),
    "such names in a comment": (
        "% Time (s)   Wave height\n" + body("{t}  {a}"),
        {"Wave height": ""},
        T,
    ),
    "a tab, then spaces": ("# Time \tx y\n" + body("{t} \t{a} {b}"), {"x": "", "y": ""}, T),
    "legends": (GRACE + body("  {t}  {a}  {b}"), {"Heat": "", "Work": ""}, T),
    "a logger": (
        LOGGER + body('"{t}",{n},{a},{b}', STAMPS),
        {"AirT": "Deg C", "Flux": "W/m^2"},
        STAMPS,
    ),
    "a table of the site above": (
        "latitude,longitude,elevation\n52.5,13.4,38\n\ntime,wind,rain\n"
        + body("{t:%Y-%m-%dT%H:%M},{a},{b}", STAMPS),
        {"wind": "", "rain": ""},
        STAMPS,
    ),
    "a row of formats": (
        "# gauge\nagency\tsite_no\tdatetime\tstage\n5s\t15s\t20d\t14n\n"
        + body("XY\t0123\t{t}\t{a}", STAMPS),
        {"stage": ""},
        STAMPS,
    ),
    "prices": (
        "Date,Close\n" + body("{t},${a}", STAMPS).replace("$-", "-$"),
        {"Close": ""},
        STAMPS,
    ),
}


@pytest.mark.parametrize(("text", "units", "times"), FILES.values(), ids=FILES)
def test_names_units_and_times(load, text, units, times):
    frame = load(text)
    assert {name: frame.attrs["units"].get(name, "") for name in frame} == units
    assert list(frame.index) == list(times)
    assert frame.to_numpy().T.tolist() == [list(A), list(B)][: len(units)]


def test_a_channel_named_1_comes_before_the_first_column(load):
    assert list(load(FILES["numbered channels"][0], columns="1")["1"]) == list(A)


@pytest.mark.parametrize("form", ["  {t}  ({a} {b} {a})", "{t}\t(({a} {b}) ({a}))"])
def test_each_component_of_a_vector_is_a_variable(load, form):
    frame = load("# Probe 0 (2 0 0)\n#  Probe 0\n#  Time\n" + body(form))
    assert (list(frame.index), frame.to_numpy().T.tolist()) == (list(T), [[*A], [*B], [*A]])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["Temp (°C)", "µV"])
def test_encodings(load, encoding, name):
    assert list(load(f"{name},t\n" + body("{a},{t}"), encoding)[name]) == list(A)


def test_results_do_not_depend_on_the_terminals_encoding(tmp_path, monkeypatch):
    (path := tmp_path / "a.csv").write_text("t,Δp\n" + body("{t},{a}"), "utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    arguments = "forecast", path, "--steps", "1", "--model", "persistence"
    printed = subprocess.check_output([sys.executable, "-m", "echofold", *arguments])
    assert pd.read_csv(io.BytesIO(printed)).to_dict("list") == {"t": [1.5], "Δp": [A[-1]]}


def test_units_label_the_plots(load):
    frame = load(FILES["two commented rows"][0])
    figure = ef.figures.forecast(frame, ef.Persistence().fit(frame).forecast(3))
    assert [panel.get_ylabel() for panel in figure.axes] == ["WSPD (m/s)", "WVHT (m)"]
