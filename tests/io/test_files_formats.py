"""Binary formats, and the public data sets as they are published."""

import gzip
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from echofold.data.timeline import Timeline
from echofold.io import read
from echofold.support.errors import DataError

VALUES = np.random.default_rng(0).normal(size=(20, 2)).round(12)
DAYS = pd.date_range("2021-01-01", periods=20, name="date")
FRAME = pd.DataFrame(VALUES, DAYS, ["x", "y"])


def test_a_workbook_with_a_title_and_two_sheets(tmp_path):
    pytest.importorskip("openpyxl")
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME.to_excel(book, sheet_name="Run", startrow=2, startcol=1)
        book.sheets["Run"]["A1"] = "Measurements, 2021"
        (-FRAME).to_excel(book, sheet_name="Mirror")
    frame = read(path)
    assert frame.to_dict() == FRAME.to_dict()
    assert "Read sheet Run. sheet= chooses Mirror." in frame.attrs["notes"]
    assert read(path, sheet="mirror").to_dict() == (-FRAME).to_dict()


@pytest.mark.parametrize(
    ("cell", "value", "decimal"),
    [(987, 987, None), ("9,5", 9.5, None), ("9,5", 9.5, ","), ("#DIV/0!", 0, None)],
)
def test_stored_numbers_keep_their_value_beside_any_cell(tmp_path, cell, value, decimal):
    pytest.importorskip("openpyxl")
    pd.DataFrame({"x": [1.234, cell, 2.125]}).to_excel(tmp_path / "a.xlsx", index=False)
    frame = read(tmp_path / "a.xlsx", decimal=decimal)
    assert list(frame["x"].fillna(0)) == [1.234, value, 2.125]


def test_parquet_keeps_its_time_zone(tmp_path):
    pytest.importorskip("pyarrow")
    zoned = FRAME.tz_localize("Asia/Tokyo")
    zoned.assign(site="a").to_parquet(tmp_path / "a.parquet")
    frame = read(tmp_path / "a.parquet")
    assert (frame.to_dict(), str(frame.index.tz)) == (zoned.to_dict(), "Asia/Tokyo")


@pytest.mark.parametrize("array", [VALUES, VALUES.T, VALUES.astype(">f8")])
def test_npy(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert read(tmp_path / "a.npy").to_numpy().tolist() == VALUES.tolist()


def test_a_marker_in_single_precision(tmp_path):
    np.save(tmp_path / "a.npy", np.float32([1.5, -999.9, 0.5]))
    assert list(read(tmp_path / "a.npy", missing=-999.9)["1"].fillna(0)) == [1.5, 0, 0.5]


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([1, {}], dtype=object))
    with pytest.raises(DataError, match="Object arrays cannot be loaded"):
        read(tmp_path / "a.npy")


def test_matlab(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"t": np.arange(20) / 4, "x": VALUES[:, 0], "rate": 4, "who": "me"})
    assert read(path)["x"].to_dict() == dict(zip(np.arange(20) / 4, VALUES[:, 0], strict=True))
    savemat(path, {"a": VALUES, "b": -VALUES})
    with pytest.raises(DataError, match=r"sheet= .*: a, b"):
        read(path)
    assert read(path, sheet="b").to_numpy().tolist() == (-VALUES).tolist()


def test_wfdb(tmp_path):
    pytest.importorskip("wfdb")
    (tmp_path / "r.hea").write_text("r 1 4 3\nr.dat 16 200 16 0 0 0 0 lead\n")
    np.array([100, -32768, -50], "<i2").tofile(tmp_path / "r.dat")
    for name in ("r", "r.hea", "r.dat"):
        assert read(tmp_path / name)["lead"].fillna(0).to_dict() == {0: 0.5, 0.25: 0, 0.5: -0.25}


