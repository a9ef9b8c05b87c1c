import hashlib
import socket
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pooch
import pytest

from echofold.io.datasets import DATASETS, load
from echofold.support.errors import DataError, EchofoldError, SettingError

SUNSPOTS = "SN_m_tot_V2.0.csv"
MONTHS = b"1749;11;1749.874; 5.5; -1.0; -1;1\n1749;12;1749.958; 0.0; -1.0; -1;1\n"
BREATHS = b"70.5 8000 7000\n71.5 8100 7100\n"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


def publish_at(port, monkeypatch):
    """Move every data set to a loopback port, where the two-row files above count as whole."""
    for name, dataset in DATASETS.items():
        files = {"b1.txt": hashlib.sha256(BREATHS).hexdigest()}
        files = files if name == "santafe-b" else dataset.files
        moved = replace(dataset, url=f"http://127.0.0.1:{port}/", files=files, rows=2)
        monkeypatch.setitem(DATASETS, name, moved)


@pytest.fixture
def published(cache, monkeypatch):
    """A dict of the files that a loopback server hands out."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path[1:] in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path[1:], b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        publish_at(server.server_port, monkeypatch)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield files
        server.shutdown()


def test_real_sunspots(real_data):
    table = load("sunspots", real_data)
    assert table.loc["1749-03-01", "sunspots"] == 116.7
    assert (table["sunspots"] >= 0).all()


def test_real_santafe_b(real_data):
    table = load("santafe-b", real_data / "santafe_b")
    assert list(table) == ["heart_rate", "chest_volume", "blood_oxygen"]
    assert np.array_equal(table, np.loadtxt(real_data / "santafe_b" / "b1.txt"))


def test_real_mitbih_through_a_download(real_data, published):
    pytest.importorskip("wfdb")
    published.update({file.name: file.read_bytes() for file in (real_data / "mitdb").iterdir()})
    table = load("mitbih")
    assert list(table) == ["MLII", "V5", "beat"]
    assert len(table) == 650_000
    assert table["beat"].sum() == 2273
    assert table["MLII"][table["beat"] == 1].median() > table["MLII"].quantile(0.98)


def test_a_download_is_cached(published):
    published[SUNSPOTS] = MONTHS
    table = load("sunspots")
    assert table["sunspots"].tolist() == [5.5, 0.0]
    assert table.index.strftime("%Y-%m").tolist() == ["1749-11", "1749-12"]
    published.clear()
    assert load("sunspots").equals(table)


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("sunspots", b""),
        ("sunspots", b"<html>Please sign in</html>"),
        ("sunspots", MONTHS[:-9]),
        ("sunspots", MONTHS.splitlines()[0]),
        ("sunspots", MONTHS + MONTHS),
        ("santafe-b", BREATHS[:-2]),
    ],
)
def test_a_bad_download_is_not_kept(published, cache, name, bad):
    (file,) = DATASETS[name].files
    published[file] = bad
    with pytest.raises(DataError, match=f"Put {file} from"):
        load(name)
    assert not [path for path in cache.rglob("*") if path.is_file()]
    published.update({SUNSPOTS: MONTHS, "b1.txt": BREATHS})
    assert len(load(name)) == 2


def test_without_a_network_the_error_says_what_to_put_where(cache, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        publish_at(closed.getsockname()[1], monkeypatch)
        with pytest.raises(DataError, match=r"Put b1\.txt from http") as caught:
            load("santafe-b")
        assert f"in {cache / 'santafe_b'}" in str(caught.value)
        (cache / "santafe_b" / "b1.txt").write_bytes(BREATHS)
        assert load("santafe-b")["heart_rate"].tolist() == [70.5, 71.5]


def test_a_folder_without_the_files_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"Put 100\.hea, 100\.dat, 100\.atr from"):
        load("mitbih", tmp_path)


@pytest.mark.parametrize("name", DATASETS)
def test_damaged_files_of_the_user_are_refused_and_left_alone(tmp_path, name):
    if name == "mitbih":
        pytest.importorskip("wfdb")
    for file in DATASETS[name].files:
        (tmp_path / file).write_text("not data")
    with pytest.raises(DataError, match="damaged"):
        load(name, tmp_path)
    assert len(list(tmp_path.iterdir())) == len(DATASETS[name].files)


def test_a_missing_wfdb_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wfdb", None)
    for file in DATASETS["mitbih"].files:
        (tmp_path / file).touch()
    with pytest.raises(EchofoldError, match=r"^This needs wfdb"):
        load("mitbih", tmp_path)


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(SettingError, match="sunspots, santafe-b, mitbih"):
        load("laser")
