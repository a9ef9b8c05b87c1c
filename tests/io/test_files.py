"""Text files: their layout, their numbers and dates, and the role of each column."""

import io

import numpy as np
import pandas as pd
import pytest

from echofold.io import printable, read, to_csv
from echofold.support.errors import DataError

X = [1.5, -2.25, 1234.5, 0.75, 3.0]
Y = [7, 3, 9, 4, 8]
CLEAN = "t,x,y\n0.0,1.5,7\n0.5,-2.25,3\n1.0,1234.5,9\n1.5,0.75,4\n2.0,3.0,8\n"
BODY = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def rows(*columns, header=None, separator=","):
    lines = [separator.join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([header, *lines] if header else lines)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def notes(frame):
    return " ".join(frame.attrs["notes"])


SAME = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "  " + CLEAN.replace(",", "   "),
    "padding tabs": CLEAN.replace(",", "\t").replace("\t3", "\t\t3"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "Fortran exponent": CLEAN.replace("1234.5", "1.2345D+03"),
    "comments": "# run 7, 20 °C\n" + CLEAN.replace("\n1.0", "\n# paused\n1.0"),
    "commented header": "# run 7\n# " + CLEAN.replace(",", " "),
    "title": "Run 7, second try\n\nRate,2\n" + CLEAN,
    "units": "t,x,y\ns,mV,K\n" + BODY,
    "groups": "Clock,Probes,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n1.0", "\n\n,,\n1.0") + ",,\n\n",
    "totals": CLEAN + "Total,1237.5,31\nEnd of export\n",
    "newest first": "t,x,y\n" + "\n".join(BODY.split()[::-1]),
    "text column": CLEAN.replace("\n", ',"a,\nb"\n').replace('"a,\nb"', "site", 1),
    "counter": rows(range(5), BODY.split(), header=",t,x,y"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_untidy_files_read_like_the_clean_one(load, text):
    expected = pd.DataFrame({"x": X, "y": Y}, pd.Index([0, 0.5, 1, 1.5, 2], name="t"), dtype=float)
    pd.testing.assert_frame_equal(load(text), expected, check_exact=True)


@pytest.mark.parametrize("decimal", ".,")
def test_numbers_keep_their_last_bit(load, decimal):
    values = noise(3000) * 10.0 ** np.random.default_rng(1).integers(-20, 20, 3000)
    frame = load(rows(values, values[::-1], separator=";").replace(".", decimal))
    assert list(frame["1"]) == list(values)
    assert (frame.index.name, list(frame.index[:2])) == ("step", [0, 1])
    assert list(load(to_csv(frame))["2"]) == list(values[::-1])


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert list(read("-")["x"]) == X


def test_columns_go_by_name_or_number(load):
    assert list(load(CLEAN, columns=["Y", 2])) == ["y", "x"]
    assert list(load(BODY, columns=["3"])["3"]) == Y
    assert list(load(CLEAN, columns="t,x", time="none")) == ["t", "x"]
    assert list(load("a,a\n1,5\n7,2\n3,4")) == ["a (1)", "a (2)"]
    assert list(load(rows(X, noise(5), header="0,1"))["0"]) == X


def test_gaps(load):
    text = "t,x\n-2,NaN\n-1,1.5\n0,\n1,-1\n3,n/a\n4,#N/A\n5,lost\n6,2.5"
    frame = load(text, missing=[-1, "lost"])
    assert list(frame.index) == list(range(-2, 7))
    assert frame["x"].dropna().to_dict() == {-1: 1.5, 6: 2.5}
    assert "Gaps: 7 of 9 rows" in notes(frame)


def test_without_times_a_row_of_empty_cells_keeps_its_place(load):
    assert list(load("x,y\n1.5,7\n,\n\n0.5,3\n4,5\n,\n")["y"].fillna(0)) == [7, 0, 3, 5]
    assert list(load('x\n#N/A\n1.5\n""\n0.5\n4')["x"].fillna(0)) == [0, 1.5, 0, 0.5, 4]


def test_a_blank_line_in_a_lone_column_is_pointed_out_and_can_be_a_gap(load):
    text = "x\n\n1.5\n\n0.5\n4\n\n# paused\n2\n\n"
    assert list(load(text)["x"]) == [1.5, 0.5, 4, 2]
    assert "Skipped: blank line 4." in notes(load(text))
    assert list(load(text, missing="blank")["x"].fillna(0)) == [1.5, 0, 0.5, 4, 2]


def test_a_usual_marker_far_below_the_values_is_a_gap(load):
    text = rows([*X, -999], [*Y, 2])
    frame = load(text)
    assert frame.fillna(0).to_dict("list") == {"1": [*X, 0], "2": [*Y, 2]}
    assert "Read as gaps: -999 in column 1." in notes(frame)
    assert list(load(text, missing="none")["1"]) == [*X, -999]
    assert load(rows([*X, -900, -999], header="x"))["x"].min() == -999


def test_a_marker_that_could_be_a_value_is_pointed_out(load):
    frame = load(rows([*Y, -1, -1, -1], header="x"))
    assert frame["x"].min() == -1
    assert "pass missing=-1" in notes(frame)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y"),
        *('"%B %d, %Y"', "%d-%b-%y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%Y,%m,%d"),
    ],
)
def test_date_spellings(load, spelling):
    days = pd.date_range("2023-12-20", periods=30)
    assert list(load(rows(days.strftime(spelling), noise(30))).index) == list(days)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%b-%y", "%m/%Y", "%d/%m/%Y", "%m/%d/%Y"])
