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


def opening(days, hours, step="h", weeks=5, **options):
    """The stamps on these `days` of the week, within each of the `hours`, ends included."""
    grid = pd.date_range("2024-02-26", periods=7 * weeks + 1, **options)
    grid = pd.date_range(grid[0], grid[-1], freq=step, name="when", inclusive="left")
    within = np.concatenate([grid.indexer_between_time(*pair.split("-")) for pair in hours.split()])
    stamps = grid[np.sort(within)]
    return stamps[stamps.day_of_week.isin(days)]


SHOP = opening(range(7), "07:00-17:00")
SCHEDULES = {
    "a shop": SHOP,
    "four days of it": SHOP[:44],
    "eight office hours": opening(range(5), "08:00-15:00"),
    "a short Saturday": opening(range(5), "09:00-18:00").union(opening([5], "09:00-12:00")),
    "a lunch break": opening(range(5), "09:00-11:29 12:30-14:59", "min"),
    "two weeks of trading": opening(range(5), "09:30-15:30", "30min", weeks=2),
    "into summer time": opening(range(5), "09:30-15:30", "30min", tz="Europe/London"),
    "round the clock on weekdays": opening(range(5), "00:00-23:00"),
    "night shifts": opening(range(7), "22:00-05:00"),
    "three readings a day": opening(range(7), "07:00-07:00 14:00-14:00 21:00-21:00"),
    "three days a week": opening([0, 2, 4], "00:00-00:00", weeks=20),
}


@pytest.mark.parametrize("axis", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize("skipped", [[], [3, 20, 21]], ids=["whole", "gaps"])
def test_closed_hours_are_no_rows_and_open_ones_go_on(axis, skipped, tmp_path):
    past = axis[: len(axis) * 4 // 5]
    given = series(past.delete(skipped))
    even = regularize(given)
    assert (list(even.index), list(np.flatnonzero(even.isna()))) == (list(past), skipped)
    ef.Persistence().fit(given).save(tmp_path / "model")
    ahead = ef.load(tmp_path / "model").forecast(len(axis) - len(past))
    assert list(ahead.index) == list(axis[len(past) :])


def test_a_holiday_is_a_gap_in_the_schedule():
    axis = SCHEDULES["into summer time"]
    even = regularize(series(axis[axis.day != 13]))
    assert (list(even.index), even.isna().sum()) == (list(axis), 13)


@pytest.mark.parametrize("seed", range(20))
def test_outages_and_lost_samples_are_no_schedule(seed):
    rng = np.random.default_rng(seed)
    axis = pd.date_range("2024-01-01", periods=rng.integers(80, 700), freq="h")
    kept = rng.uniform(size=len(axis)) > rng.choice([0, 0.1, 0.3])
    for start in rng.integers(0, len(axis), 3):
        kept[start : start + rng.integers(1, len(axis) // 10)] = False
    kept[[0, -1]] = True
    assert list(regularize(series(axis[kept])).index) == list(axis)


def test_a_stray_stamp_makes_no_slot():
    with pytest.raises(DataError, match="uneven"):
        regularize(series(SHOP.insert(5, SHOP[4] + pd.Timedelta("17min"))))


def test_new_rows_histories_and_inputs_keep_to_the_schedule():
    price = pd.Series(np.random.default_rng(0).normal(size=len(SHOP)), SHOP, name="price")
    sales = (SHOP.hour + 3 * price).rename("sales")
    model = ef.Linear().fit(sales[:328], inputs=price[:328])
    model.update(sales[328:333], inputs=price[328:333])  # Across one night.
    # A file of two days has its night filled with gaps.
    for plan in price[333:345], price[333:345].asfreq("h"), price:
        ahead = model.forecast(12, inputs=plan)
        assert list(ahead.index) == list(SHOP[333:345])
        np.testing.assert_allclose(ahead, sales[333:345], atol=0.5)
    ahead = ef.Persistence().fit(sales).forecast(2, history=sales[8:22])
    assert list(ahead.index) == list(SHOP[22:24])


def test_a_restless_clock_keeps_to_its_schedule():
    late = SHOP + pd.to_timedelta(np.random.default_rng(0).integers(-40, 41, len(SHOP)), "s")
    assert list(np.flatnonzero(regularize(series(late.delete(30))).isna())) == [30]
    model = ef.Persistence().fit(series(late[:328]))
    model.update(series(late[328:333]))
    assert list(model.forecast(12).index.round("min")) == list(SHOP[333:345])
