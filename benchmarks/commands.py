"""Whole processes, from start to exit: python benchmarks/commands.py DATA_FOLDER"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import seconds, table, warm

# The shortest scripts that forecast a one-column file 100 steps ahead with 300 units.
PEER_START = (
    "import sys, numpy as np; y = np.loadtxt(sys.argv[1])[:, None]; y = (y - y.mean()) / y.std()\n"
)
PEER_SCRIPTS = {
    "rclib": """import rclib
m = rclib.ESN(); m.add_reservoir(rclib.reservoirs.RandomSparse(300, 0.9, 0.02, 0.8))
m.set_readout(rclib.readouts.Ridge(1e-5, include_bias=True)); m.fit(y[:-1], y[1:], 100)
print(m.predict_generative(y[-1:], 100))""",
    "ReservoirPy": """from reservoirpy.nodes import Reservoir, Ridge
m = (Reservoir(300, lr=0.8, sr=0.9) >> Ridge(1e-5)).fit(y[:-1], y[1:], warmup=100); x = y[-1]
print([x := m.step(x) for _ in range(100)])""",
}

COMMANDS = [
    "--help",
    "simulate lorenz -o small.csv",
    "simulate lorenz --samples 1000000 -o large.csv",
    "fit small.csv --model esn -o model",
    "forecast small.csv --steps 1000 --model model",
    "forecast large.csv --steps 1000 --model model",
    "backtest small.csv --model esn",
    "compare small.csv",
    "forecast small.csv --steps 1000 --level 90 --report page.html",
    "analyze small.csv",
    "demo",
    "simulate lorenz96 -o ring.nc",
    "forecast ring.nc --steps 1000 --periodic --effort 0.1 -o next.nc",
]


def process(folder, *arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    options = {
        "check": True,
        "capture_output": True,
        "cwd": folder,
        "env": os.environ | environment,
    }
    return lambda: subprocess.run(command, **options)


def main(folder, laser):
    row = table("Command", "Seconds")
    forecast = "-m", "echofold", "forecast", laser, "--steps", 100, "--model", "hyper"
    cold = seconds(process(folder, *forecast, NUMBA_CACHE_DIR=folder))[0]
    row("`echofold forecast --model hyper` on the laser, first after installing", cold)
    row("The same, once compiled", warm(process(folder, *forecast)))
    for name, script in PEER_SCRIPTS.items():
        took = warm(process(folder, "-c", PEER_START + script, laser))
        row(f"The shortest {name} script for that", took)
    imports = "import numba, pandas, scipy.sparse.linalg"
    row(f"`{imports}`", warm(process(folder, "-c", imports)))
    for command in COMMANDS:
        job = process(folder, "-m", "echofold", *command.split())
        first = seconds(job)[0]
        row(f"`echofold {command}`", first if first > 8 else seconds(job)[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, Path(sys.argv[1], "santafe_a", "A.cont").absolute())