def test_month_spellings(load, spelling):
    months = pd.date_range("2001-01-01", periods=30, freq="MS")
    frame = load(rows(months.strftime(spelling), noise(30), header="month,x"))
    assert list(frame.index) == list(months)


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("Date,Time,x", "%d.%m.%Y,%H:%M"),
        ("date,hour,x", "%Y-%m-%d,%H"),
        ("day,month,year,hour,x", "%d,%m,%Y,%H"),
        ("year,month,day,time,x", "%Y,%b,%d,%H:%M"),
        ("year,doy,hour,x", "%Y,%j,%H"),
        (None, "%Y,%m,%d,%H"),
    ],
)
def test_a_time_spread_over_columns(load, header, spelling):
    hours = pd.date_range("2023-12-30", periods=100, freq="h")
    frame = load(rows(hours.strftime(spelling), noise(100), header=header))
    assert (list(frame.index), frame.shape[1]) == (list(hours), 1)


def test_iso_dates_keep_their_gaps_zone_and_spelling(load):
    stamps = ["2024-01-31T22:00Z", "2024-01-31T23:00Z", "", "2024-02-01T00:00:00Z"]
    text = rows(stamps, [1.5, 0.5, "", 4], header="when,x")
    expected = pd.date_range("2024-01-31 22:00", periods=3, freq="h", tz="UTC")
    assert list(load(text).index) == list(expected)
    with pytest.raises(DataError, match=r"1 when \(2024-01-31T22:00Z\)"):
        load(text, columns="z")
    with pytest.raises(DataError, match="'2024-01-31T22:00Z' is not a number"):
        load(text, columns="when")


def test_a_long_padded_file_keeps_its_line_numbers(load):
    lines = [f"{value:40.5f}" for value in noise(8000)]
    lines[7000], lines[7500] = "   # paused", "oops"
    with pytest.raises(DataError, match="Line 7501, column 1: 'oops'"):
        load("\n".join(lines))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("stray", ["", "# one, two, three, four", "#7,1.5,a", '7,,"two\nlines"'])
