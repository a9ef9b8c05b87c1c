import dataclasses
import itertools
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import echofold as ef
from echofold.data.timeline import Timeline, regularize
from echofold.support.errors import DataError


def series(index):
    return pd.Series(np.arange(len(index), dtype=float), index=index)


def dates(start, step, **options):
    return pd.date_range(start, periods=60, freq=step, name="when", **options)


AXES = {
    "range": pd.RangeIndex(5, 185, 3, name="n"),
    "years": pd.Index(np.arange(1900, 1960), name="year"),
    "floats": pd.Index((np.arange(60) * 0.02).round(2), name="t"),
    "hours": dates("2021-03-26", "h"),
    "milliseconds": dates("2021-03-26", "20ms"),
    "nanoseconds": dates("2021-03-26", "7ns"),
    "days": dates("2021-01-01", "D"),
    "thirty days": dates("2021-01-01", "30D"),
    "weeks": dates("2021-01-01", "W"),
    "business days": dates("2021-01-01", "B"),
    "month starts": dates("1749-01-01", "MS", unit="s"),
    "month ends": dates("2019-01-31", "ME"),
    "mid-months": dates("2019-01-15 12:00", pd.DateOffset(months=1)),
    "quarters": dates("2001-01-01", "QS"),
    "year ends": dates("1950-12-31", "YE"),
    "days into summer time": dates("2021-01-30", "D", tz="Europe/Berlin"),
    "days across summer time": dates("2021-03-01", "D", tz="Europe/Berlin"),
    "hours into winter time": dates("2021-10-28 18:00", "h", tz="Europe/Berlin"),
    "the 30th": pd.DatetimeIndex(
        [pd.Timestamp("2015-08-30") + pd.DateOffset(months=n) for n in range(60)]
    ),
    "the middle of each month": dates("2001", "MS")
    + (dates("2001-02", "MS") - dates("2001", "MS")) / 2,
    "Sunday to Thursday": dates("2021-01-03", pd.offsets.CDay(weekmask="Sun Mon Tue Wed Thu")),
    "dateutil zone": dates("2021-01-30", "D", tz="dateutil/Europe/Berlin"),
    "a midnight that is skipped": dates("2022-07-17", "D").tz_localize(
        "America/Santiago", nonexistent="shift_forward"
    ),
    "ending on a skipped midnight": dates("2022-07-19", "D").tz_localize(
        "America/Santiago", nonexistent="shift_forward"
    ),
    "fixed offset": dates("2021-01-01 00:00+05:30", "15min"),
    "periods": pd.period_range("2001-01", periods=60, freq="M", name="month"),
    "durations": pd.timedelta_range("0s", periods=60, freq="250ms", name="elapsed"),
}


@pytest.mark.parametrize("axis", AXES.values(), ids=AXES)
@pytest.mark.parametrize("skipped", [None, [], [3, 20, 21, 22, 53]], ids=["as is", "bare", "gaps"])
def test_an_axis_is_restored_and_continued(axis, skipped):
    past = series(axis[:55])
    given = past if skipped is None else past.iloc[np.delete(np.arange(55), skipped)[::-1]]
    even = regularize(given)
    assert list(even.index) == list(past.index)
    assert list(np.flatnonzero(even.isna())) == (skipped or [])
    assert list(even.dropna()) == sorted(given)

    saved = json.dumps(dataclasses.asdict(Timeline.of(even.index)))
    following = Timeline(**json.loads(saved)).following(5)
    assert list(following) == list(axis[55:])
    assert (following.name, following.dtype) == (axis.name, axis.dtype)


@pytest.mark.parametrize(
    ("name", "step"), [("range", 3.0), ("floats", 0.02), ("days", None), ("periods", None)]
)
def test_step_is_in_the_units_of_a_numeric_index(name, step):
    assert Timeline.of(AXES[name]).step == step


def test_rounded_stamps_keep_their_true_spacing():
    years = (1900 + (np.arange(1200) + 0.5) / 12).round(3)
    even = regularize(series(np.delete(years[:1100], np.s_[300:700])))
    assert even.isna().sum() == 400
    assert Timeline.of(even.index).step == pytest.approx(1 / 12, rel=1e-4)
    np.testing.assert_allclose(Timeline.of(even.index).following(100), years[1100:], atol=0.0011)


def test_whole_milliseconds_at_360_hertz_have_no_gaps():
    stamps = np.rint(np.arange(724) * 1000 / 360).astype(int)
    even = regularize(series(stamps[:721]))
    assert len(even) == 721
    assert list(Timeline.of(even.index).following(3)) == [2003, 2006, 2008]


