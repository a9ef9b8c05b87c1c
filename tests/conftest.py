from pathlib import Path

import numpy as np
import pytest

import echofold as ef
from echofold.cli.app import main


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is never part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def lorenz():
    series = ef.simulate("lorenz", 6000, dt=0.02, random_state=0)
    series.flags.writeable = False  # Nothing may change a user's data.
    return series


@pytest.fixture(scope="session")
def ring():
    """Lorenz-96 on a number of sites that no patch divides."""
    field = ef.simulate("lorenz96", 3000, cells=19, random_state=0)
    field.flags.writeable = False
    return field


@pytest.fixture(scope="session")
def laser(real_data):
    return np.concatenate([np.loadtxt(real_data / "santafe_a" / f) for f in ("A.dat", "A.cont")])


@pytest.fixture
def run(capsys):
    """Run the command in this process, and return its status, output and messages."""

    def command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command