def test_lines_in_the_middle_of_a_long_file(load, stray, end):
    lines = rows(range(10, 9010), noise(9000), "a" * 9000, header="t,x,site").split("\n")
    lines.insert(4444, stray)
    assert list(load("\n".join(lines).replace("\n", end))["x"].dropna()) == list(noise(9000))
    lines[5000] = "5008,oops,a"
    with pytest.raises(DataError, match=f"Line {5001 + stray.count(chr(10))}, column x"):
        load("\n".join(lines).replace("\n", end))


def test_seconds_with_a_decimal_comma(load):
    stamps = [f"2024-01-31 13:00:0{seconds}" for seconds in ("0,5", "1,0", "1,5")]
    frame = load(rows(stamps, [3, 1, 7], header="date;x", separator=";"))
    assert list(frame.index.microsecond) == [500_000, 0, 500_000]


def test_quarters(load):
    frame = load("quarter,x\n2020Q3,1.5\n2020Q4,0.5\n2021Q1,2.5")
    assert list(frame.index) == list(pd.date_range("2020-07-01", periods=3, freq="QS"))


def test_offsets_that_change_with_daylight_saving(load):
    hours = pd.date_range("2021-10-30 20:00", periods=12, freq="h", tz="Europe/Berlin")
    frame = load(rows(hours, noise(12), header="time,x"))
    assert list(frame.index) == list(hours)
    assert str(frame.index[-1]) == "2021-10-31 06:00:00+01:00"


def test_times_of_day_count_on_past_midnight(load):
    frame = load(rows(["23:58", "23:59", "00:00", "00:01", "00:02"], X, header="clock,x"))
    assert list(frame.index.total_seconds() / 60) == [1438, 1439, 1440, 1441, 1442]


def test_options_settle_what_is_ambiguous(load):
    days = rows([f"0{day}/02/2024" for day in range(1, 6)], X)
    with pytest.raises(DataError, match=r"'01/02/2024' .* day_first=True or day_first=False"):
        load(days)
    assert load(days, day_first=True).index[-1] == pd.Timestamp("2024-02-05")
    assert load(days, day_first=False).index[-1] == pd.Timestamp("2024-05-02")

    commas = "12,5\n3,25\n7,1\n"
    with pytest.raises(DataError, match="one number or two"):
        load(commas)
    assert list(load(commas, decimal=",")["1"]) == list(load("x\n" + commas)["x"])
    assert list(load(commas, decimal=",")["1"]) == [12.5, 3.25, 7.1]
    assert list(load(commas, decimal=".")["2"]) == [5, 25, 1]


@pytest.mark.parametrize(("thousands", "decimal"), [",.", ".,"])
def test_thousands_are_not_taken_for_decimals(load, thousands, decimal):
    text = "t;x\n0;1_234\n1;987\n2;2_500".replace("_", thousands)
    with pytest.raises(DataError, match="decimals or thousands"):
        load(text)
    assert list(load(text, decimal=decimal)["x"]) == [1234, 987, 2500]


def test_trends_and_rising_measurements_are_data(load):
    assert list(load(rows(range(50)))["1"]) == list(range(50))
    assert list(load(rows(range(50), np.arange(50) * 2.5, header="t,x"))) == ["x"]
    rising = np.cumsum(np.abs(noise(50)))
    assert list(load(rows(rising, noise(50), header="T,rain"))) == ["T", "rain"]
    steady = np.arange(50) + 0.01 * noise(50)
    assert list(load(rows(steady, noise(50), header="depth,x"))) == ["depth", "x"]


def test_an_unnamed_first_column_that_only_rises_is_the_time(load):
    text = rows(np.cumsum(np.abs(noise(50))), noise(50))
    with pytest.raises(DataError, match=r"uneven.*resample=.*time='none'"):
        load(text)
    assert list(load(text, resample=2)) == ["2"]
    assert list(load(text, time="none")) == ["1", "2"]