def test_a_restless_clock_is_even():
    seconds = np.arange(200) * 60 + np.random.default_rng(0).integers(-3, 4, 200)
    even = regularize(series(pd.to_datetime(np.delete(seconds, 50), unit="s")))
    assert list(np.flatnonzero(even.isna())) == [50]
    assert regularize(even) is even


def test_plain_dates_are_dates():
    even = regularize(series(dates("2021-01-01", "D").date))
    assert Timeline.of(even.index).following(1)[0] == pd.Timestamp("2021-03-02")


@pytest.mark.parametrize(
    "index", [pd.Index(list("cab")), pd.MultiIndex.from_tuples([(1, 2), (0, 1), (0, 1)])]
)
def test_labels_are_plain_steps(index):
    even = regularize(series(index))
    assert list(even) == [0, 1, 2]
    assert list(Timeline.of(even.index).following(2)) == [3, 4]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([0, 1, 1, 2], "time 1 is duplicated.*frame.groupby"),
        ([0, 1, 2, 3.5, 4.5, 5.5], "uneven: from 2.0 to 3.5.*frame.groupby"),
        (np.r_[np.arange(50), 50 + 1.25 * np.arange(50)], "uneven"),
        ([0, 1, 2, 3, 10**15], "jump from 3 to 1000000000000000"),
        ([0, 0, 0, 1, 1, 1], "6 rows have only 2 different times. Put the whole time"),
        ([0, np.nan, 2], "no time"),
        (pd.to_datetime(["2021-01-01", None, "2021-01-03"]), "no time"),
    ],
)
def test_bad_times_are_named(times, message):
    with pytest.raises(DataError, match=message):
        regularize(series(times))


def test_an_even_frame_is_returned_untouched():
    for name in ("range", "hours"):
        frame = series(AXES[name]).to_frame()
        assert regularize(frame) is frame


def test_importing_does_not_load_pandas():
    code = "import sys, echofold.data.timeline, echofold.io; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


HOLIDAYS = ["2021-01-18", "2021-03-23", "2021-03-24"]


@pytest.mark.parametrize(
    "offset",
    [
        pd.offsets.CDay(holidays=HOLIDAYS),
        pd.offsets.CDay(calendar=np.busdaycalendar("1111110", HOLIDAYS)),
        pd.offsets.BusinessHour(start="07:30", end="12:30"),
        pd.offsets.CustomBusinessHour(weekmask="Sat Sun", start="10:00", end="14:00"),
        pd.offsets.CustomBusinessMonthEnd(weekmask="Sun Mon"),
        pd.DateOffset(months=1, days=2),
        pd.offsets.SemiMonthEnd(day_of_month=10),
    ],
    ids=lambda offset: type(offset).__name__,
)
@pytest.mark.parametrize("zone", [None, "dateutil/America/New_York"])
def test_a_custom_calendar_is_continued_after_saving(offset, zone, tmp_path):
    axis = pd.date_range("2021-01-04", periods=95, freq=offset, tz=zone)[:90]
    ef.Persistence().fit(series(axis[:50])).save(tmp_path / "model")
    ahead = ef.load(tmp_path / "model").forecast(40).index
    assert [stamp.isoformat() for stamp in ahead] == [stamp.isoformat() for stamp in axis[50:]]


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "all_leap"])
@pytest.mark.parametrize("step", ["ME", "MS", "QE", "28D", "6h", "middle"])
def test_a_model_calendar_is_continued_after_saving(calendar, step, tmp_path):
    xr = pytest.importorskip("xarray")
    axis = xr.date_range("2001", periods=40, freq=step.replace("middle", "MS"), calendar=calendar)
    if step == "middle":
        axis = xr.CFTimeIndex([a + (b - a) / 2 for a, b in itertools.pairwise(axis)])
    ef.Persistence().fit(series(axis[:26])).save(tmp_path / "model")
    assert list(ef.load(tmp_path / "model").forecast(12).index) == list(axis[26:38])


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "timestamp[ns]", "date32"])
def test_iso_text_and_arrow_times_are_dates(form):
    days = dates("2021-01-01", "D")[::-1]
    if "%" not in form:
        pytest.importorskip("pyarrow")
    given = series(days.strftime(form) if "%" in form else days.astype(f"{form}[pyarrow]"))
    assert ef.Persistence().fit(given).forecast(1).to_dict() == {pd.Timestamp("2021-03-02"): 0}