def test_a_wfdb_record_without_a_length_is_measured_on_disk(tmp_path):
    pytest.importorskip("wfdb")
    (tmp_path / "r.hea").write_text("r 1 4\nr.dat 16 200 16 0 0 0 0 lead\n")
    np.array([100, 0, -50], "<i2").tofile(tmp_path / "r.dat")
    assert list(read(tmp_path / "r")["lead"]) == [0.5, 0, -0.25]
    with (tmp_path / "r.dat").open("wb") as file:
        file.truncate(2**30 + 2)
    with pytest.raises(DataError, match="limit of 1 GiB"):
        read(tmp_path / "r")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04 cut short", "as xlsx|needs openpyxl"),
        (b"\x93NUMPY\x01", "as npy"),
        (gzip.compress(b"t,x\n0,1", mtime=0), "Unpack it"),
        (b"\x89HDF\r\n\x1a\n\0", "as HDF5|needs h5py"),
        (b"RIFF\0\0\0\0WAVE", "as WAV|needs soundfile"),
        (b"0       " + b" " * 300, "as EDF|needs edfio"),
        (b"TDSm\0", "as TDMS|groups: none|needs nptdms"),
    ],
)
def test_damaged_files(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "a")


def test_absent_and_oversized_files(tmp_path):
    with pytest.raises(DataError, match="No such file"):
        read(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(DataError, match="limit of 1 GiB"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("suffix", ["csv", "txt"])
@pytest.mark.parametrize("columns", [None, ["4"]])
def test_sunspots(real_data, suffix, columns):
    path = real_data / "sunspots" / f"SN_m_tot_V2.0.{suffix}"
    frame = read(path, columns=columns)
    expected = np.loadtxt(path, usecols=3, delimiter=";" if suffix == "csv" else None)
    assert (list(frame), list(frame["4"])) == (["4"], list(expected))
    months = pd.date_range("1749-01", periods=len(frame) + 132, freq="MS")
    assert [*frame.index, *Timeline.of(frame.index).following(132)] == list(months)
    years = read(path, columns=columns, time=3)
    assert list(years) == ["4"]
    assert Timeline.of(years.index).step == pytest.approx(1 / 12, rel=1e-4)


@pytest.mark.parametrize("name", ["a/A.dat", "a/A.cont", "b/b1.txt", "b/b2.txt"])
def test_santa_fe(real_data, name):
    path = real_data / f"santafe_{name}"
    np.testing.assert_array_equal(read(path), np.loadtxt(path, ndmin=2))


def test_electrocardiogram(real_data):
    pytest.importorskip("wfdb")
    frame = read(real_data / "mitdb" / "100.dat")
    assert (list(frame), len(frame)) == (["MLII", "V5"], 650_000)
    assert Timeline.of(frame.index).step == pytest.approx(1 / 360)


def test_a_hidden_sheet_is_passed_over(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        (-FRAME).to_excel(book, sheet_name="Scratch")
        FRAME.to_excel(book, sheet_name="Run")
        book.sheets["Scratch"].sheet_state = "hidden"
    assert read(tmp_path / "a.xlsx").to_dict() == FRAME.to_dict()


def test_durations_in_a_workbook_are_the_time_or_a_variable(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    book.active.append(["elapsed", "lap", "x"])
    for n, lap in enumerate([61, 59.5, 64, 58, 63]):
        book.active.append([timedelta(hours=12 * n), timedelta(seconds=lap), n % 2 + 0.5])
    book.save(tmp_path / "a.xlsx")
    frame = read(tmp_path / "a.xlsx")
    assert list(frame.index) == list(pd.timedelta_range("0h", periods=5, freq="12h"))
    assert (list(frame), list(frame["lap"])) == (["lap", "x"], [61, 59.5, 64, 58, 63])


@pytest.mark.parametrize("index", [pd.RangeIndex(1990, 2010), pd.Index(np.arange(20)[::-1] * 5)])
def test_parquet_keeps_an_unnamed_integer_index(tmp_path, index):
    pytest.importorskip("pyarrow")
    FRAME.set_axis(index).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").to_dict() == FRAME.set_axis(index).to_dict()


def test_the_leftover_index_of_filtered_rows_is_no_variable(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.reset_index().set_axis(np.arange(20) ** 2).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").to_dict() == FRAME.to_dict()


def test_arrow_columns(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.reset_index().convert_dtypes(dtype_backend="pyarrow").to_parquet(tmp_path / "a.parquet")
    frame = read(tmp_path / "a.parquet")
    assert frame.to_dict() == FRAME.to_dict()
    assert Timeline.of(frame.index).following(1)[0] == pd.Timestamp("2021-01-21")


def test_days_in_a_zone_that_skips_midnight(tmp_path, run):
    pytest.importorskip("pyarrow")
    FRAME.set_axis(pd.date_range("2022-08-20", periods=20, tz="America/Santiago")).to_parquet(
        path := tmp_path / "a.parquet"
    )
    _, printed, _ = run("forecast", path, "--steps", 4, "--model", "persistence")
    assert [line[5:25] for line in printed.splitlines()[2:]] == [
        "09-10 00:00:00-04:00",
        "09-11 01:00:00-03:00",
        "09-12 00:00:00-03:00",
    ]


def test_edf(tmp_path):
    edfio = pytest.importorskip("edfio")
    slow = edfio.EdfSignal(VALUES[:5, 0], 1, label="SpO2")
    fast = [
        edfio.EdfSignal(VALUES[:, n], 4, label=f"C{n}", physical_dimension="uV") for n in (0, 1)
    ]
    edfio.Edf([slow, *fast]).write(path := tmp_path / "a.edf")
    frame = read(path)
    np.testing.assert_allclose(frame, VALUES, atol=1e-4)
    assert (frame.attrs["units"], frame.index[1]) == ({"C0": "uV", "C1": "uV"}, 0.25)
    assert list(read(path, columns="spo2").index) == [0, 1, 2, 3, 4]
    with pytest.raises(DataError, match="sampled at different times"):
        read(path, columns="SpO2,C0")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DataError, match="Cannot read the file as EDF"):
        read(path)


def test_wav(tmp_path):
    pytest.importorskip("soundfile").write(tmp_path / "a.wav", VALUES / 4, 44_100, "PCM_24")
    frame = read(tmp_path / "a.wav")
    np.testing.assert_allclose(frame, VALUES / 4, atol=1e-6)
    assert Timeline.of(frame.index).step == pytest.approx(1 / 44_100)


def test_tdms(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    said = {"wf_increment": 0.5, "wf_start_offset": 2.0, "unit_string": "V"}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([nptdms.ChannelObject("Run", "x", VALUES[:, 0], said)])
        writer.write_segment([nptdms.ChannelObject("Check", "y", VALUES[:, 1])])
    with pytest.raises(DataError, match="groups: Run, Check"):
        read(tmp_path / "a.tdms")
    frame = read(tmp_path / "a.tdms", sheet="run")
    assert frame["x"].to_dict() == dict(zip(2 + np.arange(20) / 2, VALUES[:, 0], strict=True))
    assert frame.attrs["units"] == {"x": "V"}


def test_hdf5(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path := tmp_path / "a.h5", "w") as store:
        store["run/x"], store["run/y"], store["dark"] = *VALUES.T, VALUES[:7]
        store["run/x"].attrs["units"], store["run"].attrs["sampling_rate"] = "mV", 4
        store.create_dataset("vast", (2**28, 2), float)
    frame = read(path, sheet="run")
    assert frame.to_dict() == FRAME.set_axis(np.arange(20) / 4).to_dict()
    assert frame.attrs["units"] == {"x": "mV"}
    assert read(path, sheet="dark").to_numpy().tolist() == VALUES[:7].tolist()
    with pytest.raises(DataError, match="arrays: dark, run/x, run/y, vast"):
        read(path)
    with pytest.raises(DataError, match="limit of 1 GiB"):
        read(path, sheet="vast")


def test_matlab_7_3_with_a_matrix_and_its_times(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as store:
        store["X"], store["t"], store["who"] = VALUES.T, [np.arange(20) / 4], [[109], [101]]
        store["who"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    frame = read(path)
    assert (frame.to_numpy().tolist(), frame.index[-1]) == (VALUES.tolist(), 4.75)