def test_notes_give_the_role_of_each_column(load):
    days = pd.date_range("2021-01-01", periods=5)[::-1]
    frame = load(rows(range(5), days, "abcde", days.year, X, header="id,date,site,year,x"))
    assert frame.attrs["notes"] == [
        "Time: column date.",
        "Left out: id (a time or counter).",
        "Left out: site (not numbers).",
        "Left out: year (part of the date).",
        "Variable: x.",
        "The rows were newest first, and are now oldest first.",
    ]


def test_resampling_averages_and_invents_nothing(load):
    frame = load(rows([0.0, 0.04, 0.1, 0.1, 0.3], [1, 3, 5, 7, 9], header="t,x"), resample="0.1")
    assert frame["x"].fillna(0).to_dict() == {0.0: 2, 0.1: 6, 0.2: 0, 0.3: 9}
    days = ["2021-01-03", "2021-01-20", "2021-03-02"]
    frame = load(rows(days, [1, 3, 8], header="date,x"), resample="MS")
    assert list(frame["x"].fillna(0)) == [2, 0, 8]


DAYS = rows(pd.date_range("2021-02-24", periods=5).date, X, header="date,x")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("t,x\n", {}, "no rows of numbers"),
        (CLEAN.replace("0.75", "oops"), {}, "Line 5, column x: 'oops' is not a number"),
        ("x\nabout 1.5\n2.5\n0.5\n7", {}, "Line 2, column x: 'about 1.5'"),
        (CLEAN.replace("0.75", "inf"), {}, "Line 5.*missing='inf'"),
        (CLEAN.replace("0.75", "0,75"), {}, "Line 5 does not have the 3 fields"),
        (CLEAN.replace("0.75", '"0.75'), {}, "Line 5 does not have the 3 fields"),
        (CLEAN.replace("0.75", "").replace(",", " "), {}, "Line 5 does not have the 3 fields"),
        (CLEAN.replace("\n1.5", "\n"), {}, "Line 5 has values but no time"),
        (CLEAN.replace("\n1.5", "\n1.0"), {}, "1.0 is duplicated.*resample=0.5"),
        (CLEAN, {"columns": ["z"]}, r"no column 'z'.*1 t \(0.0\), 2 x \(1.5\), 3 y \(7\)"),
        (CLEAN, {"resample": "1h"}, "resample= needs a step above 0"),
        (CLEAN, {"resample": 1e-9}, "Choose a longer step"),
        (DAYS, {"resample": "often"}, "such as 10s"),
        (DAYS, {"resample": "5m"}, "such as 10s, 5min"),
        ("year,doy,x\n2021,364,3\n2021,365,1\n2021,366,7", {}, "Line 4, column doy: '366'"),
        ("year,month,day,x\n2021,1,1.5,3\n2021,1,2.5,1", {}, "Line 2, column day: '1.5'"),
        (DAYS, {"resample": "1ns"}, "Choose a longer step"),
        ("t,x\n0,1,5\n1,2,25\n2,0,75", {}, "Line 2 does not have the 2 fields"),
        ("date,x\n2. Mai,1.5\n1. Mai,2.5", {}, "date holds no times.*time='none'"),
        ("date,x\nJan 1,1.5\nJan 2,2.5", {}, "Line 2, column date: 'Jan 1'"),
        (DAYS.replace("02-26", "02-30"), {}, "Line 4, column date: '2021-02-30' cannot be read"),
        (DAYS.replace("2021-02-28", "2201-02-28"), {}, "jump from 2021-02-27"),
    ],
)
def test_bad_input_names_its_cause(load, text, options, message):
    with pytest.raises(DataError, match=message):
        load(text, **options)


def test_names_stay_text():
    frame = pd.DataFrame([[-0.1, 2.0, 3.0]], columns=["=SUM(A1)", "a;@b", "x\x1b[2J"])
    assert to_csv(frame) == "step,'=SUM(A1),a;'@b,x\\x1b[2J\n0,-0.1,2.0,3.0\n"
    assert printable("µ\n\u202eV") == "µ\\n\\u202eV"
