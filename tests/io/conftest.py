import pytest

from echofold.io import read


@pytest.fixture
def load(tmp_path):
    """Read a text as if it were a file."""

    def load(text, encoding="utf-8", **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(encoding))
        return read(path, **options)

    return load
