"""The many ways in which a table writes its time."""

import numpy as np
import pandas as pd
import pytest

from echofold.support.errors import DataError

V = np.random.default_rng(0).normal(size=400).round(3)
HOURS = pd.date_range("2019-12-27", periods=400, freq="h")
MINUTES = pd.date_range("2019-12-30", periods=400, freq="10min")
DAYS = pd.date_range("2019-12-01", periods=400)
WEEKS = pd.date_range("2014-01-06", periods=400, freq="W-MON")
MONTHS = pd.date_range("1950", periods=400, freq="MS")
QUARTERS = pd.date_range("1920", periods=400, freq="QS")


def unix(stamps, unit="s"):
    return stamps.as_unit(unit).asi8


def quarters(form):
    return [form.format(y=stamp.year, q=stamp.quarter) for stamp in QUARTERS]


SPELLINGS = [
    ("trade_date", DAYS, "%Y%m%d"),
    ("ds", DAYS, "%Y%m%d"),
    ("ds", DAYS, "%Y-%m-%d"),
    ("YYYYMMDD", DAYS, "%Y%m%d"),
    ("YYMMDD", DAYS, "%y%m%d"),
    ("observed", DAYS, "%Y%m%d"),
    ("date", DAYS, "%Y%j"),
    ("date", DAYS, "%Y-%j"),
    ("MESS_DATUM", HOURS, "%Y%m%d%H"),
    ("TIMESTAMP_START", MINUTES, "%Y%m%d%H%M"),
    ("when", HOURS, [f"{h:%F} {h.hour + 1:02}:00" for h in HOURS - pd.Timedelta("1h")]),
    ("when", MINUTES, "%Y%m%d %H%M%S"),
    ("yyyymm", MONTHS, "%Y%m"),
    ("month", MONTHS, "%Y%m"),
    ("date", MONTHS, "%Y.%m"),
    ("date", MONTHS, [float(month) for month in MONTHS.strftime("%Y.%m")]),
    ("period", MONTHS, "%YM%m"),
    ("date", MONTHS, "%d.%m.%y"),
    ("period", QUARTERS, quarters("Q{q} {y}")),
    ("date", QUARTERS, quarters("{y}.{q}")),
    ("week", WEEKS, "%G-W%V"),
    ("yearweek", WEEKS, "%G%V"),
    ("ts", MINUTES, unix(MINUTES)),
    ("open_time", MINUTES, unix(MINUTES, "ms")),
    ("timestamp", MINUTES, unix(MINUTES, "ns")),
    ("Date", DAYS, unix(DAYS) // 86_400 + 25_569),
    ("Date", MINUTES, (unix(MINUTES) / 86_400 + 25_569).round(5)),
    ("YY,MM,DD,hh,mm", MINUTES, "%Y,%m,%d,%H,%M"),
    ("YY,MM,DD,hh,mm", HOURS, "%y,%m,%d,%H,%M"),
    ("YEAR,MO,DY,HR", HOURS, "%Y,%m,%d,%H"),
    ("YEAR,DOY,HR", HOURS, "%Y,%j,%H"),
    ("Year,Day,Hour,Minute", MINUTES, "%Y,%j,%H,%M"),
    ("year,jday,hhmm", MINUTES, "%Y,%j,%H%M"),
    ("Date,Time", MINUTES, "%Y-%m-%d,%H%M"),
    ("DATE,TIME", MINUTES, "%Y%m%d,%H%M%S"),
    ("date,time", MINUTES, "%Y%m%d,%H:%M"),
    ("year,week", WEEKS, "%G,%V"),
    ("year,quarter", QUARTERS, quarters("{y},{q}")),
    ("year,period", QUARTERS, quarters("{y},Q{q}")),
    ("year,period", MONTHS, "%Y,M%m"),
    ("SEAS,YR", MONTHS, [f"{'DJFMAMJJASONDJ'[m.month - 1 :][:3]},{m.year}" for m in MONTHS]),
    (None, HOURS, "%Y,%j,%H"),
    (None, MINUTES, "%Y,%j,%H,%M"),
    (None, MINUTES, "%Y,%m,%d,%H%M"),
    (None, DAYS, "%Y,%j"),
    (None, WEEKS, "%G,%V"),
    (None, QUARTERS, quarters("{y},{q}")),
]


def table(header, cells, order=1):
    lines = [f"{cell},{value}" for cell, value in zip(cells, V, strict=False)][::order]
    return "\n".join([f"{header},v", *lines] if header else lines)


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize(("header", "stamps", "form"), SPELLINGS, ids=lambda v: str(v)[:14])
def test_each_spelling_gives_one_axis(load, header, stamps, form, order):
    frame = load(table(header, stamps.strftime(form) if isinstance(form, str) else form, order))
    assert list(frame.index) == list(stamps)
    assert frame.to_numpy().tolist() == V[:, None].tolist()


def test_unix_times_under_any_name_give_the_order(load):
    seconds = unix(MINUTES) + np.arange(400) % 3
    assert list(load(table("created", seconds, -1))["v"]) == list(V)


def test_unix_times_are_resampled_in_their_own_unit_too(load):
    text = table("time", unix(MINUTES))
    assert load(text, resample=3600).equals(load(text, resample="1h"))


def test_hours_that_end_at_24(load):
    cells = [f"{hour:%Y-%m-%d},{hour.hour + 1}" for hour in HOURS]
    assert list(load(table("date,hour", cells)).index) == list(HOURS + pd.Timedelta("1h"))


def test_a_winter_may_close_its_year(load):
    cells = [f"{y},{s}" for y in range(2000, 2010) for s in ("spring", "summer", "fall", "winter")]
    frame = load(table("year,season", cells))
    assert (list(frame["v"]), frame.index[3]) == (list(V[:40]), pd.Timestamp("2001-01-01"))


def test_weeks_that_begin_on_sunday(load):
    frame = load(table("year,week", ["2014,52", "2014,53", "2015,1", "2015,2"]))
    assert list(frame.index) == list(pd.date_range("2014-12-21", periods=4, freq="W-SUN"))


@pytest.mark.parametrize(
    ("header", "form", "start"),
    [("doy,hour", "%j,%H", "1D"), ("month,day,hour", "%m,%d,%H", "0D"), ("hh,mm", "%H,%M", "0D")],
)
def test_parts_without_a_year_are_elapsed_time(load, header, form, start):
    stamps = MINUTES[:140] if header == "hh,mm" else HOURS[120:]
    frame = load(table(header, stamps.strftime(form), -1))
    assert list(frame.index) == list(stamps - stamps[0] + pd.Timedelta(start))


def test_a_table_whose_time_runs_across_is_refused(load):
    with pytest.raises(DataError, match="Transpose"):
        load(pd.DataFrame(V.reshape(20, 20), columns=range(2000, 2020)).to_csv(index_label="id"))


def test_measurements_that_are_named_like_a_part_of_the_date_stay(load):
    rain, pulse, low = np.arange(400) % 7, 60 + np.arange(400) % 31, np.arange(400) % 13
    cells = [f"{d:%Y,%m,%d},{a},{b},{c}" for d, a, b, c in zip(DAYS, pulse, rain, low, strict=True)]
    assert list(load(table("year,month,day,HR,mm,min", cells))) == ["HR", "mm", "min", "v"]


def test_large_rising_numbers_are_data(load):
    cells = [f"{1990 + n},{1_100_000_000 + 9_000_000 * n + 5000 * n * n}" for n in range(30)]
    assert list(load(table("year,population", cells))) == ["population", "v"]


def test_a_large_duration_is_no_unix_time(load):
    cells = [f"{n},{round(2e9 + 1e8 * value)}" for n, value in enumerate(V)]
    assert list(load(table("t,cpu_time", cells))) == ["cpu_time", "v"]


def test_a_second_stamp_is_no_variable(load):
    cells = MINUTES.strftime("%Y%m%d%H%M,") + (MINUTES + MINUTES.freq).strftime("%Y%m%d%H%M")
    assert list(load(table("TIMESTAMP_START,TIMESTAMP_END", cells))) == ["v"]


NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"


def by_month(last, separator=" ", extra=""):
    cells = [*map(str, V[:355]), *[last] * 5]
    years = ([str(1950 + n), *cells[12 * n : 12 * n + 12]] for n in range(30))
    return "\n".join(separator.join(year) + extra for year in years) + "\n"


BY_MONTH = {
    "stars": f"Index\nYear,{NAMES.replace(' ', ',')},J-D,DJF\n" + by_month("***", ",", ",.1,.2"),
    "footer": "1950 1979\n" + by_month("-99.99") + " -99.99\n Index 3.4\n from 5 N to 5 S\n",
    "an unusual marker": "1950 1979\n" + by_month("-55.5") + "missing value: -55.5\n",
    "a short last row": f"YEAR {NAMES.upper()}\n" + by_month(""),
    "touching markers": by_month("-999.9").replace(" -999.9", "-999.9"),
    "no name for the year": NAMES + "\n" + by_month("NaN"),
    "pairs of months": "YEAR DJ JF FM MA AM MJ JJ JA AS SO ON ND\n" + by_month("-999"),
    "numbered months": "year,1,2,3,4,5,6,7,8,9,10,11,12\n" + by_month("", ","),
    "a header on each page": f"Year {NAMES}\n"
    + by_month("****").replace("\n1970", f"\n\nYear {NAMES}\n1970"),
}


@pytest.mark.parametrize("text", BY_MONTH.values(), ids=BY_MONTH)
def test_a_table_by_year_and_month_is_one_series(load, text):
    assert load(text).to_dict() == {"value": dict(zip(MONTHS[:355], V, strict=False))}


def test_one_month_of_such_a_table_is_a_yearly_series(load):
    assert load(BY_MONTH["stars"], columns="Feb")["Feb"][1951] == V[13]


def test_a_year_that_runs_past_december_is_refused(load):
    with pytest.raises(DataError, match="unclear which year"):
        load(f"Year {NAMES[36:]} {NAMES[:35]}\n" + by_month("NaN"))


def test_compact_days_with_two_digit_years(load):
    assert list(load(table("date", DAYS.strftime("%y%m%d"), -1)).index) == list(DAYS)


@pytest.mark.parametrize("form", ["101,%Y,%j,%H%M", "53104,%Y%m%d,%H%M"])
def test_a_loggers_number_may_come_before_the_time(load, form):
    frame = load(table(None, MINUTES.strftime(form)))
    assert (list(frame.index), frame.to_numpy().tolist()) == (list(MINUTES), V[:, None].tolist())


@pytest.mark.parametrize(("header", "form"), [("日期", "%Y年%m月%d日"), ("date", "%d%m%Y")])
def test_dates_that_cannot_be_read_never_pass_for_steps(load, header, form):
    with pytest.raises(DataError, match="holds no times that can be read"):
        load(table(header, DAYS.strftime(form), -1))


def test_months_may_come_before_their_year(load):
    frame = load(BY_MONTH["numbered months"])
    rows = (",".join(line.split(",")[::-1]) for line in BY_MONTH["numbered months"].split())
    assert load(
        "\n".join(rows).replace("12,11,10,9,8,7,6,5,4,3,2,1", ",".join(NAMES.split()[::-1]))
    ).equals(frame)


TRADING = pd.date_range("2024-02-19", "2024-04-01", freq="h", tz="America/New_York")
TRADING = TRADING[(TRADING.day_of_week < 5) & TRADING.hour.isin(range(10, 16))]


def test_opening_hours_keep_their_local_time_when_the_offset_changes(load):
    frame = load(table("time", TRADING))
    assert list(frame.index.tz_localize(None)) == list(TRADING.tz_localize(None))


def test_resampling_keeps_closed_hours_out(load):
    hours = TRADING.tz_localize(None)
    late = hours + pd.to_timedelta(np.random.default_rng(0).integers(0, 60, len(hours)), "min")
    frame = load(table("time", late.delete(7)), resample="1h")
    assert (list(frame.index), list(np.flatnonzero(frame.isna()))) == (list(hours), [7])
