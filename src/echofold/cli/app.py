"""The entry point: the table of commands, and errors turned into one plain line."""

import gc
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, Parameter

from echofold.cli.terminal import prepare_streams, say, silence
from echofold.support.advice import naming_flags
from echofold.support.errors import EchofoldError

# Each is the function of that name in the module of that name, imported only when it is run.
COMMANDS = {
    "demo": "See it work on the Lorenz system.",
    "forecast": "Continue a series or a field.",
    "fit": "Fit a model and save it.",
    "backtest": "Score a model on a series, beside simple baselines.",
    "compare": "Test which of several models forecasts a series best.",
    "regress": "Simulate or infer some columns from others.",
    "smooth": "Remove noise and fill gaps.",
    "anomalies": "Say where a series stops behaving as it did.",
    "analyze": "Say whether a series is chaotic.",
    "bifurcation": "Find what a system does at other values of a parameter.",
    "simulate": "Make a series from a chaotic system.",
    "reproduce": "Rerun the experiments of a paper.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("echofold")


def _app() -> App:
    app = App(
        name="echofold",
        help="Forecast chaotic time series with reservoir computers.",
        version=_version,
        default_parameter=Parameter(negative=()),
        result_action="return_none",
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"echofold.cli.{name}:{name}", name=name, help=summary, sort_key=place)
    return app


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    log = logging.getLogger("echofold")
    log.handlers, log.level = [_Notices()], logging.INFO
    prepare_streams()
    try:
        with warnings.catch_warnings(), naming_flags():
            warnings.showwarning = lambda message, *_: say(f"Warning: {message}")
            _app()(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        silence(sys.stdout)  # The reader has what it wanted.
    except EchofoldError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename or 'Output'}: {error.strerror or error}.")
    except MemoryError:
        return _fail("Out of memory. Use fewer units, steps or columns.")
    return 0


def run() -> NoReturn:
    """The whole process."""
    # Unwinding, as after Ctrl-C, removes the draft of any file that is being written.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    # Imports make a million lasting objects. Searching them for cycles, as they come and again on
    # exit, would take a fifth of a short command.
    gc.set_threshold(500_000)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()


def _fail(message: str) -> int:
    say(f"Error: {message}")
    return 1
